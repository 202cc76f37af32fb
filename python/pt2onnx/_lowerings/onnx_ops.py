"""The operators of `torch.onnx.ops`, with which a model names its ONNX nodes itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch

from pt2onnx import _core
from pt2onnx._lowerings import calls

if TYPE_CHECKING:
    from pt2onnx._compiler import Compiler

_SYMBOLIC = ("onnx_symbolic::_symbolic", "onnx_symbolic::_symbolic_multi_out")


def _name(value: calls.Symbolic | None) -> str:
    return value.name if value else ""


def _decoded_attributes(arguments: dict[str, Any]) -> dict[str, Any]:
    pools = {"i": arguments["attr_ints"], "f": arguments["attr_floats"], "s": arguments["attr_strs"]}
    encoded = zip(arguments["attr_keys"], arguments["attr_types"], arguments["attr_pos"], strict=True)
    return {
        key: pools[kind[0]][start:end] if len(kind) == 2 else pools[kind][start] for key, kind, (start, end) in encoded
    }


def _lower_symbolic(call: _core.Call) -> _core.Fragment:
    arguments = calls.arguments_of(call)
    is_list = "onnx_dtypes" in arguments
    outputs = [f"%{index}" for index in range(len(arguments["onnx_dtypes"]) if is_list else 1)]
    inputs = [_name(value) for value in arguments["inputs"]]
    node = _core.Node(f"{arguments['domain']}::{arguments['op_type']}", inputs, outputs, _decoded_attributes(arguments))
    version = 0 if arguments["domain"] else arguments["version"] or 0
    return _core.Fragment([node], outputs, is_list, {}, version)


def _lower_standard(call: _core.Call) -> _core.Fragment:
    """Such as `onnx::Attention.opset23`, whose tensors and keywords are the node's inputs and attributes."""
    operator = calls.operator_of(call)
    tensors, keywords = calls.split_keywords(operator, calls.arguments_of(call))
    attributes = {name: value for name, value in keywords.items() if value}  # Zero and None stand for the default.
    outputs = [f"%{index}" for index in range(len(operator._schema.returns))]
    node = _core.Node(call.name, [_name(tensor) for tensor in tensors], outputs, attributes)
    return _core.Fragment([node], outputs, False, {}, int(call.overload.removeprefix("opset")))


def note(compiler: Compiler, name: str, arguments: Mapping[str, Any]) -> None:
    """Adds the lowering of an operator that a capture has met, if it is one of these."""
    if name.startswith("onnx::"):
        compiler.lowerings.add(name, 1, _lower_standard)
    elif name in _SYMBOLIC:
        compiler.lowerings.add(name, 1, _lower_symbolic)
        if arguments.get("domain") and arguments.get("version"):
            compiler.options.custom_opsets = {
                arguments["domain"]: arguments["version"],
                **compiler.options.custom_opsets,
            }


def note_all(compiler: Compiler, program: torch.export.ExportedProgram) -> None:
    modules = [module for module in program.graph_module.modules() if isinstance(module, torch.fx.GraphModule)]
    for node in (node for module in modules for node in module.graph.nodes):
        if isinstance(node.target, torch._ops.OpOverload):
            note(compiler, node.target._schema.name, node.kwargs)
