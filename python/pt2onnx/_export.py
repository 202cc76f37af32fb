"""`export`, with the parameters of both of PyTorch's exporters."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import torch

from pt2onnx import _core
from pt2onnx._capture.axes import DynamicAxes, check_output_axes
from pt2onnx._capture.captured import Conversion
from pt2onnx._capture.trees import tensors_in
from pt2onnx._compiler import Compiler
from pt2onnx._errors import bad_argument
from pt2onnx._job import Job, Request
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._lowerings.translations import TranslationTable, add_translations
from pt2onnx._options import CompilerOptions, Path, make_options, names, path_of
from pt2onnx._program import ONNXProgram
from pt2onnx._quantize.outcome import outcome, ranking
from pt2onnx._quantize.summary import stream_beside
from pt2onnx._report import Report, issue_warnings
from pt2onnx._runtime import open_session
from pt2onnx._save import save
from pt2onnx._tensors import dtype_named
from pt2onnx._verify.page import write_page
from pt2onnx._verify.verification import Subject, Verification, verify_subject

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ONNXProgram", "export"]

_REJECTED = {
    "export_modules_as_functions": "modules are always inlined, so that nodes can be fused across them",
    "profile": "there is no profiler built in; verbose=True times the steps, or run the export under cProfile",
    "strip_doc_string": "nodes never carry doc strings, which would leak this machine's paths",
    "_retain_param_name": "weights always keep their state-dict names",
}


def _reject(**is_asked_for: object) -> None:
    for keyword, value in is_asked_for.items():
        if value:
            raise bad_argument(f"this value of `{keyword}` is not supported", _REJECTED[keyword])


def _check_example_outputs(example_outputs: Any, report: Report) -> None:
    ranks = [tensor.dim() + tensor.is_complex() for tensor in tensors_in(example_outputs)]
    actual = [len(port.shape) for port in report.outputs]
    if example_outputs is not None and ranks != actual and not any(port.sequence for port in report.outputs):
        raise bad_argument(f"`example_outputs` has tensors of ranks {ranks}, but the model gives {actual}")


def _verify(job: Job, conversion: Conversion, *, with_layers: bool) -> Verification:
    """Of a quantized model, it is the conversion in floats that has to agree."""
    captured, compiled, options = conversion.captured, conversion.compiled, job.compiler.options
    if options.quantize:
        compiled = job.compiler.runner(captured).compile(_core.Stage.floats)
    findings = compiled.findings
    with job.reference(conversion) as reference:
        subject = Subject(
            reference=reference,
            example=captured.inputs_of(captured.example),
            ports=conversion.report.inputs,
            weights=captured.weights,
            open_session=lambda: open_session(lambda path: save(compiled, path, external_data=False)),
            compile_watched=lambda: job.compiler.watched(captured),
            conditions=sorted({*findings.branches, *(check.condition for check in findings.checks)}),
            more_examples=[captured.inputs_of(example) for example in job.task.more_examples],
            narrowed=dtype_named(options.narrow_dtype) if options.narrow_dtype and not options.quantize else None,
        )
        return verify_subject(subject, with_layers=with_layers)


def export(
    model: torch.nn.Module | torch.export.ExportedProgram | torch.jit.ScriptFunction[Any, Any],
    args: Any = (),
    f: Path | IO[bytes] | None = None,
    export_params: bool = True,
    verbose: bool | None = None,
    training: object = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    operator_export_type: object = None,
    opset_version: int | None = None,
    do_constant_folding: bool = True,
    dynamic_axes: DynamicAxes | None = None,
    keep_initializers_as_inputs: bool | None = None,
    custom_opsets: Mapping[str, int] | None = None,
    export_modules_as_functions: bool | Collection[type[torch.nn.Module]] = False,
    autograd_inlining: bool = True,
    *,
    kwargs: Mapping[str, Any] | None = None,
    capture: str = "record",
    examples: Sequence[Any] = (),
    calibration: Iterable[Any] | Path | None = None,
    dynamo: bool | None = None,
    fallback: bool = False,
    dynamic_shapes: Any = None,
    external_data: bool | None = None,
    custom_translation_table: TranslationTable | None = None,
    optimize: bool = True,
    verify: bool = False,
    report: bool = False,
    profile: bool = False,
    dump_exported_program: bool = False,
    artifacts_dir: Path = ".",
    use_external_data_format: bool | None = None,
    enable_onnx_checker: bool | None = None,
    example_outputs: Any = None,
    strip_doc_string: bool | None = None,
    _retain_param_name: bool | None = None,
    **compiler_options: Unpack[CompilerOptions],
) -> ONNXProgram:
    """Converts a model to ONNX, and writes it to `f` if that is given.

    The parameters are those of `torch.onnx.export`; docs/migration.md has each of them. A module is captured by
    recording it, for which its `forward` runs several times, and is left as it was.

    `calibration` has real inputs for `quantize` or `dtype`: one item like `args` for each call.

    Raises `ConversionError` if the model cannot be converted, and `BadInputError` for a bad argument. With `verify`,
    it raises `VerificationError`, and leaves `f` untouched, unless ONNX Runtime agrees with PyTorch.
    """
    _reject(
        export_modules_as_functions=export_modules_as_functions,
        profile=profile,
        strip_doc_string=strip_doc_string is False,
        _retain_param_name=_retain_param_name is False,
    )
    if f is not None and not isinstance(f, str | os.PathLike) and not hasattr(f, "write"):
        raise bad_argument(f"`f` has to be a path or a binary stream, not a {type(f).__name__}")
    options = make_options(
        opset_version=opset_version,
        output_names=output_names,
        external_data=external_data or use_external_data_format,
        export_params=export_params,
        keep_initializers_as_inputs=keep_initializers_as_inputs,
        do_constant_folding=do_constant_folding,
        optimize=optimize,
        operator_export_type=operator_export_type,
        custom_opsets=custom_opsets,
        **compiler_options,
    )
    lowerings = Lowerings(options)
    lowerings.add_registered()
    add_translations(custom_translation_table or {}, lowerings)
    if isinstance(model, getattr(torch.onnx, "ExportableModule", ())):
        own: Any = model
        if not kwargs and isinstance(args, tuple) and not args:
            args, kwargs = own.example_arguments()
        dynamic_shapes = own.dynamic_shapes() if dynamic_shapes is None and not dynamic_axes else dynamic_shapes
        input_names = own.input_names() if input_names is None else input_names
        options.output_names = options.output_names or names(own.output_names(), "output_names")
    given = (names(input_names, "input_names"), dynamic_axes, dynamic_shapes, dynamo is not False, training)
    request = Request(args, kwargs, *given, autograd_inlining, capture, examples, fallback, calibration)
    stem = os.path.splitext(os.path.basename(f))[0] if isinstance(f, str | os.PathLike) else "model"
    log = _Log(bool(verbose))

    job = Job(model, request, Compiler(options, lowerings, checks_model=enable_onnx_checker is not False))
    conversion = job.convert()
    check_output_axes(job.task.axes, conversion.report)
    _check_example_outputs(example_outputs, conversion.report)
    issue_warnings(conversion.report)
    log.step("captured and compiled the model")
    if verify or report:
        verification = _verify(job, conversion, with_layers=report)
        if verify:
            print(verification.table())
        if report:
            page = _artifact(artifacts_dir, f"{stem}.report.html")
            ranked = ranking(job, conversion) if options.quantize else []
            write_page(page, stem, conversion.report, conversion.captured.weights, verification, ranked)
            log.step(f"wrote {page}")
        verification.conclude(must_agree=verify)
    program = ONNXProgram(job, conversion)
    if dump_exported_program:
        log.step(f"wrote {_dump(program.exported_program, artifacts_dir, stem)}")
    summary = outcome(job, conversion, [], must_run=True) if verify and options.quantize else ""
    written = [] if f is None else save(conversion.compiled, f, external_data=options.external_data)
    log.step(f"{'made' if f is None else 'wrote'} {program}")
    if options.quantize or calibration is not None:
        print(summary or outcome(job, conversion, written, must_run=False), file=stream_beside(f))
    return program


class _Log:
    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._start = time.perf_counter()

    def step(self, text: str) -> None:
        now = time.perf_counter()
        if self._is_on:
            print(f"[pt2onnx] {text} ({now - self._start:.2f} s)")
        self._start = now


def _artifact(folder: Path, name: str) -> str:
    path = path_of(folder, "artifacts_dir")
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise bad_argument(f"`artifacts_dir` cannot be made: {error}") from error
    return os.path.join(path, name)


def _dump(program: torch.export.ExportedProgram | None, folder: Path, stem: str) -> str:
    """A file of that name may be the very program that the user saved, so the dump gets a free name."""
    if program is None:
        raise bad_argument("`dump_exported_program` needs an nn.Module or an ExportedProgram, and this is TorchScript")
    for number in itertools.count():
        path = _artifact(folder, f"{stem}.{number}.pt2" if number else f"{stem}.pt2")
        try:
            with open(path, "xb") as file:
                torch.export.save(program, file)
        except FileExistsError:
            continue
        except OSError as error:
            raise bad_argument(f"`{path}` cannot be written: {error}") from error
        break
    return path
