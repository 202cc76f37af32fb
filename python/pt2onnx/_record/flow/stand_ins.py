"""What takes the place of Python's own functions on a line where a size or a value would have to be a plain number."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from pt2onnx._record import numbers, plain_python
from pt2onnx._record.counted import Counted
from pt2onnx._record.flow.keys import keyed
from pt2onnx._record.numbers import is_live
from pt2onnx._record.operands import Rows, Unrecorded, rows_of, stand_in
from pt2onnx._record.queries import number_in
from pt2onnx._record.tape import current_tape

_ENDLESS = 2**62


def _with_a_row(tensor: torch.Tensor) -> Any:
    """The body of a loop is recorded even if the example has no rows for it, so it gets one of zeros."""
    tape = current_tape()
    with Unrecorded():
        if tape is None or tensor.shape[0]:
            return tensor
        traced = tape.traced(tensor)
        padded = tensor.new_zeros(1, *tensor.shape[1:])
        return stand_in(tape, padded, traced.variable, tape.level_of(tensor, traced))


def counted(items: Any, *, even_if_fixed: bool = False) -> Counted | None:
    if isinstance(items, torch.Tensor) and items.dim() and (even_if_fixed or is_live(items.shape[0])):
        return Counted(items.shape[0], _with_a_row(items).__getitem__, lambda: items)
    if type(items) is Rows:
        return Counted(items.count_now(), items.__getitem__, lambda: items)
    if type(items) is range and even_if_fixed:
        return Counted(len(items), lambda index: items.start + index * items.step, lambda: items)
    return items if isinstance(items, Counted) and items.is_untouched else None


def _all_counted(parts: tuple[Any, ...]) -> list[Any] | None:
    """None unless one of them has a symbolic length."""
    found: list[Any] = [counted(part, even_if_fixed=True) for part in parts]
    return found if None not in found and any(is_live(rows.count) for rows in found) else None


def _range(*args: Any) -> Any:
    args = tuple(number_in(arg, int) if isinstance(arg, torch.Tensor) else arg for arg in args)
    if not any(map(is_live, args)) or not all(isinstance(arg, int) for arg in args):
        return range(*args)
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    count = numbers.extreme("max", stop - start if len(args) < 3 else -((start - stop) // step), 0)

    def item(index: Any) -> Any:
        return start + index * step

    return Counted(count, item, lambda: range(*args), lambda: item(torch.arange(count)))


def _count(start: Any = 0, step: Any = 1) -> Any:
    return Counted(_ENDLESS, lambda index: start + index * step, lambda: itertools.count(start, step))


def _arange(*args: Any, **kwargs: Any) -> Any:
    """NumPy's. What it gives can be an index, or become a tensor."""
    import numpy

    tape, rows = current_tape(), _range(*args) if not kwargs and all(isinstance(arg, int) for arg in args) else None
    if tape is None or not isinstance(rows, Counted):
        return numpy.arange(*args, **kwargs)
    if tape.has_open_result():
        return rows
    rows.count.pinned("count")
    return numpy.array([rows.item(index) for index in range(rows.count.value)], dtype=numpy.int64)


def _old_constructor(kind: Any, *args: Any, **kwargs: Any) -> Any:
    """Such as `torch.LongTensor`, which takes sizes or data."""
    dtype = torch.get_default_dtype() if kind is torch.Tensor else kind.dtype
    if kwargs or not args or isinstance(args[0], torch.Tensor) or getattr(kind, "is_cuda", False) is True:
        return kind(*args, **kwargs)
    return (
        torch.zeros(*args, dtype=dtype) if isinstance(args[0], int | torch.Size) else torch.tensor(args[0], dtype=dtype)
    )


def _enumerate(items: Any, start: Any = 0) -> Any:
    if (rows := counted(items)) is None:
        return enumerate(items, start)
    return Counted(rows.count, lambda index: (index + start, rows.item(index)), lambda: enumerate(items, start))


def _zip(*parts: Any, strict: bool = False) -> Any:
    if (all_rows := _all_counted(parts)) is None:
        return zip(*parts, strict=strict)
    count = functools.reduce(functools.partial(numbers.extreme, "min"), (rows.count for rows in all_rows))
    whole = functools.partial(zip, *parts, strict=strict)
    return Counted(count, lambda index: tuple(rows.item(index) for rows in all_rows), whole)


def _map(function: Any, *parts: Any) -> Any:
    function, rows = callee(function), _zip(*parts) if _all_counted(parts) else None
    if rows is None:
        return map(function, *parts)
    return Counted(rows.count, lambda index: function(*rows.item(index)), lambda: map(function, *parts))


def _combinations(*parts: Any, repeat: int = 1) -> Any:
    if (all_rows := _all_counted(parts * repeat)) is None:
        return itertools.product(*parts, repeat=repeat)

    def item(index: Any) -> Any:
        items = []
        for rows in reversed(all_rows):
            index, position = divmod(index, numbers.extreme("max", rows.count, 1))
            items.append(rows.item(position))
        return tuple(items[::-1])

    return Counted(math.prod(rows.count for rows in all_rows), item, lambda: itertools.product(*parts, repeat=repeat))


def _reversed(items: Any) -> Any:
    if (rows := counted(items)) is None:
        return reversed(items)
    whole = rows.whole
    backwards = (lambda: whole().flip(0)) if whole else None
    return Counted(rows.count, lambda index: rows.item(rows.count - 1 - index), lambda: reversed([*items]), backwards)


def _convert(kind: type) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], torch.Tensor):
            return number_in(args[0], kind)
        if len(args) == 1 and is_live(args[0]):
            return math.trunc(args[0]) if kind is int else numbers.as_float(args[0])
        return kind(*args, **kwargs)

    return convert


def _listed(kind: type) -> Callable[..., Any]:
    def listed(items: Any = ()) -> Any:
        if type(items) is Rows:
            return items[:]
        tape, rows = current_tape(), counted(items)
        if tape is None or rows is None:
            return kind(items)
        if isinstance(items, torch.Tensor):
            pieces: Any = items.unbind()
            return pieces if type(pieces) is Rows else kind(pieces)
        if not tape.has_open_result():  # Most lengths turn out to be fixed, and then the items may be anything.
            return kind(map(rows.item, range(rows.count.pinned("count") if is_live(rows.count) else rows.count)))
        return rows_of(tape, rows.whole()) if rows.whole else plain_python.listed(rows)

    return listed


_NO_START: Any = object()


def _reduce(function: Any, items: Any, start: Any = _NO_START) -> Any:
    if (rows := counted(items)) is None:
        return functools.reduce(function, items, *[start][start is _NO_START :])
    if start is _NO_START:
        rest = Counted(rows.count - 1, lambda index: rows.item(index + 1), lambda: [*items][1:])
        return plain_python.reduce(function, rest, rows.item(0))
    return plain_python.reduce(function, rows, start)


def _accumulate(items: Any, func: Any = None, *, initial: Any = None) -> Any:
    if counted(items) is None:
        return itertools.accumulate(items, func, initial=initial)
    function = func or operator.add
    return (
        plain_python.accumulate(function, items[1:], items[0])
        if initial is None
        else (plain_python.accumulate(function, items, initial))
    )


def _sum(items: Any, start: Any = 0) -> Any:
    return plain_python.reduce(operator.add, items, start) if counted(items) is not None else sum(items, start)


def _quantifier(function: Callable[[Any], bool]) -> Callable[[Any], bool]:
    def quantify(items: Any) -> bool:
        if counted(items) is None:
            return function(items)
        join = torch.logical_or if function is any else torch.logical_and
        start = torch.tensor(function is all)
        return bool(plain_python.reduce(lambda so_far, item: join(so_far, torch.as_tensor(item)), items, start))

    return quantify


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
        map: _map,
        reversed: _reversed,
        sum: _sum,
        any: _quantifier(any),
        all: _quantifier(all),
        functools.reduce: _reduce,
        itertools.accumulate: _accumulate,
        itertools.count: _count,
        torch.from_numpy: lambda items: (torch.tensor if isinstance(items, Counted) else torch.from_numpy)(items),
        itertools.product: _combinations,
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
    if name in ("prod", "arange") and getattr(function, "__module__", "") == "numpy":
        return _product if name == "prod" else _arange
    if function is torch.Tensor or type(function) is type(torch.LongTensor):
        return functools.partial(_old_constructor, function)
    if isinstance(inner := getattr(function, "__func__", function), functools._lru_cache_wrapper):
        return inner.__wrapped__ if inner is function else functools.partial(inner.__wrapped__, owner)
    return function
