"""In the history, a write is a call that makes its tensor anew from a copy of what that held."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from torch import Tensor

from pt2onnx._record.binding import Overload
from pt2onnx._record.tape import Tape

#: Stands for an overload that makes a tensor of `self`, with `source` in the place of the view that `steps` lead to.
_THROUGH_VIEW = SimpleNamespace(short_name="through_view")


def _steps_to(tape: Tape, view: Tensor, base: Tensor) -> Callable[[Tensor], Any] | None:
    """Takes the same view of another tensor."""
    if view is base:
        return lambda tensor: tensor
    for overload, given, result in reversed(tape.history):
        if result is view and overload is not _THROUGH_VIEW and not overload.written and "self" in given:
            inner = _steps_to(tape, given["self"], base)
            return inner and (lambda tensor: overload.function(**{**given, "self": inner(tensor)}))  # noqa: B023
    return None


def note(tape: Tape, overload: Overload, given: dict[str, Any], clone: Callable[[Tensor], Tensor]) -> None:
    """Before the write."""
    target, history = given.get("self"), tape.history
    if not isinstance(target, Tensor) or not any(getattr(value, "requires_grad", False) for value in given.values()):
        return
    base = target if target._base is None else target._base
    steps = _steps_to(tape, target, base)
    olds = {id(tensor): clone(tensor) for tensor in (target, base)}
    del history[-2:]
    tape.merged |= {id(old): old for key, old in olds.items() if key in tape.merged}

    def swapped(value: Any) -> Any:
        return [*map(swapped, value)] if type(value) in (list, tuple) else olds.get(id(value), value)

    history[:] = [(o, {name: swapped(value) for name, value in g.items()}, swapped(result)) for o, g, result in history]
    history.append((overload, {name: swapped(value) for name, value in given.items()}, target))
    if base is not target:
        history.append((_THROUGH_VIEW, {"self": swapped(base), "source": target, "steps": steps}, base))
