"""Looks symbolic keys up by comparing them, where Python would hash them or ask for a plain index."""

from __future__ import annotations

from typing import Any

import torch

from pt2onnx._record.counted import Counted
from pt2onnx._record.numbers import is_live
from pt2onnx._record.operands import Rows, plain
from pt2onnx._record.plan import Unfollowable
from pt2onnx._record.queries import number_in
from pt2onnx._record.tape import Tape, current_tape

_MISSING = object()


def _is_symbolic(key: Any) -> bool:
    return is_live(key) or (isinstance(key, tuple) and any(map(_is_symbolic, key)))


class _Dict:
    """Entries with symbolic keys are kept on the tape, and never reach the model's own dict."""

    def __init__(self, tape: Tape, table: dict[Any, Any]) -> None:
        self._tape, self._table = tape, table

    def get(self, key: Any, default: Any = None) -> Any:
        stored = [(other, value) for table, other, value in reversed(self._tape.stored) if table is self._table]
        for other, value in stored + (list(self._table.items()) if _is_symbolic(key) else []):
            if other == key:
                return value
        return default if _is_symbolic(key) else self._table.get(key, default)

    def __contains__(self, key: Any) -> bool:
        return self.get(key, _MISSING) is not _MISSING

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key, _MISSING)) is not _MISSING:
            return value
        if not _is_symbolic(key) or hasattr(self._table, "__missing__"):
            return self._table[key]
        if self._tape.has_forgotten:
            raise Unfollowable("an entry of a dict is read that only some paths have stored")
        raise KeyError("a size or a value")

    def __setitem__(self, key: Any, value: Any) -> None:
        if _is_symbolic(key):
            self._tape.stored.append((self._table, key, value))
        else:
            self._table[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._table[key]

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if (value := self.get(key, _MISSING)) is _MISSING:
            self[key] = value = default
        return value


class _Sequence:
    def __init__(self, items: Any) -> None:
        self._items = items

    def _position(self, index: Any) -> Any:
        if isinstance(index, torch.Tensor) and not index.is_floating_point():
            index = number_in(index, int)
        if not is_live(index) or not self._items:
            return index
        index = index % len(self._items)  # Beyond the ends Python raises, so any item will do.
        return next((position for position in range(len(self._items) - 1) if index == position), -1)

    def __getitem__(self, index: Any) -> Any:
        return self._items[self._position(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._items[self._position(index)] = value

    def __delitem__(self, index: Any) -> None:
        del self._items[index]

    def __contains__(self, item: Any) -> bool:
        return item in self._items


class _Tensor:
    """PyTorch would ask a list in the index for its length."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor

    def _index(self, index: Any) -> Any:
        if type(index) is tuple:
            return tuple(map(self._index, index))
        is_mask = type(index) is Rows and any(getattr(item, "dtype", None) == torch.bool for item in plain(index))
        return torch.tensor(index, dtype=None if is_mask else torch.int64) if type(index) in (Rows, Counted) else index

    def __getitem__(self, index: Any) -> Any:
        return self._tensor[self._index(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._tensor[self._index(index)] = value

    def __contains__(self, item: Any) -> bool:
        return item in self._tensor


def keyed(container: Any) -> Any:
    tape = current_tape()
    if tape is None:
        return container
    if isinstance(container, torch.Tensor):
        return _Tensor(container)
    if isinstance(container, dict) and type(container).__getitem__ is dict.__getitem__:
        return _Dict(tape, container)
    if type(container) in (set, frozenset):
        return _Sequence(sorted(container, key=repr))
    is_modules = isinstance(container, torch.nn.ModuleList | torch.nn.Sequential | torch.nn.ParameterList)
    return _Sequence(container) if is_modules or type(container) in (list, tuple, torch.Size) else container
