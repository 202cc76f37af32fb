"""What rewritten code calls. Outside a recording, each does what the code did before."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from pt2onnx._record import numbers, plain_python
from pt2onnx._record.flow import forks
from pt2onnx._record.flow.forks import MAYBE_BREAK, Jump, with_pending_break
from pt2onnx._record.flow.keys import keyed
from pt2onnx._record.flow.loops import Rounds, run_loop
from pt2onnx._record.numbers import is_live
from pt2onnx._record.operands import Rows, Unrecorded, stand_in
from pt2onnx._record.plan import Site
from pt2onnx._record.queries import number_in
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


class _Counted:
    """Something to iterate over, whose length may be symbolic."""

    def __init__(self, count: Any, item: Callable[[Any], Any], plain: Callable[[], Any]) -> None:
        self.count, self.item, self._plain = count, item, plain
        self._iterator: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        return self._iterator or iter(self._plain())

    def __next__(self) -> Any:
        self._iterator = iter(self)
        return next(self._iterator)

    def __len__(self) -> int:
        return int(self.count)

    def __getitem__(self, index: Any) -> Any:
        return self._plain()[index]


def _with_a_row(tensor: torch.Tensor) -> Any:
    """The body of a loop is recorded even if the example has no rows for it, so it gets one of zeros."""
    tape = current_tape()
    with Unrecorded():
        if tape is None or tensor.shape[0]:
            return tensor
        traced = tape.traced(tensor)
        padded = tensor.new_zeros(1, *tensor.shape[1:])
        return stand_in(tape, padded, traced.variable, tape.level_of(tensor, traced))


def _counted(items: Any, *, even_if_fixed: bool = False) -> _Counted | None:
    if isinstance(items, torch.Tensor) and items.dim() and (even_if_fixed or is_live(items.shape[0])):
        return _Counted(items.shape[0], _with_a_row(items).__getitem__, lambda: items)
    if type(items) is Rows:
        return _Counted(items.count_now(), items.__getitem__, lambda: items)
    if type(items) is range and even_if_fixed:
        return _Counted(len(items), lambda index: items.start + index * items.step, lambda: items)
    return items if isinstance(items, _Counted) else None


def _range(*args: Any) -> Any:
    args = tuple(number_in(arg, int) if isinstance(arg, torch.Tensor) else arg for arg in args)
    if not any(map(is_live, args)) or not all(isinstance(arg, int) for arg in args):
        return range(*args)
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    count = numbers.extreme("max", stop - start if len(args) < 3 else -((start - stop) // step), 0)
    return _Counted(count, lambda index: start + index * step, lambda: range(*args))


def _enumerate(items: Any, start: Any = 0) -> Any:
    if (rows := _counted(items)) is None:
        return enumerate(items, start)
    return _Counted(rows.count, lambda index: (index + start, rows.item(index)), lambda: enumerate(items, start))


def _zip(*parts: Any, strict: bool = False) -> Any:
    all_rows: list[Any] = [_counted(part, even_if_fixed=True) for part in parts]
    if None in all_rows or not any(is_live(rows.count) for rows in all_rows):
        return zip(*parts, strict=strict)
    count = functools.reduce(functools.partial(numbers.extreme, "min"), (rows.count for rows in all_rows))
    return _Counted(
        count, lambda index: tuple(rows.item(index) for rows in all_rows), lambda: zip(*parts, strict=strict)
    )


def _reversed(items: Any) -> Any:
    if (rows := _counted(items)) is None:
        return reversed(items)
    return _Counted(rows.count, lambda index: rows.item(rows.count - 1 - index), lambda: reversed(list(items)))


def _convert(kind: type) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], torch.Tensor):
            return number_in(args[0], kind)
        if len(args) == 1 and is_live(args[0]):
            return math.trunc(args[0]) if kind is int else numbers.as_float(args[0])
        return kind(*args, **kwargs)

    return convert


def _listed(kind: type) -> Callable[..., Any]:
    def listed(*args: Any) -> Any:
        tape, items = current_tape(), args[0] if args else None
        if tape and isinstance(items, torch.Tensor) and _counted(items) is not None:
            with Unrecorded():
                rows = tape.emit("aten::unbind", [tape.traced(items).variable, 0], tape.new_variable())
                return Rows(tape, rows, list(items.unbind()))
        return items[:] if type(items) is Rows else kind(*args)

    return listed


def _sum(items: Any, start: Any = 0) -> Any:
    return plain_python.reduce(operator.add, items, start) if _counted(items) is not None else sum(items, start)


def _extreme(function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and type(args[0]) is Rows and not kwargs:
            return plain_python.reduce(numbers.STAND_INS[function], args[0][1:], args[0][0])
        return numbers.STAND_INS[function](*args, **kwargs)

    return stand_in


def _product(items: Any, *args: Any, **kwargs: Any) -> Any:
    import numpy

    is_sizes = isinstance(items, tuple | list) and any(map(is_live, items)) and not args and not kwargs
    return math.prod(items) if is_sizes else numpy.prod(items, *args, **kwargs)


_STAND_INS: dict[int, Any] = {
    id(original): stand_in
    for original, stand_in in {
        int: _convert(int),
        float: _convert(float),
        operator.index: lambda item: _convert(int)(item) if is_live(item) else operator.index(item),
        list: _listed(list),
        tuple: _listed(tuple),
        range: _range,
        enumerate: _enumerate,
        zip: _zip,
        reversed: _reversed,
        sum: _sum,
        map: lambda function, *items: map(callee(function), *items),
        **numbers.STAND_INS,
        **{key: _extreme(function) for function in (min, max) for key in (function, numbers.STAND_INS[function])},
    }.items()
}


def callee(function: Any) -> Any:
    if current_tape() is None:
        return function
    if id(function) in _STAND_INS:
        return _STAND_INS[id(function)]
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if type(owner) is torch.Size and name == "numel":
        return lambda: math.prod(owner)
    if isinstance(owner, dict) and name in ("get", "setdefault"):
        return getattr(keyed(owner), name, function)
    if name == "prod" and getattr(function, "__module__", "") == "numpy":
        return _product
    if isinstance(inner := getattr(function, "__func__", function), functools._lru_cache_wrapper):
        return inner.__wrapped__ if inner is function else functools.partial(inner.__wrapped__, owner)
    return function


def _is_converted(site: Site) -> bool:
    tape = current_tape()
    return tape is not None and site in tape.plan.loops


def for_loop(items: Any, body: Callable[[Any], Any], where: Any) -> Jump:
    site, tape = Site(*where), current_tape()
    rows = _counted(items, even_if_fixed=site in tape.plan.breaking) if tape and _is_converted(site) else None
    if tape and rows is not None:
        rounds = Rounds(rows.count, lambda index: with_pending_break(tape, body, rows.item(index)), None, (body,))
        return run_loop(tape, rounds, site)
    for item in items:
        kind, value = body(item) or ("continue", None)
        if kind != "continue":
            return (kind, value) if kind == "return" else ("", None)
    return "", None


def while_loop(test: Callable[[], Any], body: Callable[[], Any], where: Any) -> Jump:
    site, tape = Site(*where), current_tape()
    if tape and _is_converted(site):
        rounds = Rounds(None, lambda _: with_pending_break(tape, body), lambda: forks.truth(tape, test), (body, test))
        return run_loop(tape, rounds, site)
    while test():
        kind, value = body() or ("continue", None)
        if kind != "continue":
            return (kind, value) if kind == "return" else ("", None)
    return "", None


def comprehension(items: Any, over: Callable[[Any], Any], where: Any) -> Any:
    """`over` is the comprehension, as a function of what it iterates over."""
    site, tape = Site(*where), current_tape()
    if not tape or not _is_converted(site) or (rows := _counted(items)) is None:
        return over(items)
    results: list[Any] = []

    def step(index: Any) -> None:
        results.extend(over([rows.item(index)]))

    run_loop(tape, Rounds(rows.count, step, None, (step,)), site)
    return results
