"""Capture by torch.export."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Collection, Iterator, Sequence
from typing import Any, cast

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.fx.experimental import _config as symbolic_config

from pt2onnx import _core
from pt2onnx._capture import fx
from pt2onnx._capture.axes import Axes
from pt2onnx._capture.captured import Captured
from pt2onnx._capture.context import capture_failed, left_as_it_was
from pt2onnx._capture.example import Example
from pt2onnx._capture.recurrent import dynamic_lengths
from pt2onnx._capture.weights import live_tensors
from pt2onnx._errors import Error, bad_argument

_ADVICE = (
    "if the model branches on a tensor's values, write the branch with torch.cond, or pass torch.jit.script(model)\n"
    "if an axis cannot be dynamic, leave it out of dynamic_shapes or dynamic_axes\n"
    "dynamo=False traces the model instead, following the example's path; add verify=True to check the result"
)


def _strategies(example: Example, axes: Axes) -> Iterator[tuple[bool, bool]]:
    """Whether to be strict, and whether to be lenient about sizes, in the order worth trying."""
    tensors = example.tensors()
    # Unless it is lenient, torch.export fixes an axis whose example size is 0 or 1.
    if not any(tensors[position].shape[axis] < 2 for position, named in axes.inputs.items() for axis in named):
        yield False, False
    yield False, True
    yield True, True


def _attempt(model: torch.nn.Module, example: Example, axes: Axes, strict: bool, lenient: bool) -> ExportedProgram:
    keywords: dict[str, Any] = {"dynamic_shapes": axes.shapes, "strict": strict}
    with contextlib.ExitStack() as stack:
        stack.enter_context(left_as_it_was(model, runs=False))
        stack.enter_context(dynamic_lengths())
        if lenient and hasattr(symbolic_config, "backed_size_oblivious"):
            stack.enter_context(symbolic_config.patch(backed_size_oblivious=True))  # type: ignore[attr-defined]
        if "prefer_deferred_runtime_asserts_over_guards" in inspect.signature(torch.export.export).parameters:
            keywords["prefer_deferred_runtime_asserts_over_guards"] = lenient
        return torch.export.export(model, example.args, example.kwargs, **keywords)


def export_module(model: torch.nn.Module, example: Example, axes: Axes) -> ExportedProgram:
    failures = []
    for strict, lenient in _strategies(example, axes):
        try:
            return _attempt(model, example, axes, strict, lenient)
        except Error:
            raise
        except Exception as error:
            failures.append(error)
    raise capture_failed("torch.export", failures[0], _ADVICE) from failures[0]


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


def capture(program: ExportedProgram, example: Example, axes: Axes, input_names: Sequence[str]) -> Captured:
    return Captured(
        source=_core.Source(fx.to_json(program), live_tensors(fx.weights_of(program)), _axis_names(program, axes)),
        example=example,
        is_input=inputs_mask(program),
        inputs=[(name, None, []) for name in input_names],
        program=program,
    )


def check_ranges(program: ExportedProgram, inputs: Sequence[Any]) -> None:
    fakes = [value for spec, value in _user_inputs(program) if not isinstance(spec.arg, ConstantArgument)]
    for fake, given in zip(fakes, inputs, strict=True):
        for size, number in zip(getattr(fake, "shape", ()), getattr(given, "shape", ()), strict=True):
            limits = program.range_constraints.get(size.node.expr) if isinstance(size, torch.SymInt) else None
            if limits and number >= 2 and not limits.lower <= number <= limits.upper:
                raise ValueError(f"the size {number} is outside {limits}")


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
    if not table:
        return None
    try:
        with dynamic_lengths():
            return cast(ExportedProgram, program.run_decompositions(table))
    except Exception:
        return None  # The operator is then reported as unsupported, which says more than PyTorch's error would.
