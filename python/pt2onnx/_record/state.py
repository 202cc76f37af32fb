"""Tells the attributes that are state from those that are caches, or that nothing reads."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx._capture.snapshot import Change, Snapshot, contents_of, set_contents, set_slot, slot_name
from pt2onnx._capture.trees import leaves_of, leaves_with_paths, map_leaves
from pt2onnx._errors import ConversionError, Diagnostic
from pt2onnx._record.agreement import same_constant
from pt2onnx._record.operands import plain

_RUNS_WITH_A_GROWING_LIST = 8


@dataclass
class Slot:
    """An attribute, or another place, that the model assigns to."""

    name: str
    holder: Any
    key: Any
    before: Any
    after: Any
    #: What it holds while the model is recorded. That is what a first run leaves there, if it starts as nothing.
    value: Any = None
    was_absent: bool = False

    @property
    def is_filled(self) -> bool:
        return not self.starts_as_none and not any(map(_is_placeholder, leaves_of(self.before)))

    def unset(self) -> None:
        """Makes it as it was before the first run."""
        set_slot(self.holder, self.key, None)
        if self.was_absent:
            set_contents(self.holder, {key: item for key, item in contents_of(self.holder).items() if key != self.key})

    @property
    def starts_as_none(self) -> bool:
        return self.before is None

    def now(self) -> Any:
        contents = contents_of(self.holder)
        return contents.get(self.key) if type(contents) is dict else contents[self.key]

    def leaves(self, value: Any) -> list[tuple[str, Any]]:
        return [(".".join([self.name, *map(str, path)]), leaf) for path, leaf in leaves_with_paths(value)]

    def can_be_passed(self) -> bool:
        new = self.leaves(self.after)
        if self.starts_as_none:
            return bool(new) and all(isinstance(leaf, torch.Tensor) and leaf.dim() for _, leaf in new)
        old = self.leaves(self.before)
        return [name for name, _ in old] == [name for name, _ in new] and all(
            _is_alike(a, b) for (_, a), (_, b) in zip(old, new, strict=True)
        )


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.numel() == 0


def _is_alike(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return (a.dtype, a.dim()) == (b.dtype, b.dim()) or (_is_placeholder(a) and b.dim() > 0)
    return type(a) is type(plain(b)) and type(a) in (bool, int, float)


def slots_in(changes: list[Change]) -> list[Slot]:
    """A list that changes its length counts as one slot, whose key is None."""
    slots = []
    for holder, before, after, path in changes:
        if type(before) is dict:
            pairs = [(key, before.get(key), after.get(key)) for key in before | after]
        elif len(before) == len(after) and not isinstance(holder, set):
            pairs = list(zip(range(len(before)), before, after, strict=True))
        else:
            slots.append(Slot(path, holder, None, before, after))
            continue
        for key, a, b in (pair for pair in pairs if pair[1] is not pair[2]):
            was_absent = type(before) is dict and key not in before
            slots.append(Slot(slot_name(holder, path, key), holder, key, a, b, was_absent=was_absent))
    return slots


def sizes_of(slots: list[Slot]) -> dict[str, list[int]]:
    """As the compiler plans state. It finds the axes that change by itself, but not those that start empty."""
    sizes = {}
    for slot in slots:
        firsts = dict(slot.leaves(slot.before))
        for name, leaf in slot.leaves(slot.value):
            sizes[name] = list(getattr(leaf, "shape", ()))
            first = firsts.get(name)
            if first is None or _is_placeholder(first):
                shape = first.shape if first is not None and first.dim() == leaf.dim() else (0,)
                for axis in [axis for axis, size in enumerate(shape) if not size]:
                    sizes[name][axis] = -1
    return sizes


@contextlib.contextmanager
def installed(slots: list[Slot], change: Callable[[str, Any], Any] = lambda _, leaf: leaf) -> Iterator[None]:
    """The caller's snapshot takes the values out again."""
    for slot in slots:
        names = iter(name for name, _ in slot.leaves(slot.value))
        set_slot(slot.holder, slot.key, map_leaves(slot.value, lambda leaf, names=names: change(next(names), leaf)))  # type: ignore[misc]
    yield


def find_state(
    snapshot: Snapshot,
    session: Callable[[], Any],
    runs: tuple[Callable[[], Any], Callable[[], Any]],
    agree: Callable[[Any, Any], bool],
    holds_data: set[str],
) -> list[Slot]:
    """Runs the model twice in a row. The file's second run has to give the same, from the state alone.

    `session` is a context that leaves the model as it was. `holds_data` has the names that are state in any case.
    """
    with session():
        runs[0]()
        slots = slots_in(snapshot.changes())
        for slot in slots:
            slot.after = map_leaves(slot.after, _copied) if slot.key is not None else slot.after
        lengths = [len(slot.holder) for slot in slots if slot.key is None]
        expected = [runs[1]()]
        passable = [slot for slot in slots if slot.key is not None and slot.can_be_passed()]
        moving = [
            s for s in passable if s.name in holds_data or not same_constant(leaves_of(s.after), leaves_of(s.now()))
        ]
        if lengths != [len(slot.holder) for slot in slots if slot.key is None]:  # It may only matter once it is longer.
            expected += [runs[1]() for _ in range(_RUNS_WITH_A_GROWING_LIST)]

    def run_from(state: list[Slot]) -> Any:
        kept = [(slot, slot.now()) for slot in state]
        for change in snapshot.changes():
            set_contents(change.holder, change.before)
        for slot, value in kept:
            set_slot(slot.holder, slot.key, value)
        return runs[1]()

    settled = [slot for slot in moving if not slot.starts_as_none]
    for state in (settled, moving, passable):
        with session(), contextlib.suppress(Exception):  # The model may fail on a part of its state.
            runs[0]()
            if all(agree(run_from(state), results) for results in expected):
                break
    else:
        names = ", ".join(f"`{slot.name}`" for slot in slots if not any(slot is other for other in passable))
        advice = (
            "keep state in tensors or numbers whose dtypes and ranks never change\n"
            "state_as_io=False writes a file in which every run is the model's first"
        )
        message = f"the model's next result depends on {names or 'what it keeps'}, which cannot be passed in and out"
        raise ConversionError([Diagnostic("error", "unpassable-state", message, advice)])
    for slot in state:
        slot.value = slot.before if slot.is_filled else slot.after
    return state


def refuse_iterators(snapshot: Snapshot) -> None:
    if paths := snapshot.advanced_iterators():
        message = f"the model advances the iterator `{paths[0]}`, whose place cannot be passed in and out"
        raise ConversionError([Diagnostic("error", "unpassable-state", message, "count the calls in a number instead")])


def _copied(leaf: Any) -> Any:
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf
