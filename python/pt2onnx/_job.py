"""One export: what the user's arguments mean, and which way the model is captured."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch.export import ExportedProgram

from pt2onnx._capture import axes as dynamic
from pt2onnx._capture import context
from pt2onnx._capture.captured import Capture, Conversion, Task
from pt2onnx._capture.example import Example, all_positional, example_for, signature_of
from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._capture.trees import cloned
from pt2onnx._compiler import Compiler
from pt2onnx._cuts import cut
from pt2onnx._errors import CaptureError, ConversionError, Diagnostic, bad_argument
from pt2onnx._quantize.calibrate import require_use
from pt2onnx._quantize.samples import files_of, listed

#: Each is imported when it is first used: torch.export takes seconds.
_CAPTURES = {
    "record": "pt2onnx._record.capture",
    "torch.export": "pt2onnx._capture.exported",
    "torchscript": "pt2onnx._capture.scripted",
}


@dataclass
class Request:
    """How the user asked for the model to be captured."""

    args: Any
    kwargs: Mapping[str, Any] | None
    input_names: list[str]
    dynamic_axes: dynamic.DynamicAxes | None
    dynamic_shapes: Any
    dynamo: bool
    training: object
    autograd_inlining: bool
    capture: str
    examples: Sequence[Any]
    fallback: bool
    calibration: Any = None


def _capture(name: str) -> Capture:
    return cast(Capture, importlib.import_module(_CAPTURES[name]))


def _program_signature(program: ExportedProgram) -> inspect.Signature:
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None)
    if not names:
        return inspect.signature(lambda *args, **kwargs: None)
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])


def _require_32_bits(example: Example) -> None:
    """No node can test this, since such a runtime drops the upper half as it takes the input."""
    for name, leaf in zip(example.leaf_names(), example.leaves(), strict=True):
        is_wide = isinstance(leaf, torch.Tensor) and leaf.dtype in (torch.int64, torch.uint32, torch.uint64)
        if is_wide and not torch.equal(leaf.to(torch.int32).double(), leaf.double()):
            message = f"the target computes with 32-bit integers, and the example's `{name}` holds larger ones"
            raise ConversionError([Diagnostic("error", "target-limit", message, "choose another target")])


class Job:
    def __init__(self, model: Any, request: Request, compiler: Compiler) -> None:
        if request.capture not in ("record", "torch.export"):
            raise bad_argument(f"`capture` has to be 'record' or 'torch.export', not {request.capture!r}")
        self._model = model.module if isinstance(model, torch.nn.DataParallel) else model
        self._model = getattr(self._model, "_orig_mod", self._model)  # What torch.compile wraps.
        self._request = request
        self.compiler = compiler
        self._calibration: list[Any] = []
        if request.calibration is not None:
            require_use(compiler.options)
            self._calibration = listed(request.calibration)
            compiler.files_read += files_of(request.calibration)
        folder = tempfile.mkdtemp(prefix="pt2onnx-")
        weakref.finalize(self, shutil.rmtree, folder, True)
        self._is_script = isinstance(self._model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
        self._cut: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        if isinstance(self._model, torch.nn.Module) and not self._is_script:
            self._cut = functools.partial(cut, self._model, compiler.options.start_at, compiler.options.stop_after)
            compiler.options.stop_after = []  # The run itself ends there.
        is_legacy = self._is_script or not request.dynamo
        self._training = context.training_flag(request.training, default=False if is_legacy else None)
        example = self._make_example(request.args, request.kwargs, is_legacy or bool(request.dynamic_axes))
        # PyTorch's tracing exporter makes numbers inputs, so there may be names for them.
        takes_numbers = not request.dynamo and not self._is_script and len(request.input_names) > len(example.tensors())
        axes = self._make_axes(example, takes_numbers)
        dynamic.separate_namesakes(axes, example)
        if compiler.options.has_32_bit_integers:
            _require_32_bits(example)
        compiler.output_axes = axes.outputs
        self.task = Task(self._model, example, axes, request.input_names, compiler, folder)
        self.task.takes_numbers, self.task.inlines_functions = takes_numbers, request.autograd_inlining
        for args in request.examples:
            other = (
                self._make_example(args, None, False) if not example.kwargs else Example(tuple(args), example.kwargs)
            )
            self.task.more_examples.append(example.like(other.args, other.kwargs))

    def _make_example(self, args: Any, kwargs: Mapping[str, Any] | None, in_declared_order: bool) -> Example:
        model, method = self._model, self.compiler.options.method
        if method != "forward" and not (isinstance(model, torch.jit.ScriptModule) and hasattr(model, method)):
            raise bad_argument(f"`method` has to be a method of a ScriptModule, and `{method}` is not")
        if isinstance(model, ExportedProgram):
            return self._example_of_program(model)
        if not isinstance(model, torch.nn.Module | torch.jit.ScriptFunction):
            raise bad_argument(
                f"a {type(model).__name__} cannot be exported",
                "pass an nn.Module, an ExportedProgram or TorchScript; for a saved file use pt2onnx.convert",
            )
        signature = signature_of(getattr(model, method, model))
        example = example_for(signature, args, kwargs, in_declared_order=in_declared_order)
        return all_positional(signature, example) if self._is_script else example

    def _example_of_program(self, program: ExportedProgram) -> Example:
        if self._training:  # PyTorch's own default is EVAL, which callers pass on.
            raise bad_argument(
                "`training` cannot change an ExportedProgram", "set the model's mode before capturing it"
            )
        args, kwargs = self._request.args, self._request.kwargs
        signature = _program_signature(program)
        own = (
            example_for(signature, *program.example_inputs, in_declared_order=False) if program.example_inputs else None
        )
        if not kwargs and (args is None or (isinstance(args, tuple) and not args)):
            return own or Example(())
        given = example_for(signature, args, kwargs, in_declared_order=False)
        return own.like(given.args, given.kwargs) if own else given

    def _make_axes(self, example: Example, takes_numbers: bool) -> dynamic.Axes:
        request = self._request
        kinds = (torch.Tensor, int, float) if takes_numbers else torch.Tensor
        inputs = [
            pair for pair in zip(example.leaves(), example.leaf_names(), strict=True) if isinstance(pair[0], kinds)
        ]
        names = [*request.input_names, *(name for _, name in inputs[len(request.input_names) :])]
        tensor_names = [name for name, (leaf, _) in zip(names, inputs, strict=False) if isinstance(leaf, torch.Tensor)]
        axes = dynamic.from_dynamic_axes(request.dynamic_axes or {}, example, tensor_names)
        if request.dynamic_shapes is None:
            return axes
        # With both, `dynamic_shapes` decides what is dynamic, and `dynamic_axes` adds names.
        shapes = dynamic.from_dynamic_shapes(request.dynamic_shapes, example, self._model)
        for position, named in axes.inputs.items():
            shapes.inputs[position] = {**shapes.inputs.get(position, {}), **named}
        shapes.outputs = axes.outputs
        return shapes

    def convert(self) -> Conversion:
        return self.compiler.calibrated(self._capture, self._calibration) if self._calibration else self._capture()

    def _capture(self) -> Conversion:
        is_module = not self._is_script and not isinstance(self._model, ExportedProgram)
        name = self._request.capture if is_module else "torchscript" if self._is_script else "torch.export"
        if self.task.more_examples and name != "record":
            raise bad_argument("`examples` needs an nn.Module and the recorder, which can take other branches")
        with context.one_at_a_time, context.in_mode(self._model, self._training), self._cut():
            try:
                return _capture(name).convert(self.task)
            except CaptureError as error:
                may_record = is_module and name != "record" and self._request.fallback
                if may_record or error._may_be_exportable:
                    with contextlib.suppress(Exception):  # The first error says more.
                        return _capture("record" if may_record else "torch.export").convert(self.task)
                raise

    def exported_program(self, conversion: Conversion) -> ExportedProgram | None:
        """What torch.export makes of the model. None for TorchScript."""
        if conversion.captured.program is not None or self._is_script:
            return conversion.captured.program
        from pt2onnx._capture.exported import export_module

        with context.one_at_a_time, context.in_mode(self._model, self._training), self._cut():
            return export_module(self.task)

    @contextlib.contextmanager
    def reference(self, conversion: Conversion) -> Iterator[Callable[[list[Any]], Any]]:
        """Runs the model in PyTorch, from the same state each time."""
        model = self._model.module() if isinstance(self._model, ExportedProgram) else self._model
        method = self.compiler.options.method
        entry = model if method == "forward" else getattr(model, method)  # Hooks run only if the module is called.
        example = conversion.captured.example
        if self.compiler.options.start_at or self.compiler.options.stop_after:
            raise bad_argument("only a whole model, or an nn.Module up to `stop_after`, can be compared with PyTorch")

        def run(inputs: list[Any]) -> Any:
            with context.left_as_it_was(snapshot, written=conversion.captured.written), torch.no_grad():
                return cloned(conversion.captured.call(entry, cloned(inputs)))

        with context.in_mode(self._model, self._training), self._cut():
            snapshot = Snapshot([("", model), ("", example.args), ("", example.kwargs)])
            yield run
