"""The Python objects that a model can reach, as they are at one moment."""

from __future__ import annotations

import collections
import enum
import functools
import operator
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from pt2onnx._capture.outside import Outside, is_iterator, place_in

#: A container with more items than this is taken for data, and its items are not looked into.
_MOST_ITEMS = 100_000
_MOST_OBJECTS = 2_000_000
_LEAVES = {type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device, torch.Size}
#: Objects of these packages are shared with the rest of the process, so they are no part of a model.
_FOREIGN = {"logging", "threading", "queue", "asyncio", "concurrent", "multiprocessing", "weakref", "typing", "_pytest"}
_TABLES = ("_parameters", "_buffers", "_modules")


class _Unbound:
    def __repr__(self) -> str:
        return "<unbound>"


UNBOUND: Any = _Unbound()


def _base_of(table: dict[Any, Any]) -> Any:
    """Subclasses may forbid changes, or load their items as they are read."""
    return collections.OrderedDict if isinstance(table, collections.OrderedDict) else dict


def contents_of(holder: Any) -> Any:
    """A copy of what it holds: a dict, or else a list."""
    if isinstance(holder, dict):
        return dict(_base_of(holder).items(holder)) if type(holder) is not dict else holder.copy()
    if isinstance(holder, type):
        return {name: value for name, value in vars(holder).items() if not name.startswith("__")}  # Not Python's own.
    if type(holder) is types.CellType:
        try:
            return [holder.cell_contents]
        except ValueError:
            return [UNBOUND]
    return list.copy(holder) if isinstance(holder, list) else list(holder)


def set_contents(holder: Any, contents: Any) -> None:
    if type(holder) is types.CellType:
        if contents[0] is not UNBOUND:
            holder.cell_contents = contents[0]
        elif contents_of(holder)[0] is not UNBOUND:
            del holder.cell_contents
    elif isinstance(holder, dict):
        base = _base_of(holder)
        for key in [key for key in base.keys(holder) if key not in contents]:  # Globals must never be empty.
            base.__delitem__(holder, key)
        for key, value in contents.items():
            base.__setitem__(holder, key, value)
    elif isinstance(holder, type):
        for key in contents_of(holder).keys() - contents.keys():
            type.__delattr__(holder, key)
        for key, value in contents.items():
            if vars(holder).get(key, UNBOUND) is not value:
                type.__setattr__(holder, key, value)
    elif isinstance(holder, list):
        list.__setitem__(holder, slice(None), contents)
    else:
        holder.clear()
        (holder.update if isinstance(holder, set) else holder.extend)(contents)


class Change(NamedTuple):
    holder: Any
    before: Any
    after: Any
    path: str


class _Script:
    """TorchScript keeps a module's attributes on its own side."""

    def __init__(self, module: Any) -> None:
        self._module = module._c
        attributes = torch._C._jit_debug_module_iterators(module._c)["named_attributes"]  # type: ignore[attr-defined]
        weights = {name for name, _ in module.named_parameters(recurse=False)}
        plain = (torch.Tensor, int, float, list, tuple, dict, type(None))
        self._values = {name: value for name, value in attributes if name not in weights and isinstance(value, plain)}
        self._copies = [(value, value.clone()) for value in self._values.values() if type(value) is torch.Tensor]

    def restore(self) -> None:
        for tensor, copy in self._copies:
            if tensor.shape == copy.shape and not torch.equal(tensor, copy):
                tensor.data.copy_(copy)
        for name, value in self._values.items():
            if self._module.getattr(name) is not value:
                self._module.setattr(name, value)


class Snapshot:
    def __init__(self, roots: Iterable[tuple[str, Any]], shallow: Iterable[Any] = ()) -> None:
        """Of the `shallow` containers, only which objects they hold is kept."""
        self.tensors: dict[int, tuple[str, torch.Tensor]] = {}  #: By id, each with its path.
        self._seen: dict[int, Any] = {}
        self._holders: list[tuple[Any, Any, str]] = []
        self.generators: list[tuple[torch.Generator, torch.Tensor]] = []
        self._scripts: list[_Script] = []
        self._shallow: set[int] = set()
        self._iterators: list[tuple[str, Any, Any]] = []
        outside = Outside()
        outside.shallow += [("", holder) for holder in shallow]
        self._walk(roots, outside)
        own = dict(self.tensors)  # What lies outside comes last, so that it gives no name to a part of the model.
        while outside.deep:
            found, outside.deep = outside.deep, []
            self._walk(found, outside)
        self.tensors = own

    def _walk(self, roots: Iterable[tuple[str, Any]], outside: Outside) -> None:
        pending = collections.deque(roots)
        while True:
            while outside.shallow:
                path, holder = outside.shallow.pop()
                if id(holder) not in self._shallow:
                    self._shallow.add(id(holder))
                    self._seen[id(holder)] = holder
                    self._holders.append((holder, contents_of(holder), path))
            if not pending or len(self._seen) >= _MOST_OBJECTS:
                return
            path, item = pending.popleft()
            if id(item) not in self._seen and type(item) not in _LEAVES:
                self._seen[id(item)] = item
                outside.note(item)
                pending += self._visit(path, item)

    def _hold(self, path: str, holder: Any) -> list[tuple[str, Any]]:
        contents = contents_of(holder)
        self._holders.append((holder, contents, path))
        if len(contents) > _MOST_ITEMS:
            return []
        items = contents.items() if type(contents) is dict else enumerate(contents)
        prefix = path + "." if path else ""
        return [(f"{prefix}{key}", value) for key, value in items if type(value) not in _LEAVES]

    def _visit_module(self, path: str, module: torch.nn.Module) -> list[tuple[str, Any]]:
        table = vars(module)
        self._seen[id(table)] = table
        self._holders.append((table, table.copy(), path))
        if isinstance(module, torch.jit.ScriptModule) and hasattr(module, "_c"):
            self._scripts.append(_Script(module))
            return [(f"{path}.{name}".lstrip("."), child) for name, child in module.named_children()]
        prefix = path + "." if path else ""
        # A module has a dozen tables of hooks, which are nearly always empty.
        return [
            (path if key in _TABLES else prefix + key, value)
            for key, value in table.items()
            if type(value) not in _LEAVES
            and not (type(value) is collections.OrderedDict and "hook" in key and not value)
        ]

    def _visit(self, path: str, item: Any) -> list[tuple[str, Any]]:
        kind = type(item)
        if kind is dict or kind is list or kind is set or kind is collections.deque:
            return self._hold(path, item)
        if isinstance(item, torch.Tensor):
            self.tensors[id(item)] = (path, item)
            return []
        if isinstance(item, torch.nn.Module):
            return self._visit_module(path, item)
        if kind is types.CellType:
            return [(path, value) for _, value in self._hold(path, item)]
        if kind is types.FunctionType:
            cells = zip(item.__code__.co_freevars, item.__closure__ or (), strict=True)
            return [(f"{path}.{name}".lstrip("."), cell) for name, cell in cells]
        if kind is types.MethodType:
            return [(path, item.__self__), (path, item.__func__)]
        if kind is functools.partial:
            return [(path, item.func), (path, item.args), (path, item.keywords)]
        if kind is torch.Generator:
            self.generators.append((item, item.get_state()))
        if is_iterator(item):
            self._iterators.append((path, item, place_in(item)))
        if isinstance(item, type | types.ModuleType | enum.Enum | torch.SymInt | torch.SymFloat):
            return []
        parts = self._hold(path, item) if isinstance(item, dict | list) else []
        if isinstance(item, tuple) and len(item) <= _MOST_ITEMS:
            parts = [(f"{path}.{index}", value) for index, value in enumerate(item) if type(value) not in _LEAVES]
        package = str(kind.__module__).partition(".")[0]
        is_open = package not in _FOREIGN and not kind.__module__.startswith(("torch._ops", "torch.fx.", "pt2onnx."))
        table = getattr(item, "__dict__", None) if is_open and kind.__dictoffset__ else None
        return [*parts, (path, table)] if type(table) is dict else parts

    def knows(self, item: Any) -> bool:
        return id(item) in self._seen

    def holders(self) -> Iterator[Any]:
        return (holder for holder, _, _ in self._holders)

    def slots(self) -> Iterator[tuple[str, Any, Any]]:
        """The name, the holder and the key of each."""
        for holder, contents, path in self._holders:
            for key in contents if type(contents) is dict else range(len(contents)):
                yield slot_name(holder, path, key), holder, key

    def changes(self) -> list[Change]:
        found = []
        same = operator.is_
        for holder, before, path in self._holders:
            if type(before) is dict:
                table = holder if type(holder) is dict else contents_of(holder)
                is_same = table.__len__() == before.__len__() and all(map(same, table.values(), before.values()))
                is_same = is_same and all(map(same, table, before))
            else:
                now = contents_of(holder)
                is_same = now.__len__() == before.__len__() and all(map(same, now, before))
            if not is_same:
                found.append(Change(holder, before, contents_of(holder), path))
        return found

    def advanced_iterators(self) -> list[str]:
        """Their paths. These are the changes that cannot be undone."""
        return [path for path, iterator, place in self._iterators if place_in(iterator) != place]

    def restore(self) -> list[Change]:
        changes = self.changes()
        for change in changes:
            set_contents(change.holder, change.before)
        for generator, state in self.generators:
            generator.set_state(state)
        for script in self._scripts:
            script.restore()
        return changes


def slot_name(holder: Any, path: str, key: Any) -> str:
    return path if type(holder) is types.CellType else f"{path}.{key}".lstrip(".")


def set_slot(holder: Any, key: Any, value: Any) -> None:
    contents = contents_of(holder)
    contents[key] = value
    set_contents(holder, contents)
