"""Records a Python loop as one loop of the program.

A trial round shows what the body changes. Those variables get stand-ins, and then every round of the example is
recorded. Each has to come out as the first did, so nothing that Python counts on its own goes unnoticed.
"""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from pt2onnx._capture.snapshot import UNBOUND, Change, Snapshot, contents_of, set_slot
from pt2onnx._capture.trees import parts_of
from pt2onnx._record import planning
from pt2onnx._record.agreement import Comparison
from pt2onnx._record.flow.forks import EXITS, Jump, exit_of
from pt2onnx._record.flow.merging import (
    ANYTHING,
    ListGrows,
    UnlikeError,
    are_equal,
    has_grown,
    kind_of,
    placeholder_for,
    variable_for,
)
from pt2onnx._record.flow.trial import Trial, replan_if_poisoned, snapshot_of
from pt2onnx._record.numbers import extreme, is_live, new_number
from pt2onnx._record.operands import Operands, Rows, Unrecorded, plain
from pt2onnx._record.plan import Replan, Site, Unfollowable
from pt2onnx._record.program import Compound, Statement, Variable
from pt2onnx._record.tape import DATA, Tape

_MOST_TRIALS = 8
_MOST_PEELED = 2


@dataclass
class Rounds:
    """What a loop goes over."""

    count: Any  #: A number, which may be symbolic; None if only the test ends it.
    step: Callable[[Any], Any]  #: Runs the round with this index, and gives how it was left.
    test: Callable[[], Any] | None = None  #: 1 or 0, which may be symbolic.
    functions: tuple[Any, ...] = ()  #: The model's code in it.
    only_returns: bool = False  #: Whether nothing but a `return` ends it.


def _goes_on(rounds: Rounds, index: Any, broke: Any) -> Any:
    """1 or 0. After a `break` Python skips the test, which is harmless to run unless it fails."""
    goes_on = 1 - broke
    if rounds.count is not None:
        goes_on = goes_on * extreme("min", 1, extreme("max", 0, rounds.count - index))
    return goes_on if rounds.test is None else goes_on * rounds.test()


class _Carried:
    """A value that one round leaves for the next. Containers are carried part by part."""

    def __init__(self, tape: Tape, first: Any, second: Any) -> None:
        self.kind = kind_of(first)
        self.parts: list[_Carried] | None = None
        self.variable: Variable | None = None
        self.fixed = first
        self._keys: Any = None
        if self.kind is not None and self.kind == kind_of(second):
            self.variable = tape.new_variable()
        elif not are_equal(first, second):
            left, right = self._parts(first), self._parts(second)
            self.parts = [_Carried(tape, a, b) for a, b in zip(left, right, strict=True)]

    def _parts(self, value: Any) -> list[Any]:
        with Unrecorded():
            parts = parts_of(value) if type(value) is type(self.fixed) and type(value) is not Rows else None
        if parts is None or self._keys not in (None, parts.keys):
            raise UnlikeError
        self._keys = parts.keys
        return list(parts.values)

    def assignments(self, value: Any) -> list[tuple[Variable, Any]]:
        if self.parts is not None:
            values = self._parts(value)
            return [pair for part, item in zip(self.parts, values, strict=True) for pair in part.assignments(item)]
        if not (kind_of(value) == self.kind if self.variable else are_equal(value, self.fixed)):
            raise UnlikeError
        return [(self.variable, value)] if self.variable else []

    def stand_in(self, tape: Tape, value: Any) -> Any:
        if self.parts is not None:
            values = [part.stand_in(tape, item) for part, item in zip(self.parts, self._parts(value), strict=True)]
            return parts_of(value).rebuild(values)  # type: ignore[union-attr]
        return variable_for(tape, value, self.variable, DATA) if self.variable else value


class _Loop:
    def __init__(self, tape: Tape, rounds: Rounds, site: Site) -> None:
        self._tape, self._rounds, self._site = tape, rounds, site
        self._cells = [cell for function in rounds.functions for cell in function.__closure__ or ()]
        self._carried: dict[tuple[int, Any], tuple[Any, _Carried]] = {}
        self._local: dict[int, tuple[Any, str]] = {}  #: Cells that hold nothing from one round to the next.
        self._index, self._goes_on = tape.new_variable(), tape.new_variable()
        self._breaks = False
        self._returned = [
            0,
            ANYTHING,
        ]  #: Whether a round has returned, and what. It is carried as the model's lists are.

    def _snapshot(self) -> Snapshot:
        return snapshot_of(*self._rounds.functions, also=self._returned)

    def _retry(self, *, peels: bool = True) -> NoReturn:
        """With one more round before the loop, which gives its variables their kinds; or else not as a loop."""
        self._plan_retry(peels)
        raise Replan

    def _plan_retry(self, peels: bool = True) -> None:
        plan = self._tape.plan
        if peels and plan.loops.get(self._site, _MOST_PEELED) < _MOST_PEELED:
            plan.loops[self._site] += 1
        else:
            plan.loops.pop(self._site, None)
            plan.unrolled.add(self._site)

    def _is_seeded(self, path: str) -> bool:
        return (self._site, path.rpartition(".")[2]) in self._tape.plan.seeded

    def _plan_for_missed(self, name: str) -> None:
        """A variable that was taken for a round's own is read elsewhere. A round before the loop could not break."""
        if self._breaks and not self._is_seeded(name):
            self._tape.plan.seeded.add((self._site, name))
        else:
            self._plan_retry()

    def _assign(self, pairs: list[tuple[Variable, Any]]) -> None:
        """All at once, since one may be given another's old value."""
        tape = self._tape
        held = [(target, tape.new_variable(), Operands(tape).both(value)[0]) for target, value in pairs]
        tape.block += [tape.copy(operand, temporary) for _, temporary, operand in held]
        tape.block += [tape.copy(temporary, target) for target, temporary, _ in held]

    def _pass_on(self) -> None:
        slots = [(carried, contents_of(holder)[key]) for (_, key), (holder, carried) in self._carried.items()]
        self._assign([pair for carried, value in slots for pair in carried.assignments(value)])

    def _take_over(self) -> None:
        for (_, key), (holder, carried) in self._carried.items():
            set_slot(holder, key, carried.stand_in(self._tape, contents_of(holder)[key]))
        for cell, name in self._local.values():
            set_slot(cell, 0, UNBOUND)
            self._tape.poisoned[name] = functools.partial(self._plan_for_missed, name)
        self._tape.epoch = object()

    def _round(self, position: int) -> Any:
        tape = self._tape
        self._take_over()
        index = new_number(tape, position, DATA, self._index)
        way, result = exit_of(self._rounds.step(index) or ("continue", None))
        broke = way
        if result is not ANYTHING:
            broke, self._returned[:] = extreme("min", way, 1), (way // EXITS["return"], result)
        self._breaks |= is_live(broke) or broke == 1
        goes_on: Any = 1
        if self._breaks or self._rounds.test:
            goes_on = _goes_on(self._rounds, index + 1, broke)
            self._assign([(self._goes_on, goes_on), (self._index, index + 1)])
        self._pass_on()
        return plain(goes_on)

    def _learn(self, snapshot: Snapshot, changes: list[Change]) -> bool:
        """Adds what a round has changed to the carried variables. Returns whether there was more."""
        count = len(self._carried) + len(self._local)
        for holder, before, after, path in changes:
            if type(holder) is Rows:
                continue
            if type(holder) is list and has_grown(before, after):
                self._open_list(snapshot, holder)
                count = -1
                continue
            if len(before) != len(after) or (type(before) is dict and before.keys() != after.keys()):
                raise UnlikeError
            for key in before if type(before) is dict else range(len(before)):
                if (
                    (id(holder), key) in self._carried
                    or id(holder) in self._local
                    or are_equal(before[key], after[key])
                ):
                    continue
                if before[key] is ANYTHING or (before[key] is UNBOUND and self._is_seeded(path)):
                    set_slot(holder, key, placeholder_for(after[key]))
                    count = -1
                    continue
                if has_grown(before[key], after[key]) or (type(before[key]), type(after[key])) == (list, Rows):
                    self._open_list(snapshot, before[key])
                    count = -1
                    continue
                if type(before[key]) is type(after[key]) is tuple and has_grown([*before[key]], [*after[key]]):
                    set_slot(holder, key, self._rows_for([*before[key]]))
                    count = -1
                    continue
                try:
                    self._carried[id(holder), key] = (holder, _Carried(self._tape, before[key], after[key]))
                except UnlikeError:
                    if type(holder) is not types.CellType or not any(holder is cell for cell in self._cells):
                        raise
                    self._local[id(holder)] = (holder, path.rpartition(".")[2])
        return count != len(self._carried) + len(self._local)

    def _rows_for(self, items: list[Any]) -> Rows:
        tape = self._tape
        variable = tape.new_variable()
        tape.block.append(tape.copy(Operands(tape).both(items)[0], variable))
        return Rows(tape, variable, plain(items))

    def _open_list(self, snapshot: Snapshot, items: list[Any]) -> None:
        """Puts a list of the program in the place of one that the loop appends to."""
        rows = self._rows_for(items)
        for _, holder, key in list(snapshot.slots()):
            if contents_of(holder)[key] is items:
                set_slot(holder, key, rows)

    def _find_carried(self, first: int) -> None:
        tape = self._tape
        for _ in range(_MOST_TRIALS):
            snapshot, trial = self._snapshot(), Trial()
            tape.trial_rounds.append(snapshot)
            try:
                trial.run(tape, snapshot, lambda: self._round(first))
            except ListGrows as grown:
                if not snapshot.knows(grown.items):
                    raise
                self._open_list(snapshot, grown.items)
                continue
            finally:
                tape.trial_rounds.pop()
            if trial.error:
                replan_if_poisoned(tape, trial.error)
                if tape.plan.has_other_inputs:
                    raise trial.error
                raise UnlikeError
            if len(trial.stored) > len(tape.stored):
                raise UnlikeError
            if not self._learn(snapshot, list(trial.changes.values())):
                return
        raise UnlikeError

    def _require_alike(self, first: list[Statement], second: list[Statement]) -> None:
        tape = self._tape
        if parting := Comparison(tape.program, tape.program, tape.resolve).parting(first, second):
            guard = tape.guards.get(parting.first.position) if parting.is_at_guard and parting.first else None
            raise Replan if guard and planning.follow(tape.plan, [guard]) else UnlikeError

    def _record(self, first: int, has_round: bool) -> list[Statement]:
        tape = self._tape
        if not has_round:  # The body is recorded all the same, as a side that the example does not take.
            trial = Trial()
            trial.run(tape, self._snapshot(), lambda: self._round(first))
            return trial.statements
        outer, body = tape.block, None
        snapshot = self._snapshot()
        try:
            position, count = first, plain(self._rounds.count)
            while has_round:
                tape.block = []
                has_round = self._round(position) and (count is None or position + 1 < count)
                if body is not None:
                    self._require_alike(body, tape.block)
                body, position = tape.block if body is None else body, position + 1
        finally:
            tape.block = outer
        with Unrecorded():
            if self._learn(snapshot, snapshot.changes()):
                raise UnlikeError
        return body or []

    def run(self, first: int) -> Jump:
        tape, rounds = self._tape, self._rounds
        goes_on = _goes_on(rounds, first, 0)
        outer = tape.loop_depth, tape.open_loop, tape.scope, tape.is_forced
        tape.loop_depth, tape.open_loop, tape.scope = tape.loop_depth + 1, self._site, (*tape.scope, self._site)
        tape.is_forced |= not plain(goes_on)
        try:
            self._find_carried(first)
            if self._breaks or rounds.test:
                self._assign([(self._goes_on, goes_on), (self._index, first)])
            self._pass_on()
            body = self._record(first, bool(plain(goes_on)))
        except UnlikeError:
            self._retry()
        except Unfollowable:
            self._retry(peels=False)
        finally:
            tape.loop_depth, tape.open_loop, tape.scope, tape.is_forced = outer
        self._take_over()
        if self._breaks or rounds.test:
            tape.block.append(Compound("while", self._goes_on, body, tape.position()))
            return ("return", self._returned[1]) if rounds.only_returns or self._returned[0] else ("", None)
        counter = tape.new_variable()
        tape.emit("operator::add", [counter, first], self._index)
        body.insert(0, tape.block.pop())
        count = Operands(tape).of(extreme("max", rounds.count - first, 0))
        tape.block.append(Compound("for", count, body, tape.position(), index=counter))
        return "", None


def run_loop(tape: Tape, rounds: Rounds, site: Site) -> Jump:
    peeled = tape.plan.loops[site]
    for position in range(peeled):
        has_round = _goes_on(rounds, position, 0)
        has_round = has_round.pinned("final") if is_live(has_round) else has_round
        kind, value = (rounds.step(position) or ("continue", None)) if has_round else ("break", None)
        if kind != "continue":
            return (kind, value) if kind == "return" else ("", None)
    return _Loop(tape, rounds, site).run(peeled)
