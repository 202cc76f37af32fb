"""Runs the onnxscript functions of a `custom_translation_table`, on PyTorch's recorder for them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._errors import Diagnostic, bad_argument, warn
from pt2onnx._lowerings import calls
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._tensors import dtype_name, dtype_named

Translation = Callable[..., Any]
TranslationTable = Mapping[Any, Translation | Sequence[Translation]]


def _onnx_dtypes() -> Mapping[torch.dtype, Any]:
    from torch.onnx._internal.exporter._core import _TORCH_DTYPE_TO_ONNX

    return _TORCH_DTYPE_TO_ONNX


def _recorder(opset: Any) -> Any:
    from torch.onnx._internal.exporter._building import OpRecorder

    class Inliner(OpRecorder):
        def eval_function(self, function: Any, args: Any, kwargs: Any) -> Any:
            return function.function(*args, **kwargs)

    return Inliner(opset, {})  # type: ignore[abstract]


def _arguments(call: _core.Call, opset: Any) -> tuple[list[Any], dict[str, Any]]:
    """As PyTorch's exporter passes them: only those that the model gives, and dtypes as ONNX numbers them."""
    from onnxscript import ir
    from torch.onnx._internal.exporter._tensors import SymbolicTensor

    def tensor(value: calls.Symbolic) -> Any:
        shape = ir.Shape([size if size != "" else None for size in value.type.shape])
        return SymbolicTensor(opset, value.name, shape, ir.TensorType(_onnx_dtypes()[dtype_named(value.type.dtype)]))

    operator = calls.operator_of(call)
    arguments = calls.replace_symbolic(calls.arguments_of(call), tensor)
    declared = operator._schema.arguments
    for item in declared:
        if "ScalarType" in str(item.real_type) and isinstance(arguments[item.name], int):
            dtype = torch.ops.aten.empty([], dtype=arguments[item.name]).dtype
            arguments[item.name] = _onnx_dtypes()[dtype]
    last_given = False
    for item in reversed(declared):
        is_default = item.has_default_value() and arguments[item.name] == item.default_value
        if is_default is True and (item.kwarg_only or not last_given):
            del arguments[item.name]
        elif not item.kwarg_only:
            last_given = True
    return calls.split_keywords(operator, arguments)


def _attribute(attribute: Any) -> Any:
    kind = attribute.type.name
    if kind == "TENSOR":
        tensor = attribute.value
        dtype = next(key for key, value in _onnx_dtypes().items() if value == tensor.dtype)
        return _core.Tensor(_core.TensorType(dtype_name(dtype), list(tensor.shape)), bytes(tensor.tobytes()))
    convert = {"INT": int, "FLOAT": float, "STRING": str}.get(kind.removesuffix("S"))
    if convert is None:
        raise ValueError(f"the attribute `{attribute.name}` is a {kind.lower()}, which custom lowerings cannot have")
    return [convert(item) for item in attribute.value] if kind.endswith("S") else convert(attribute.value)


def _lower(function: Translation, call: _core.Call) -> _core.Fragment:
    import onnxscript

    calls.refuse_writes(call)
    opset = onnxscript.opset18  # For Python's operators on the arguments. The function picks its own for the rest.
    args, kwargs = _arguments(call, opset)
    recorder = _recorder(opset)
    with onnxscript.evaluator.default_as(recorder):
        returned = function(*args, **kwargs)

    def names(values: Sequence[Any]) -> list[str]:
        return ["" if value is None else f"%{id(value)}" if value.producer() else value.name for value in values]

    nodes = []
    for node in _in_order(recorder.nodes):
        attributes = {name: _attribute(item) for name, item in node.attributes.items() if item.value is not None}
        nodes.append(_core.Node(f"{node.domain}::{node.op_type}", names(node.inputs), names(node.outputs), attributes))
    versions = [node.version for node in recorder.nodes if not node.domain and node.version]
    results = names(returned if isinstance(returned, list | tuple) else [returned])
    return _core.Fragment(nodes, results, calls.returns_list(call), {}, max(versions, default=0))


def _in_order(nodes: Sequence[Any]) -> list[Any]:
    """With the helper nodes, such as constants for literals, that the recorder makes without listing them."""
    ordered: dict[int, Any] = {}

    def visit(node: Any) -> None:
        if node is not None and id(node) not in ordered:
            for value in node.inputs:
                visit(None if value is None else value.producer())
            ordered[id(node)] = node

    for node in nodes:
        visit(node)
    return list(ordered.values())


def add_translations(table: TranslationTable, lowerings: Lowerings) -> None:
    for operator, translation in table.items():
        functions = list(translation) if isinstance(translation, Sequence) else [translation]
        if len(functions) != 1:
            raise bad_argument(
                f"`custom_translation_table` has {len(functions)} functions for {operator}",
                "give one function, and let it branch on its arguments' dtypes",
            )
        if isinstance(operator, torch._ops.OpOverload):
            name = f"{operator._schema.name}.{operator._overloadname}"
        elif isinstance(operator, torch._ops.OpOverloadPacket):
            name = operator._qualified_op_name
        elif getattr(operator, "__module__", None) in ("_operator", "math"):
            message = f"the translation of `{operator.__name__}` is not used: arithmetic on sizes is always Python's"
            warn(Diagnostic("warning", "unused-option", message))
            continue
        else:
            raise bad_argument(f"the keys of `custom_translation_table` have to be from torch.ops, not {operator!r}")
        lowerings.add_for_this_call(name, functools.partial(_lower, functions[0]))
