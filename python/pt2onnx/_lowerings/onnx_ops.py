"""The operators of `torch.onnx.ops`, with which a model names its ONNX nodes itself."""

from __future__ import annotations

from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._lowerings import calls
from pt2onnx._lowerings.registry import Lowerings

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


def add_onnx_ops(program: torch.export.ExportedProgram, lowerings: Lowerings, options: _core.Options) -> None:
    modules = [module for module in program.graph_module.modules() if isinstance(module, torch.fx.GraphModule)]
    lower = {}
    for node in (node for module in modules for node in module.graph.nodes):
        name = node.target._schema.name if isinstance(node.target, torch._ops.OpOverload) else ""
        if name.startswith("onnx::"):
            lower[name] = _lower_standard
        elif name in _SYMBOLIC:
            lower[name] = _lower_symbolic
            if node.kwargs.get("domain") and node.kwargs.get("version"):
                options.custom_opsets = {node.kwargs["domain"]: node.kwargs["version"], **options.custom_opsets}
    for name, function in lower.items():
        lowerings.add(name, 1, function)
