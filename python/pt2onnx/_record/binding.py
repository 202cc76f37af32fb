"""Finds the overload that PyTorch's Python functions mean by a call."""

from __future__ import annotations

import functools
import numbers
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx._record.numbers import Real, Size

_OTHER_NAMES = {"input": "self", "x": "self", "a": "self", "x1": "self", "x2": "other", "axis": "dim"} | {
    "keepdims": "keepdim"
}
#: Python passes a number to these as a tensor, rather than picking the overload for numbers.
_WRAP_NUMBERS = {"add", "sub", "mul", "div", "divide", "multiply", "subtract", "true_divide", "floor_divide"}
#: They change running statistics, though their schemas do not say so.
_NORMS = {"batch_norm", "native_batch_norm", "instance_norm", "cudnn_batch_norm", "_batch_norm_impl_index"}
_EXACT: dict[str, tuple[str, ...]] = {
    "Tensor": ("tensor",),
    "int": ("int",),
    "float": ("int", "float"),
    "complex": ("int", "float", "complex"),
    "number": ("bool", "int", "float", "complex"),
    "bool": ("bool",),
    "str": ("str",),
    "ScalarType": ("dtype",),
    "Layout": ("layout",),
    "MemoryFormat": ("memory_format",),
    "Device": ("device", "str", "int"),
    "Generator": ("Generator",),
}
_CONVERTED: dict[str, tuple[str, ...]] = {
    "int": ("tensor", "bool"),
    "float": ("tensor", "bool"),
    "number": ("tensor",),
    "bool": ("int",),
    "Tensor": ("bool", "int", "float", "complex"),
    "ScalarType": ("int",),
    "Layout": ("int",),
    "MemoryFormat": ("int",),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    base: str
    is_list: bool
    is_optional: bool
    takes_one_for_all: bool
    has_default: bool
    is_keyword_only: bool
    is_written: bool

    @property
    def takes_numbers(self) -> bool:
        return self.base in ("int", "float", "number")


def _parameter(argument: Any) -> Parameter:
    words = str(argument.real_type).replace("SymInt", "int").replace("SymBool", "bool").rstrip("]").split("[")
    return Parameter(
        name=argument.name,
        base=words[-1],
        is_list="List" in words,
        is_optional=words[0] == "Optional",
        takes_one_for_all=bool(argument.N),
        has_default=argument.has_default_value(),
        is_keyword_only=argument.kwarg_only,
        is_written=bool(argument.alias_info and argument.alias_info.is_write),
    )


class Overload:
    def __init__(self, schema: Any) -> None:
        self.name: str = schema.name
        self.overload: str = schema.overload_name
        self.full_name = f"{self.name}.{self.overload}".rstrip(".")
        self.short_name = self.name.removeprefix("aten::")
        self.parameters = {item.name: item for item in map(_parameter, schema.arguments)}
        self.returns_list = len(schema.returns) == 1 and isinstance(schema.returns[0].type, torch.ListType)
        self.written = [item.name for item in self.parameters.values() if item.is_written]
        self.updates_statistics = self.short_name in _NORMS
        self.is_factory = "pin_memory" in self.parameters and "dtype" in self.parameters

    @functools.cached_property
    def function(self) -> Any:
        namespace, _, name = self.name.partition("::")
        return getattr(getattr(getattr(torch.ops, namespace), name), self.overload or "default")

    @functools.cached_property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.function.tags

    @functools.cached_property
    def changes_view(self) -> bool:
        is_out = any(self.parameters[name].is_keyword_only for name in self.written)
        return is_out or torch.Tag.inplace_view in self.function.tags


@functools.cache
def overloads_named(name: str) -> list[Overload]:
    """Without TorchScript's operators on numbers and lists, which share some names."""
    schemas = torch._C._jit_get_schemas_for_operator(name)
    real = [s for s in schemas if torch._C._dispatch_has_kernel(f"{s.name}.{s.overload_name}".rstrip("."))]
    return [Overload(schema) for schema in real or (() if name.startswith("aten::") else schemas)]


@functools.cache
def overload_of(function: Any) -> Overload:
    return Overload(function._schema)


@functools.cache
def _kind_of_type(kind: type) -> str:
    if issubclass(kind, torch.Tensor):
        return "tensor"
    if kind is bool or kind.__name__ in ("bool", "bool_"):
        return "bool"
    for name, family in (("int", numbers.Integral), ("float", numbers.Real), ("complex", numbers.Complex)):
        if kind is {"int": Size, "float": Real}.get(name) or issubclass(kind, family):
            return name
    return "dtype" if kind is type else "str" if issubclass(kind, str) else kind.__name__


def kind_of(value: Any) -> Any:
    """All that decides which parameters a value fits. For a list that is the set of its items' kinds."""
    if isinstance(value, list | tuple):
        return frozenset(map(_kind_of_type, map(type, list.copy(value) if isinstance(value, list) else value)))
    kind: type = type(value)
    return _kind_of_type(kind)


def _fits(kind: Any, parameter: Parameter, overload: Overload, converts: bool) -> bool:
    if kind == "NoneType":
        return parameter.is_optional or (parameter.is_keyword_only and parameter.has_default)
    if parameter.base not in _EXACT:
        return not overload.name.startswith("aten::") or kind in (
            "ScriptObject",
            frozenset(["ScriptObject"]),
            parameter.base,
        )
    wraps = parameter.base == "Tensor" and overload.short_name.rstrip("_") in _WRAP_NUMBERS
    accepted = _EXACT[parameter.base] + (_CONVERTED.get(parameter.base, ()) if converts or wraps else ())
    if isinstance(kind, frozenset):
        return parameter.is_list and all(item in accepted or item == "NoneType" for item in kind)
    return kind in accepted and (not parameter.is_list or parameter.takes_one_for_all)


@dataclass(frozen=True)
class Binding:
    overload: Overload
    names: tuple[str, ...]  #: Of the parameter for each argument, positional ones first.
    gathers_from: int | None  #: The position from which on the positional arguments are the items of one list.


def _bind(overload: Overload, kinds: list[Any], keywords: dict[str, Any], is_method: bool, converts: bool) -> Any:
    positional = [item for item in overload.parameters.values() if not item.is_keyword_only]
    if is_method:
        positional.sort(key=lambda item: item.name != "self")
    gathers_from = None
    last = len(positional) - 1
    if last == int(is_method) and positional[last].is_list and positional[last].base == "int":
        if len(kinds) > last and not any(isinstance(kind, frozenset) or kind == "NoneType" for kind in kinds[last:]):
            kinds, gathers_from = [*kinds[:last], frozenset(kinds[last:])], last
    if len(kinds) > len(positional):
        return None
    names = [item.name for item in positional[: len(kinds)]]
    names += [name if name in overload.parameters else _OTHER_NAMES.get(name, name) for name in keywords]
    if len(set(names)) < len(names) or not all(name in overload.parameters for name in names):
        return None
    if not all(item.has_default or item.name in names for item in overload.parameters.values()):
        return None
    pairs = zip([*kinds, *keywords.values()], names, strict=True)
    if all(_fits(kind, overload.parameters[name], overload, converts) for kind, name in pairs):
        return Binding(overload, tuple(names), gathers_from)
    return None


_bindings: dict[Any, Binding | None] = {}


def bind(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], *, is_method: bool = False) -> Binding | None:
    key = (name, is_method, *map(kind_of, args), *kwargs, *map(kind_of, kwargs.values()))
    try:
        return _bindings[key]
    except KeyError:
        kinds, keywords = [kind_of(arg) for arg in args], {key: kind_of(value) for key, value in kwargs.items()}
    candidates = (
        _bind(overload, kinds, keywords, is_method, converts)
        for converts in (False, True)
        for overload in overloads_named(name)
    )
    _bindings[key] = found = next(filter(None, candidates), None)
    return found
