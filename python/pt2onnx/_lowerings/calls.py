"""The compiler's description of a call, as Python values in the order of the operator's schema."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx import _core


@dataclass(frozen=True)
class Symbolic:
    """A tensor, or a number that only the running model knows."""

    name: str
    type: _core.TensorType
    is_tensor: bool


def python_value(argument: _core.Argument) -> Any:
    if argument.kind == "list":
        return [python_value(item) for item in argument.items]
    if argument.literal is not None:
        return bool(argument.literal) if argument.kind == "bool" else argument.literal
    return argument.type and Symbolic(argument.value, argument.type, argument.kind == "tensor")


def replace_symbolic(value: Any, replace: Callable[[Symbolic], Any]) -> Any:
    if isinstance(value, dict):
        return {key: replace_symbolic(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_symbolic(item, replace) for item in value]
    return replace(value) if isinstance(value, Symbolic) else value


def _overload(qualified_name: str, overload: str) -> Any:
    namespace, _, name = qualified_name.partition("::")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    if packet is None:
        return None
    return getattr(packet, overload if overload in packet.overloads() else packet.overloads()[0])


def operator_of(call: _core.Call) -> Any:
    """None if the library that defines it has not been loaded."""
    return _overload(call.name, call.overload or "default")


def parameter_names(operator_name: str) -> list[str]:
    operator = _overload(operator_name, "default")
    return [item.name for item in operator._schema.arguments] if operator else []


def arguments_of(call: _core.Call) -> dict[str, Any]:
    """All arguments by name, with defaults for those that the model leaves out."""
    operator = operator_of(call)
    declared = operator._schema.arguments if operator else []
    given = {
        argument.name or (declared[position].name if declared else str(position)): python_value(argument)
        for position, argument in enumerate(call.arguments)
    }
    return {item.name: given.get(item.name, item.default_value) for item in declared} if declared else given


def returns_list(call: _core.Call) -> bool:
    operator = operator_of(call)
    results = operator._schema.returns if operator else []
    return len(results) == 1 and isinstance(results[0].type, torch.ListType)


def split_keywords(operator: Any, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    keywords = {item.name for item in operator._schema.arguments if item.kwarg_only}
    positional = [value for name, value in arguments.items() if name not in keywords]
    return positional, {name: value for name, value in arguments.items() if name in keywords}


def run(call: _core.Call, replace: Callable[[Symbolic], Any]) -> Any:
    """Has PyTorch make the call."""
    operator = operator_of(call)
    args, kwargs = split_keywords(operator, replace_symbolic(arguments_of(call), replace))
    return operator(*args, **kwargs)


def refuse_writes(call: _core.Call) -> None:
    operator = operator_of(call)
    if operator and operator._schema.is_mutable and not call.name.startswith("aten::"):
        raise ValueError("the operator writes to an argument, which no ONNX node can; give it a functional form")
