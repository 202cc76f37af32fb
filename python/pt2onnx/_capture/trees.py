"""Takes apart whatever holds tensors: containers, dataclasses and plain objects."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

_OPAQUE = (type, types.ModuleType, types.FunctionType, types.MethodType, torch.nn.Module, torch.Tensor)


class _Field(str):
    """Of a named tuple. It names an input, but no output."""


@dataclass
class Parts:
    """One level of a structure."""

    keys: list[Any]  #: Strings for named parts, and numbers for the others.
    values: list[Any]
    rebuild: Callable[[list[Any]], Any]


def _attributes(item: Any) -> dict[str, Any]:
    slots = (getattr(kind, "__slots__", ()) for kind in type(item).__mro__)
    names = [name for group in slots for name in ([group] if isinstance(group, str) else group)]
    own = {name: getattr(item, name) for name in names if not name.startswith("__") and hasattr(item, name)}
    return own | dict(getattr(item, "__dict__", {}))


def _holds_tensors(item: Any, seen: set[int]) -> bool:
    if isinstance(item, _OPAQUE) or id(item) in seen or isinstance(item, str | int | float | None):
        return isinstance(item, torch.Tensor)
    seen.add(id(item))
    if isinstance(item, dict | list | tuple):
        return any(_holds_tensors(part, seen) for part in (item.values() if isinstance(item, dict) else item))
    return any(_holds_tensors(part, seen) for part in _attributes(item).values())


def _with_attributes(item: Any, names: list[str], values: list[Any]) -> Any:
    twin = copy.copy(item)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(twin, name, value)
    return twin


def _with_items(item: Any, keys: list[Any], values: list[Any]) -> Any:
    twin = copy.copy(item)
    for key, value in zip(keys, values, strict=True):
        twin[key] = value
    return twin


def _keys_and_values(item: dict[Any, Any]) -> Parts:
    """A key that is a tensor is a part too, and comes before its value."""
    flat = [part for key, value in item.items() for part in ([key, value] if torch.is_tensor(key) else [value])]

    def rebuild(values: list[Any]) -> Any:
        rest = iter(values)
        return type(item)([(next(rest) if torch.is_tensor(key) else key, next(rest)) for key in item])

    return Parts(list(range(len(flat))), flat, rebuild)


def parts_of(item: Any, above: tuple[int, ...] = ()) -> Parts | None:
    """None for a leaf. `above` has the ids of what it is a part of."""
    kind = type(item)
    if kind is tuple or kind is list or kind is torch.Size:
        return Parts(list(range(len(item))), list(item), kind)
    if isinstance(item, _OPAQUE) or isinstance(item, str | int | float | None) or id(item) in above:
        return None
    if hasattr(kind, "is_one_value"):
        return None
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return Parts(list(map(_Field, item._fields)), list(item), lambda values: kind(*values))
    if isinstance(item, dict) and any(isinstance(key, torch.Tensor) for key in item):
        return _keys_and_values(item)
    if node := pytree.SUPPORTED_NODES.get(kind):
        values, context = node.flatten_fn(item)
        keys: list[Any] = list(range(len(values)))
        if isinstance(item, dict) and len(item) == len(values):
            keys = [str(key) for key in item]
        elif dataclasses.is_dataclass(item) and node.flatten_with_keys_fn:
            keys = [str(key).strip("[].'") for key, _ in node.flatten_with_keys_fn(item)[0]]
        return Parts(keys, list(values), lambda values: node.unflatten_fn(values, context))
    if isinstance(item, tuple):
        return Parts(list(range(len(item))), list(item), kind)
    if isinstance(item, dict | list):
        own = list(item) if isinstance(item, dict) else list(range(len(item)))
        keys = [str(key) for key in own] if isinstance(item, dict) else own
        return Parts(keys, [item[key] for key in own], lambda values: _with_items(item, own, values))
    # Numbers in other objects are their own bookkeeping, and are not passed in or out.
    numbers = int | float if dataclasses.is_dataclass(item) else ()
    attributes = _attributes(item)
    names = [
        n for n, part in attributes.items() if isinstance(part, numbers) or _holds_tensors(part, {*above, id(item)})
    ]
    if not any(not isinstance(attributes[name], int | float) for name in names):
        return None
    return Parts(names, [attributes[name] for name in names], lambda values: _with_attributes(item, names, values))


def leaves_with_paths(item: Any, path: tuple[Any, ...] = (), above: tuple[int, ...] = ()) -> Iterator[Any]:
    parts = parts_of(item, above)
    if parts is None:
        yield path, item
        return
    for key, value in zip(parts.keys, parts.values, strict=True):
        yield from leaves_with_paths(value, (*path, key), (*above, id(item)))


def output_name(path: tuple[Any, ...]) -> str:
    """From the first key of a dict, or name of an attribute, on. Empty if there is none."""
    return "_".join(map(str, itertools.dropwhile(lambda key: type(key) is not str, path)))


def leaves_of(item: Any) -> list[Any]:
    return [leaf for _, leaf in leaves_with_paths(item)]


def tensors_in(item: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves_of(item) if isinstance(leaf, torch.Tensor)]


def map_leaves(item: Any, change: Callable[[Any], Any], above: tuple[int, ...] = ()) -> Any:
    parts = parts_of(item, above)
    if parts is None:
        return change(item)
    return parts.rebuild([map_leaves(value, change, (*above, id(item))) for value in parts.values])


def cloned(item: Any) -> Any:
    """The same structure with tensors of its own, which a model may write to."""
    return map_leaves(item, lambda leaf: leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf)
