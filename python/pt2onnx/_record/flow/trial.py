"""Runs a piece of the model so that it can be undone."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from pt2onnx._capture.outside import names_in
from pt2onnx._capture.snapshot import Change, Snapshot, set_contents
from pt2onnx._record.operands import Unrecorded
from pt2onnx._record.plan import Replan
from pt2onnx._record.program import Statement
from pt2onnx._record.tape import Tape


def snapshot_of(*functions: Any, also: Any = None) -> Snapshot:
    """Of all that the functions can reach: their variables, and the globals that they name."""
    roots = [("", function) for function in (*functions, also)]
    for function in functions:
        names = names_in(function.__code__)[0] & function.__globals__.keys()
        roots += [(name, function.__globals__[name]) for name in sorted(names)]
    with Unrecorded():
        return Snapshot(roots, shallow=[function.__globals__ for function in functions[:1]])


def replan_if_poisoned(tape: Tape, error: BaseException) -> None:
    """A variable whose values could not be merged is left unbound, in the hope that nothing reads it."""
    name = re.search(r"'(\w+)'", str(error)) if isinstance(error, NameError) else None
    if name and name[1] in tape.poisoned:
        tape.poisoned[name[1]]()
        raise Replan from None


@dataclass
class Trial:
    """What a run did, after it was undone."""

    statements: list[Statement] = field(default_factory=list)
    result: Any = None
    error: BaseException | None = None
    changes: dict[int, Change] = field(default_factory=dict)  #: By the id of the holder.
    stored: list[Any] = field(default_factory=list)
    _writes: Any = None
    _random_state: Any = None

    def run(self, tape: Tape, snapshot: Snapshot, action: Callable[[], Any]) -> None:
        outer, mark, stored = tape.block, tape.journal.mark(), tape.stored
        random_state, modes = torch.get_rng_state(), torch.is_grad_enabled()
        tape.block, tape.stored, tape.epoch = self.statements, [*stored], object()
        tape.journal.trials += 1
        try:
            self.result = action()
        except (Exception, SystemExit) as error:
            self.error = error
        finally:
            tape.journal.trials -= 1
            self.stored = tape.stored
            tape.block, tape.stored, tape.epoch = outer, stored, object()
            with Unrecorded():
                self._writes = tape.journal.undo(mark)
                self._random_state = torch.get_rng_state()
                torch.set_rng_state(random_state)
                self._had_gradients = torch.is_grad_enabled()
                torch.set_grad_enabled(modes)
                self.changes = {id(change.holder): change for change in snapshot.restore()}

    def redo(self, tape: Tape) -> None:
        """Its effects on Python and on tensors, but not its statements."""
        tape.stored = self.stored
        with Unrecorded():
            tape.journal.redo(self._writes)
            torch.set_rng_state(self._random_state)
            torch.set_grad_enabled(self._had_gradients)
        for change in self.changes.values():
            set_contents(change.holder, change.after)
