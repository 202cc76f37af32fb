"""Runs `g.op(...)` symbolic functions.

They get PyTorch's own graph and values, so `parse_args`, `setType` and the symbolic helpers all work. The nodes that
they leave in that graph are then read back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.onnx._internal.torchscript_exporter.jit_utils import GraphContext

from pt2onnx import _core
from pt2onnx._capture.context import exporting
from pt2onnx._lowerings import calls
from pt2onnx._lowerings.result_types import find_result_types
from pt2onnx._tensors import dtype_name, dtype_named, literal_tensor

_C: Any = torch._C


class SymbolicGraph:
    def __init__(self, call: _core.Call) -> None:
        self._call = call
        self._graph = _C.Graph()
        self._names: dict[int, str] = {}
        fields: Any = {
            "graph": self._graph,
            "block": self._graph.block(),
            "opset": call.opset,
            "original_node": self._graph.create(call.name, 1),
            "params_dict": {},
            "env": {},
            "values_in_env": set(),
        }
        self.g: Any = GraphContext(**fields)

    def input(self, symbolic: calls.Symbolic) -> Any:
        value = self._graph.addInput()
        sizes = [size if isinstance(size, int) else None for size in symbolic.type.shape]
        value.setType(_C.TensorType.get().with_dtype(dtype_named(symbolic.type.dtype)).with_sizes(sizes))
        self._names[value.unique()] = symbolic.name
        return value

    def value(self, argument: Any) -> Any:
        """An argument in the form that PyTorch's exporter gives it."""
        if isinstance(argument, calls.Symbolic):
            return self.input(argument)
        if argument is None:
            return self.g.op("prim::Constant").setType(_C.OptionalType.ofTensor())
        if isinstance(argument, str):
            return self.g.op("Constant", value_s=argument)
        if isinstance(argument, list) and not all(isinstance(item, int | float) for item in argument):
            is_tensors = any(isinstance(item, calls.Symbolic) and item.is_tensor for item in argument)
            packed = self._graph.insertNode(self._graph.create("prim::ListConstruct", list(map(self.value, argument))))
            return packed.output().setType(_C.ListType.ofTensors() if is_tensors else _C.ListType.ofInts())
        return self.g.op("Constant", value_t=torch.tensor(argument, dtype=torch.int64 if argument == [] else None))

    def fragment(self, returned: Any, *, returns_list: bool) -> _core.Fragment:
        results = list(returned) if isinstance(returned, list | tuple) else [returned]
        if not all(isinstance(result, _C.Value) for result in results):
            raise TypeError(f"the symbolic function has to return values of the graph, not {returned!r}")
        for result in results:
            self._graph.registerOutput(result)
        _C._jit_pass_dce_allow_deleting_nodes_with_side_effects(self._graph)
        # Symbolic functions count on this pass to bring constants to the dtype of the tensors beside them.
        _C._jit_pass_onnx_scalar_type_analysis(self._graph, True, self._call.opset)
        _C._jit_pass_dce_allow_deleting_nodes_with_side_effects(self._graph)
        nodes = [converted for node in self._graph.nodes() for converted in self._nodes(node)]
        names = self._names_of(self._graph.outputs())
        return _core.Fragment(nodes, names, returns_list, self._types(names), 0)

    def _names_of(self, values: Iterable[Any]) -> list[str]:
        return [self._names.get(value.unique(), f"%{value.unique()}") for value in values]

    def _nodes(self, node: Any) -> list[_core.Node]:
        inputs, outputs = self._names_of(node.inputs()), self._names_of(node.outputs())
        if node.mustBeNone():
            self._names[node.output().unique()] = ""
            return []
        if node.kind() == "prim::ListConstruct" and node.output().type() == _C.ListType.ofInts():
            rows = [f"{outputs[0]}.{index}" for index in range(len(inputs))]
            unsqueezed = [_core.Node("Unsqueeze", [a], [b], {"axes": [0]}) for a, b in zip(inputs, rows, strict=True)]
            return [*unsqueezed, _core.Node("Concat", rows, outputs, {"axis": 0})]
        if node.kind() == "prim::ListConstruct":
            return [_core.Node("SequenceConstruct", inputs, outputs, {})]
        if list(node.blocks()):
            raise ValueError(f"it builds a {node.kind()} node, and custom lowerings cannot have subgraphs")
        attributes = {name: getattr(node, node.kindOf(name))(name) for name in node.attributeNames()}
        for name, value in attributes.items():
            if isinstance(value, torch.Tensor):
                attributes[name] = literal_tensor(value)
        return [_core.Node(node.kind(), inputs, outputs, attributes)]

    def _types(self, results: list[str]) -> dict[str, _core.TensorType]:
        types = {}
        for value in (value for node in self._graph.nodes() for value in node.outputs()):
            type = value.type()
            if isinstance(type, _C.TensorType) and type.dtype() is not None and type.dim() is not None:
                sizes = ["" if size is None else size for size in type.varyingSizes()]
                types[f"%{value.unique()}"] = _core.TensorType(dtype_name(type.dtype()), sizes)
        # PyTorch's types do not say which dynamic size an axis has, and a trial run does.
        if any(name in types and "" in types[name].shape for name in results):
            types.update(zip(results, find_result_types(self._call), strict=False))
        return types


def lower_operator(function: Callable[..., Any], call: _core.Call) -> _core.Fragment:
    calls.refuse_writes(call)
    with exporting(call.opset):
        graph = SymbolicGraph(call)
        returned = function(graph.g, *map(graph.value, calls.arguments_of(call).values()))
        return graph.fragment(returned, returns_list=calls.returns_list(call))
