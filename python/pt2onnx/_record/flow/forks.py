"""Runs a region once for each way in which its conditions can come out, and joins the runs into `if` statements.

The other side runs on the example's values too, with the condition forced. What it records holds for any values. If
it fails on these, it stays unexplored, behind a guard.
"""

from __future__ import annotations

import contextlib
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pt2onnx._capture.snapshot import UNBOUND, Change, set_contents
from pt2onnx._record.agreement import Comparison
from pt2onnx._record.flow import source, widening
from pt2onnx._record.flow.merging import ANYTHING, ListGrows, Merger, UnlikeError, has_grown
from pt2onnx._record.flow.trial import Trial, replan_if_poisoned, snapshot_of
from pt2onnx._record.operands import Rows
from pt2onnx._record.plan import Replan, Site, Unfollowable
from pt2onnx._record.program import GUARD, RAISE, Call, Compound, Statement, Variable, all_statements
from pt2onnx._record.tape import DATA, Level, Tape

#: How the body of a region was left: by "return", "break" or "continue", or "" at its end; and the value returned.
Jump = tuple[str, Any]
#: The jump of a round of a converted loop that may or may not have been its last. Its value is that of `exit_of`.
MAYBE_BREAK = "maybe break"
EXITS = {"continue": 0, "break": 1, "return": 2}

_ROOT = Site("", 0)
_MOST_PATHS = 64
_MOST_FORCED_STATEMENTS = 100_000


@dataclass
class _Decision:
    condition: Variable
    truth: bool
    level: Level
    stack: tuple[Site, ...]
    start: int  #: How many statements come before it.


@dataclass
class _Path(Trial):
    forced: tuple[bool, ...] = ()
    decisions: list[_Decision] = field(default_factory=list)
    is_unfollowable: bool = False


@dataclass
class _Outcome:
    statements: list[Statement]
    kind: str  #: "done", "raises" or "unexplored".
    changes: dict[int, Change] = field(default_factory=dict)
    jump: Jump = ("", None)
    stored: list[Any] = field(default_factory=list)


def exit_of(jump: Jump) -> tuple[Any, Any]:
    """How a round was left, as a number in EXITS that may be symbolic, and what it returned."""
    kind, value = jump
    return value if kind == MAYBE_BREAK else (EXITS[kind], value if kind == "return" else ANYTHING)


def with_pending_break(tape: Tape, body: Callable[..., Any], *args: Any) -> Any:
    """The jump of a round, or of a region at its end, which a region within it may have left on the tape."""
    try:
        jump = body(*args)
        return jump if tape.pending_break is None else (MAYBE_BREAK, tape.pending_break)
    finally:
        tape.pending_break = None


def _is_the_models_own(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` made it. An operator may have failed on values that this side never gets."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None:
        return False
    path = source.statements_at(Site(last.tb_frame.f_code.co_filename, last.tb_lineno))
    is_ours = last.tb_frame.f_globals.get("__name__", "").startswith("pt2onnx.")
    return bool(path) and source.is_complaint(path[-1]) and (not is_ours or isinstance(error, KeyError))


class _Fork:
    def __init__(self, tape: Tape, body: Any, sites: list[Site], ending: str, *, takes_all: bool = False) -> None:
        """With `takes_all` it explores every condition, and not just those that the plan names."""
        self.takes_all = takes_all
        self._tape, self._body, self._sites, self._ending = tape, body, sites, ending
        self._snapshot = snapshot_of(body)
        self._stack = tape.stack()
        self._forked: set[Site] = set()
        self._path_count = 0
        self._was_forced = tape.is_forced
        self._path = _Path()

    def decide(self, condition: Variable, truth: bool, level: Level, stack: tuple[Site, ...]) -> bool:
        path, tape = self._path, self._tape
        if tape.block is not path.statements:  # It is in a loop within the region.
            tape.block.append(tape.new_guard(condition, truth, "branch", stack))
            return truth
        if len(path.decisions) < len(path.forced):
            truth = path.forced[len(path.decisions)]
        path.decisions.append(_Decision(condition, truth, level, stack, len(path.statements)))
        self._forked.add(stack[0])
        return truth

    def _run(self, forced: tuple[bool, ...]) -> _Path:
        tape = self._tape
        path = self._path = _Path(forced=forced)
        outer = tape.fork, tape.is_forced, tape.limit, tape.scope
        tape.fork, tape.scope = self, (*tape.scope, self._sites[0])
        try:
            with contextlib.ExitStack() as quiet:
                if forced:
                    tape.is_forced = True
                    tape.limit = min(tape.limit, len(tape.program.types) + _MOST_FORCED_STATEMENTS)
                    quiet.enter_context(warnings.catch_warnings(record=True))
                    quiet.enter_context(contextlib.redirect_stdout(io.StringIO()))
                path.run(tape, self._snapshot, lambda: with_pending_break(tape, self._body))
        except (Unfollowable, RecursionError):
            if not forced:
                raise
            path.is_unfollowable = True
        finally:
            tape.fork, tape.is_forced, tape.limit, tape.scope = outer
        if path.error:
            replan_if_poisoned(tape, path.error)
        return path

    def _leaf(self, path: _Path, statements: list[Statement]) -> _Outcome:
        if path.is_unfollowable:
            return _Outcome([], "unexplored")
        if path.error:
            is_certain = path.error is self._tape.certain_failure or _is_the_models_own(path.error)
            raises = is_certain and not source.is_caught(self._stack)
            return _Outcome(statements, "raises" if raises else "unexplored")
        kind, value = path.result or (self._ending, None)
        return _Outcome(statements, "done", path.changes, (kind, value), path.stored)

    def _explore(self, path: _Path, depth: int) -> _Outcome:
        """What follows the first `depth` decisions of the path."""
        start = path.decisions[depth - 1].start if depth else 0
        if depth == len(path.decisions):
            return self._leaf(path, path.statements[start:])
        decision = path.decisions[depth]
        taken = self._explore(path, depth + 1)
        self._path_count += 1
        if self._path_count > _MOST_PATHS:
            widening.abandon(self._tape.plan, self._sites, self._forked)
            raise Replan
        twin = self._run((*(earlier.truth for earlier in path.decisions[:depth]), not decision.truth))
        other = self._explore(twin, depth + 1) if self._repeats(path, twin, depth) else _Outcome([], "unexplored")
        outcome = self._join(decision, taken, other)
        outcome.statements = path.statements[start : decision.start] + outcome.statements
        return outcome

    def _repeats(self, path: _Path, twin: _Path, depth: int) -> bool:
        """Whether the twin did the same up to the decision. If so, what it computed by then is the path's."""
        if len(twin.decisions) <= depth:
            return False
        tape, ours, theirs = self._tape, path.decisions[depth], twin.decisions[depth]
        comparison = Comparison(tape.program, tape.program, tape.resolve)
        if comparison.parting(path.statements[: ours.start], twin.statements[: theirs.start]):
            return False
        tape.aliases |= {theirs: ours for theirs, ours in comparison.twins.items() if theirs != ours}
        return True

    def _join(self, decision: _Decision, taken: _Outcome, other: _Outcome) -> _Outcome:
        tape, truth = self._tape, decision.truth
        order = ("done", "raises", "unexplored")
        if order.index(other.kind) < order.index(taken.kind):
            taken, other, truth = other, taken, not truth

        def branch(first: list[Statement], second: list[Statement]) -> Compound:
            body, otherwise = (first, second) if truth else (second, first)
            return Compound("if", decision.condition, body, tape.position(), otherwise)

        if other.kind == "unexplored":
            taken.statements.insert(0, tape.new_guard(decision.condition, truth, "unexplored", decision.stack))
        elif other.kind == "raises":
            # It is only known to raise where its own guards hold.
            calls = (item for item in all_statements(other.statements) if isinstance(item, Call))
            if any(call.operator == GUARD and tape.guards[call.position].kind != "text" for call in calls):
                failure = Call(RAISE, None, [False, "the model raises"], (), None, tape.position())
                taken.statements.insert(0, branch([], [*other.statements, failure]))
        else:
            merger = Merger(tape, self._snapshot, decision.level, taken.changes | other.changes)
            merged = self._merge(merger, taken, other)
            merged.statements = [branch(taken.statements + merger.first, other.statements + merger.second)]
            return merged
        return taken

    def _widen(self, *, to_loop: bool = False) -> None:
        if self._sites == [_ROOT]:
            raise Unfollowable("the model's first run gives other kinds of results or state than the later ones")
        widening.widen(self._tape.plan, self._sites, self._stack, self._forked, to_loop=to_loop)

    def _merge(self, merger: Merger, taken: _Outcome, other: _Outcome) -> _Outcome:
        merged = _Outcome([], "done", stored=self._tape.stored)
        kinds = {taken.jump[0], other.jump[0]}
        try:
            if len(taken.stored) > len(merged.stored) or len(other.stored) > len(merged.stored):
                if kinds != {"return"}:
                    raise UnlikeError
                self._tape.has_forgotten = True
            merged.jump = self._merge_jumps(merger, taken.jump, other.jump)
            changes = taken.changes | other.changes
            # In the snapshot's order, which is the same whichever side the example takes.
            for key in filter(changes.__contains__, map(id, self._snapshot.holders())):
                change = changes[key]
                sides = [side.changes[key].after if key in side.changes else change.before for side in (taken, other)]
                merged.changes[key] = change._replace(after=self._merge_holder(merger, change, *sides))
        except UnlikeError:
            self._widen(
                to_loop=self._ending == "continue" and ("break" in kinds or ("return" in kinds and self._is_in_while()))
            )
            raise Replan from None
        return merged

    def _merge_jumps(self, merger: Merger, a: Jump, b: Jump) -> Jump:
        if a[0] == b[0]:
            return a[0], merger.merge(a[1], b[1])
        if self._ending != "continue" or not self._is_in_open_loop():
            raise UnlikeError
        return MAYBE_BREAK, merger.merge(exit_of(a), exit_of(b))

    def _is_in_while(self) -> bool:
        loop = widening.loop_around(self._sites[0], self._tape.plan)
        return loop is not None and widening.is_loop_test(loop)

    def _is_in_open_loop(self) -> bool:
        loop = widening.loop_around(self._sites[0], self._tape.plan)
        return loop is not None and self._tape.open_loop == loop

    def _note_counters(self, change: Change, other: Any) -> None:
        """A cache takes its new number from a size. One that is plain may be a count."""
        before = change.before
        for key in before if type(before) is dict else range(min(len(before), len(other))):
            new = other.get(key) if type(other) is dict else other[key]
            if type(new) in (int, float) and type(before[key]) in (int, float) and new != before[key]:
                self._tape.counts[id(change.holder), key] = new

    def _merge_holder(self, merger: Merger, change: Change, a: Any, b: Any) -> Any:
        if type(change.holder) is Rows:  # Each side has changed the program's list itself.
            return a
        self._note_counters(change, b)
        is_appended = len(a) != len(b) and any(has_grown(change.before, side) for side in (a, b))
        if is_appended and type(change.holder) is list and any(s.knows(change.holder) for s in self._tape.trial_rounds):
            raise ListGrows(change.holder)
        try:
            return merger.merge_contents(a, b)
        except UnlikeError:
            if not any(change.holder is cell for cell in self._body.__closure__ or ()):
                raise
        self._tape.poisoned[change.path.rpartition(".")[2]] = self._widen
        return [UNBOUND]

    def run(self) -> Jump:
        tape = self._tape
        path = self._run(())
        if path.error and not self._was_forced:
            path.redo(tape)
            tape.block += path.statements
            raise path.error
        outcome = self._explore(path, 0)
        tape.block += outcome.statements
        if path.error and outcome.kind != "done":
            raise path.error if outcome.kind == "raises" else RuntimeError("this side is not explored")
        path.redo(tape)
        for key, change in (path.changes | outcome.changes).items():
            set_contents(change.holder, change.after if key in outcome.changes else change.before)
        tape.stored = outcome.stored
        return outcome.jump


def region(tape: Tape, body: Callable[[], Any], sites: list[Site], ending: str) -> Jump:
    return _Fork(tape, body, sites, ending).run()


def truth(tape: Tape, test: Callable[[], Any]) -> Any:
    """Whether the test of a `while` holds: 1 or 0, which may be symbolic."""

    def body() -> Jump:
        return "return", 1 if test() else 0

    return _Fork(tape, body, [tape.stack()[0]], "return", takes_all=True).run()[1]


def is_zero(tape: Tape, size: Any) -> bool:
    """Within `whole_run`, which explores both answers."""
    condition = tape.emit("operator::eq", [size.variable, 0], tape.new_variable())
    return bool(tape.fork.decide(condition, size.value == 0, size.level, (_ROOT,)))


def is_set(tape: Tape, flag: Variable, value: bool) -> bool:
    """Within `whole_run`, too."""
    return bool(tape.fork.decide(flag, value, DATA, (_ROOT,)))


def whole_run(tape: Tape, body: Callable[[], Jump]) -> Any:
    return _Fork(tape, body, [_ROOT], "return").run()[1]
