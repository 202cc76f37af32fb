"""What rewritten code calls. Outside a recording, each does what the code did before."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pt2onnx._record.flow import forks
from pt2onnx._record.flow.forks import MAYBE_BREAK, Jump, with_pending_break
from pt2onnx._record.flow.keys import keyed
from pt2onnx._record.flow.loops import Rounds, run_loop
from pt2onnx._record.flow.stand_ins import callee, counted
from pt2onnx._record.plan import Site
from pt2onnx._record.tape import current_tape

__all__ = ["callee", "comprehension", "flag", "for_loop", "keyed", "region", "while_loop"]


def region(body: Callable[[], Any], sites: tuple[Any, ...], ending: str) -> Jump:
    tape = current_tape()
    if tape is None:
        return body() or ("", None)
    jump = forks.region(tape, body, [Site(*site) for site in sites], ending)
    if jump[0] == MAYBE_BREAK:  # The region reaches to the end of the round, so nothing runs before the loop sees this.
        tape.pending_break = jump[1]
        return "continue", None
    return jump


def flag(value: Any) -> Any:
    """Python's two bools cannot be symbolic, but a number can."""
    return int(value) if type(value) is bool else value


def _is_converted(site: Site) -> bool:
    tape = current_tape()
    return tape is not None and site in tape.plan.loops


def for_loop(items: Any, body: Callable[[Any], Any], where: Any) -> Jump:
    site, tape = Site(*where), current_tape()
    rows = counted(items, even_if_fixed=site in tape.plan.breaking) if tape and _is_converted(site) else None
    if tape and rows is not None:
        rounds = Rounds(rows.count, lambda index: with_pending_break(tape, body, rows.item(index)), None, (body,))
        return run_loop(tape, rounds, site)
    for item in items:
        kind, value = body(item) or ("continue", None)
        if kind != "continue":
            return (kind, value) if kind == "return" else ("", None)
    return "", None


def while_loop(test: Callable[[], Any], body: Callable[[], Any], where: Any, only_returns: bool) -> Jump:
    """`only_returns` says that nothing but a `return` can end it."""
    site, tape = Site(*where), current_tape()
    if tape and _is_converted(site):
        rounds = Rounds(None, lambda _: with_pending_break(tape, body), lambda: forks.truth(tape, test), (body, test))
        rounds.only_returns = only_returns
        return run_loop(tape, rounds, site)
    while test():
        kind, value = body() or ("continue", None)
        if kind != "continue":
            return (kind, value) if kind == "return" else ("", None)
    return "", None


def comprehension(items: Any, over: Callable[[Any], Any], where: Any) -> Any:
    """`over` is the comprehension, as a function of what it iterates over."""
    site, tape = Site(*where), current_tape()
    if not tape or not _is_converted(site) or (rows := counted(items)) is None:
        return over(items)
    results: list[Any] = []

    def step(index: Any) -> None:
        def add() -> None:
            results.extend(over([rows.item(index)]))

        forks.region(tape, add, [site], "") if tape.plan.forked else add()

    run_loop(tape, Rounds(rows.count, step, None, (step,)), site)
    return results
