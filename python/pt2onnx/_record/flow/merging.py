"""One Python value that stands for either of two."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import torch

from pt2onnx._capture.snapshot import UNBOUND, Snapshot
from pt2onnx._capture.trees import map_leaves, parts_of
from pt2onnx._record.agreement import as_placeholder
from pt2onnx._record.numbers import is_live
from pt2onnx._record.operands import Operands, Rows, Unrecorded, is_kept_apart, plain, stand_in
from pt2onnx._record.program import Statement
from pt2onnx._record.tape import Level, Tape

_PLAIN = (bool, str, bytes, complex, torch.dtype, torch.device, type(None))


#: A value that nothing will read, such as the result of a round that did not return.
ANYTHING: Any = object()


class UnlikeError(Exception):
    """Python could tell the two apart without asking the tape."""


class ListGrows(BaseException):
    """One side of a branch appends to a list. A loop around it can make that a list of the program."""

    def __init__(self, items: list[Any]) -> None:
        self.items = items


def has_grown(before: Any, after: Any) -> bool:
    return type(before) is type(after) is list and len(after) > len(before) and all(map(are_equal, before, after))


def kind_of(value: Any) -> Any:
    """Equal for values that one variable can hold. None for those that none can."""
    if isinstance(value, torch.Tensor):
        with Unrecorded():
            is_plain = value.layout == torch.strided and not value.is_quantized and not value.is_nested
            return (value.dtype, value.dim(), value.device) if is_plain and not is_kept_apart(value) else None
    if type(value) is Rows:
        return Rows
    return (
        None if type(value) is bool else int if isinstance(value, int) else float if isinstance(value, float) else None
    )


def are_equal(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, *_PLAIN) and bool(a == b))


def variable_for(tape: Tape, value: Any, variable: Any, level: Level) -> Any:
    return Rows(tape, variable, list.copy(value)) if type(value) is Rows else stand_in(tape, value, variable, level)


def placeholder_for(value: Any) -> Any:
    """Constants of the same kinds, to stand where ANYTHING does."""

    def constant(leaf: Any) -> Any:
        if type(leaf) is Rows:
            raise UnlikeError
        if isinstance(leaf, torch.Tensor):
            return as_placeholder(torch.zeros_like(leaf))
        return type(plain(leaf))() if is_live(leaf) else leaf

    with Unrecorded():
        return map_leaves(value, constant)


class Merger:
    """Each value is the first side's, under a variable that both sides assign."""

    def __init__(self, tape: Tape, snapshot: Snapshot, level: Level, changed: Container[int]) -> None:
        """`changed` has the ids of the containers whose contents a side has changed."""
        self._changed = changed
        self.first: list[Statement] = []
        self.second: list[Statement] = []
        self._tape, self._snapshot, self._level = tape, snapshot, level
        self._merged: dict[tuple[int, int], tuple[Any, Any, Any]] = {}

    def merge(self, a: Any, b: Any) -> Any:
        if are_equal(a, b):
            return a
        if a is ANYTHING or b is ANYTHING:
            return self.merge(placeholder_for(b), b) if a is ANYTHING else self.merge(a, placeholder_for(a))
        if (id(a), id(b)) not in self._merged:
            self._merged[id(a), id(b)] = (self._merge(a, b), a, b)
        return self._merged[id(a), id(b)][0]

    def _merge(self, a: Any, b: Any) -> Any:
        kind = kind_of(a)
        # A loop on one side has replaced a list that it appends to.
        is_opened = {type(a), type(b)} == {list, Rows} and id(a if kind is None else b) not in self._changed
        if is_opened or (kind is not None and kind == kind_of(b)):
            taken, variable = Operands(self._tape), self._tape.new_variable()
            self.first.append(self._tape.copy(taken.both(a)[0], variable))
            self.second.append(self._tape.copy(taken.both(b)[0], variable))
            if is_opened:
                return Rows(self._tape, variable, plain(a))
            merged = variable_for(self._tape, a, variable, max(taken.level, self._level))
            if getattr(b, "requires_grad", False) and torch.is_grad_enabled():
                self._tape.merged[id(merged)] = merged
            return merged
        if type(a) is not type(b) or a is UNBOUND or type(a) in _PLAIN:
            raise UnlikeError
        if isinstance(a, slice):
            return slice(*map(self.merge, (a.start, a.stop, a.step), (b.start, b.stop, b.step)))
        # What existed before may be held elsewhere too, so a new object cannot stand for it.
        if not isinstance(a, tuple) and (self._snapshot.knows(a) or self._snapshot.knows(b)):
            raise UnlikeError
        with Unrecorded():
            left, right = parts_of(a), parts_of(b)
        if left is None or right is None or left.keys != right.keys:
            raise UnlikeError
        if not isinstance(a, tuple | list | dict):
            rest = [{k: v for k, v in getattr(item, "__dict__", {}).items() if k not in left.keys} for item in (a, b)]
            if rest[0].keys() != rest[1].keys() or not all(are_equal(v, rest[1][k]) for k, v in rest[0].items()):
                raise UnlikeError
        return left.rebuild(list(map(self.merge, left.values, right.values)))

    def merge_contents(self, a: Any, b: Any) -> Any:
        """Of one container, as `contents_of` gives them."""
        if len(a) != len(b) or (type(a) is dict and a.keys() != b.keys()):
            raise UnlikeError
        return {key: self.merge(a[key], b[key]) for key in a} if type(a) is dict else list(map(self.merge, a, b))
