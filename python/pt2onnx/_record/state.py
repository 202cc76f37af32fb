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
    return type(a) is type(b) and type(a) in (bool, int, float)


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
        slots += [Slot(slot_name(holder, path, key), holder, key, a, b) for key, a, b in pairs if a is not b]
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
        expected = runs[1]()
        passable = [slot for slot in slots if slot.key is not None and slot.can_be_passed()]
        moving = [
            s for s in passable if s.name in holds_data or not same_constant(leaves_of(s.after), leaves_of(s.now()))
        ]
    settled = [slot for slot in moving if not slot.starts_as_none]
    for state in (settled, moving, passable):
        with session():
            runs[0]()
            kept = [(slot, slot.now()) for slot in state]
            for change in snapshot.changes():
                set_contents(change.holder, change.before)
            for slot, value in kept:
                set_slot(slot.holder, slot.key, value)
            if agree(runs[1](), expected):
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
        starts_empty = slot.starts_as_none or any(map(_is_placeholder, leaves_of(slot.before)))
        slot.value = slot.after if starts_empty else slot.before
    return state


def _copied(leaf: Any) -> Any:
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else leaf
