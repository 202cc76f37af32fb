"""Capture by torch.export."""

from __future__ import annotations

import contextlib
import io
import logging
import warnings
from collections.abc import Collection, Iterator
from typing import Any, cast

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.fx.experimental import _config as symbolic_config
from torch.utils import _pytree as pytree

from pt2onnx import _core
from pt2onnx._capture import context, fx, variation
from pt2onnx._capture.axes import Axes
from pt2onnx._capture.captured import Captured, Conversion, Task
from pt2onnx._capture.recurrent import dynamic_lengths
from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._capture.trees import cloned, leaves_of
from pt2onnx._capture.weights import Lender
from pt2onnx._errors import ConversionError, Error, bad_argument
from pt2onnx._lowerings import autograd, onnx_ops
from pt2onnx._verify.compare import all_agree

_ADVICE = (
    "leave `capture` at its default, which follows branches and loops\n"
    "if an axis cannot be dynamic, leave it out of dynamic_shapes or dynamic_axes"
)
_DECOMPOSITION_ROUNDS = 4
#: Whether to be strict, and whether sizes of 0 and 1 are allowed for, in the order worth trying.
_STRATEGIES = ((False, True), (False, False), (True, True), (True, False))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """torch.export prints graphs and logs tracebacks when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _shapes(task: Task) -> Any:
    dynamic, tensors = torch.export.Dim.DYNAMIC, task.example.tensors()
    if task.axes.shapes is not None:
        return pytree.tree_map_only(str, lambda _: dynamic, task.axes.shapes)
    collection = torch.export.ShapesCollection()
    for position, named in task.axes.inputs.items():
        collection[tensors[position]] = dict.fromkeys(named, dynamic)
    return collection if task.axes.inputs else None


def export_module(task: Task) -> ExportedProgram:
    example, compiler, failures = task.example, task.compiler, []
    snapshot = Snapshot([("", task.model), ("", example.args), ("", example.kwargs)])
    as_operator = autograd.as_operators(compiler.lowerings)
    for strict, allows_small in _STRATEGIES:
        try:
            with _quietly(), context.left_as_it_was(snapshot), context.exporting(compiler.options.written_opset):
                with autograd.intercepted(as_operator, inlining=task.inlines_functions), dynamic_lengths():
                    with symbolic_config.patch(backed_size_oblivious=allows_small):  # type: ignore[attr-defined]
                        keywords: Any = {"prefer_deferred_runtime_asserts_over_guards": allows_small, "strict": strict}
                        return torch.export.export(
                            task.model, example.args, example.kwargs, dynamic_shapes=_shapes(task), **keywords
                        )
        except Error:
            raise
        except Exception as error:
            failures.append(error)
    raise context.capture_failed("torch.export could not capture the model", failures[0], _ADVICE) from failures[0]


def _user_inputs(program: ExportedProgram) -> list[tuple[Any, Any]]:
    """The specification and the fake value of each leaf of the program's arguments."""
    placeholders = [node for node in program.graph.nodes if node.op == "placeholder"]
    pairs = zip(program.graph_signature.input_specs, placeholders, strict=True)
    return [(spec, node.meta.get("val")) for spec, node in pairs if spec.kind == InputKind.USER_INPUT]


def inputs_mask(program: ExportedProgram) -> list[bool]:
    return [not isinstance(spec.arg, ConstantArgument) for spec, _ in _user_inputs(program)]


def _axis_names(program: ExportedProgram, axes: Axes) -> dict[str, str]:
    tensors = [(spec.arg.name, value) for spec, value in _user_inputs(program) if isinstance(value, torch.Tensor)]
    names: dict[str, str] = {}
    for position, named in axes.inputs.items():
        input_name, tensor = tensors[position]
        for index, axis in named.items():
            size = tensor.shape[index]
            symbols = size.node.expr.free_symbols if isinstance(size, torch.SymInt) else ()
            if not symbols and not axis.may_be_static:
                raise bad_argument(
                    f"axis {index} of `{input_name}` cannot be dynamic: the capture fixed it at {size}",
                    "leave the axis out, or capture the model with it dynamic",
                )
            if len(symbols) == 1 and (name := axis.root or (axis.name if size.node.expr.is_Symbol else "")):
                names.setdefault(str(*symbols), name)
    return names


def _captured(program: ExportedProgram, task: Task) -> Captured:
    onnx_ops.note_all(task.compiler, program)
    weights, lender = fx.weights_of(program), Lender()
    live = [lender.lend(tensor, name) for name, tensor in weights.items()]
    # A program is its own reference, and runs at sizes of 0 and 1. For a module, its ranges are assumptions.
    source = _core.Source(
        fx.to_json(program), live, _axis_names(program, task.axes), isinstance(task.model, ExportedProgram)
    )
    names: Any = [(name, None, []) for name in task.input_names]
    return Captured(source, task.example, inputs_mask(program), names, "", program, weights, [], list(weights.values()))


def _hold_against_module(captured: Captured, program: ExportedProgram, task: Task) -> None:
    """Both are called several times in a row, which shows state that torch.export has left out."""
    example = captured.inputs_of(task.example)
    tensors = [position for position, value in enumerate(example) if isinstance(value, torch.Tensor)]
    dynamic = {tensors[position]: axes for position, axes in task.axes.inputs.items()}
    trials = [example, *variation.variations(example, dynamic)]
    has_state = task.compiler.options.state_as_io is not False

    def results(module: Any) -> Iterator[Any]:
        snapshot = Snapshot([("", module)])
        with (
            context.left_as_it_was(snapshot),
            context.exporting(task.compiler.options.written_opset),
            context.random_state_kept(),
        ):
            for inputs in trials:
                with contextlib.nullcontext() if has_state else context.left_as_it_was(snapshot), torch.no_grad():
                    try:
                        yield cloned(leaves_of(captured.call(module, cloned(inputs))))
                    except Exception:
                        yield None

    with _quietly():
        try:
            replay = program.module()
        except SyntaxError as error:
            what = "what torch.export captured cannot be run, to compare it with the model"
            raise context.capture_failed(what, error, "leave `capture` out") from error
        pairs = list(zip(list(results(replay)), list(results(task.model)), strict=True))
    if not all(ours is None or theirs is None or all_agree(ours, theirs) for ours, theirs in pairs):
        advice = "it may keep state in a plain attribute, or take a value of the example for a constant"
        raise context.capture_error("what torch.export captured computes something else than the model", advice)


def convert(task: Task) -> Conversion:
    """Has PyTorch decompose the operators that we lack. If that does not help, the first failure stands."""
    program = first = task.model if isinstance(task.model, ExportedProgram) else export_module(task)
    failures: list[ConversionError] = []
    for _ in range(_DECOMPOSITION_ROUNDS):
        try:
            conversion = task.compiler.compile(_captured(program, task))
        except ConversionError as error:
            failures.append(error)
        else:
            if first is not task.model:
                _hold_against_module(conversion.captured, first, task)
            return conversion
        missing = {item.operator for item in failures[-1].diagnostics if item.code == "unsupported-operator"}
        if (simpler := decomposed(program, missing)) is None:
            break
        program = simpler
    raise failures[0]


def decomposed(program: ExportedProgram, operator_names: Collection[str]) -> ExportedProgram | None:
    """The program with only these operators decomposed by PyTorch. None if it can decompose none of them."""
    from torch._decomp import core_aten_decompositions, decomposition_table

    modules = [module for module in program.graph_module.modules() if isinstance(module, torch.fx.GraphModule)]
    targets = {node.target for module in modules for node in module.graph.nodes}
    wanted = [
        target
        for target in targets
        if isinstance(target, torch._ops.OpOverload) and {target.name(), target._schema.name} & set(operator_names)
    ]
    tables = (core_aten_decompositions(), decomposition_table)
    table = {target: table[target] for table in reversed(tables) for target in wanted if target in table}
    # Even with an empty table it takes apart `vmap` and tensor subclasses.
    is_layered = any("_functorch" in name for name in operator_names) or any(
        type(weight).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for weight in program.state_dict.values()
    )
    if not table and not is_layered:
        return None
    try:
        with _quietly(), dynamic_lengths():
            return cast(ExportedProgram, program.run_decompositions(table))
    except Exception:
        return None  # The operator is then reported as unsupported, which says more than PyTorch's error would.
