"""Python numbers that depend on the inputs: sizes, what `item()` gives, and arithmetic on those.

They are PyTorch's symbolic types only by inheritance, which lets them through its argument parser. Outside their own
recording they are plain numbers, so one that stays in a cache does no harm.
"""

from __future__ import annotations

import functools
import math
import numbers
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from pt2onnx._record import plain_python
from pt2onnx._record.flow.foregone import is_foregone
from pt2onnx._record.program import Variable
from pt2onnx._record.tape import CONSTANT, Level, Tape, current_tape

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_NUMPY_NAMES = {"multiply": "mul", "subtract": "sub", "divide": "truediv", "true_divide": "truediv"} | {
    "floor_divide": "floordiv",
    "remainder": "mod",
    "power": "pow",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
}
#: Functions of `math` that the compiler knows under the same name.
FLOAT_FUNCTIONS = {
    name: getattr(math, name)
    for name in """sqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc fabs
    fmod copysign degrees radians gcd""".split()
}


class _KnownNode:
    """What PyTorch's C++ finds in place of a symbolic expression."""

    def __init__(self, value: int | float) -> None:
        self.hint = self.expr = value

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in ("is_int", "is_float", "is_constant", "has_hint"):
            return lambda: name[3:] in (type(self.hint).__name__, "constant", "_hint")
        if name.startswith("is_"):
            return lambda: False
        if name in ("int_", "guard_int", "guard_float", "constant_int", "maybe_as_int", "maybe_as_float"):
            return lambda *_: self.hint
        raise AttributeError(name)


class Number:
    value: Any
    variable: Variable
    level: Level
    tape: Tape

    def __init__(self, tape: Tape, variable: Variable, value: Any, level: Level) -> None:
        self.tape, self.variable, self.value, self.level = tape, variable, value, level

    def pinned(self, kind: str = "pin") -> Any:
        """The plain number, which from here on it has to be."""
        if self.tape is current_tape():
            self.tape.pin(self.variable, self.value, kind)
        return self.value

    @property
    def node(self) -> Any:
        return _KnownNode(self.pinned())

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __int__(self) -> int:
        return int(apply("trunc", math.trunc, self).pinned() if is_live(self) else self.value)

    def __float__(self) -> float:
        return float(self.pinned())

    def __complex__(self) -> complex:
        return complex(self.pinned())

    def __hash__(self) -> int:
        if is_live(self):  # A cache outside the model must not be left with symbolic numbers.
            self.tape.require_stand_ins()
        return hash(self.pinned())

    def __repr__(self) -> str:
        return repr(self.pinned("text"))

    def __format__(self, specification: str) -> str:
        return format(self.pinned("text"), specification)

    def __reduce_ex__(self, _: Any) -> Any:
        return type(self.value), (self.pinned(),)

    def __copy__(self, _: Any = None) -> Any:
        return self

    __deepcopy__ = __pos__ = conjugate = __copy__

    def __round__(self, digits: int | None = None) -> Any:
        if isinstance(self.value, int) and not digits:
            return self
        if digits is not None:
            return round(self.pinned(), digits)
        return math.trunc(apply("round", lambda x: float(round(x)), self))

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        import numpy

        return numpy.array(self.pinned(), *args, **kwargs)

    def __array_ufunc__(self, function: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name = _NUMPY_NAMES.get(function.__name__, function.__name__)
        if method == "__call__" and not kwargs and all(isinstance(arg, numbers.Real) for arg in args):
            args = tuple(arg if isinstance(arg, Number) else _plain(arg) for arg in args)
            if name in ("ceil", "floor", "trunc"):
                return args[0] if isinstance(args[0], int) else as_float(getattr(math, name)(args[0]))
            if name in ("minimum", "maximum"):
                return extreme(name[:3], *args)
            if name in FLOAT_FUNCTIONS:
                return apply(name, FLOAT_FUNCTIONS[name], *args)
            if name == "add" or name in _NUMPY_NAMES.values():
                return getattr(operator, name)(*args)
        return getattr(function, method)(*(arg.pinned() if isinstance(arg, Number) else arg for arg in args), **kwargs)


class Size(Number, torch.SymInt):  # type: ignore[misc, override]
    __class__: Any = int  # So `isinstance(size, int)` holds.

    def __index__(self) -> int:
        return int(self.pinned())

    def bit_length(self) -> int:
        return math.floor(math.log2(2 * abs(self) + 1))


class Real(Number, torch.SymFloat):  # type: ignore[misc, override]
    __class__: Any = float

    def is_integer(self) -> bool:
        return bool(self % 1 == 0)


def is_live(item: Any) -> bool:
    return (type(item) is Size or type(item) is Real) and item.tape is current_tape()


def _plain(item: Any) -> Any:
    """NumPy's numbers and bools as Python's."""
    return int(item) if isinstance(item, numbers.Integral) else float(item)


def new_number(tape: Tape, value: int | float, level: Level, variable: Variable | None = None) -> Any:
    kind = Size if type(value) is int else Real
    return kind(tape, variable or tape.new_variable(type(value).__name__), value, level)


def _operands(args: tuple[Any, ...]) -> tuple[list[Any], list[Any], Level]:
    values = [arg.value if isinstance(arg, Number) else arg for arg in args]
    operands = [arg.variable if is_live(arg) else value for arg, value in zip(args, values, strict=True)]
    level = CONSTANT
    for arg in args:
        level = arg.level if is_live(arg) and arg.level > level else level
    return values, operands, level


def apply(name: str, function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, which the compiler knows as `name`. A bool is decided at once."""
    values, operands, level = _operands(args)
    value, tape = function(*values), current_tape()
    if tape is None or not any(type(operand) is tuple for operand in operands):
        return value
    if type(value) is bool:
        return tape.decide(tape.emit(f"operator::{name}", operands, tape.new_variable("bool")), value, level)
    if name in ("pow", "lshift") and type(value) is int and type(operands[1]) is tuple:
        # Python's integers have no limit, and the file's have 64 bits.
        bits = 62 - values[0].bit_length() if name == "lshift" else 62 // max(abs(values[0]) - 1, 1).bit_length()
        tape.pin(tape.emit("operator::le", [operands[1], bits], tape.new_variable("bool")), True, "final")
    if type(value) is complex or (type(value) is int and value.bit_length() > 63):
        return function(*(arg.pinned() if isinstance(arg, Number) else arg for arg in args))
    result = new_number(tape, value, level)
    tape.emit(f"operator::{name}", operands, result.variable)
    return result


def as_float(number: Any) -> Any:
    return apply("sym_float", float, number)


def extreme(name: str, a: Any, b: Any) -> Any:
    """`name` is "min" or "max". Between an int and a float, the result's type would depend on which wins."""
    if isinstance(a, float) != isinstance(b, float):
        a, b = as_float(a), as_float(b)
    return apply(name, lambda x, y: y if (y < x if name == "min" else y > x) else x, a, b)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and type(exponent) is Size and exponent < 0:
        base = as_float(base)
    return apply("pow", operator.pow, base, exponent)


def _repeated(items: list[Any], times: Any) -> Any:
    can_vary = times.tape.has_open_result() and all(isinstance(item, torch.Tensor | int | float) for item in items)
    return plain_python.repeated(items, times) if can_vary else items * times.pinned("count")


def _define_binary(name: str) -> None:
    function = getattr(operator, name)

    def compute(a: Any, b: Any) -> Any:
        if name == "mul" and list in (type(a), type(b)) and (is_live(a) or is_live(b)):
            return _repeated(a, b) if is_live(b) else _repeated(b, a)
        if not isinstance(a, numbers.Real) or not isinstance(b, numbers.Real):
            if isinstance(a, complex | list | tuple | str) or isinstance(b, complex | list | tuple | str):
                if name not in ("eq", "ne"):
                    return function(*(arg.pinned() if isinstance(arg, Number) else arg for arg in (a, b)))
            return NotImplemented
        a, b = (arg if isinstance(arg, Number) else _plain(arg) for arg in (a, b))
        if name in _COMPARISONS and is_foregone(sys._getframe(1)):
            return function(*_operands((a, b))[0])
        return _power(a, b) if name == "pow" else apply(name, function, a, b)

    setattr(Number, f"__{name.rstrip('_')}__", compute)
    if name not in _COMPARISONS:
        setattr(Number, f"__r{name.rstrip('_')}__", lambda self, other: compute(other, self))


def _define_unary(name: str, function: Callable[[Any], Any]) -> None:
    setattr(Number, f"__{name}__", lambda self: apply(name, function, self))


for _name in "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor eq ne lt le gt ge".split():
    _define_binary(_name)
for _name in ("floor", "ceil", "trunc"):
    _define_unary(_name, getattr(math, _name))
_define_unary("neg", operator.neg)
_define_unary("abs", abs)


def _math_stand_in(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any) -> Any:
        if current_tape() is not None:
            args = tuple(arg.item() if isinstance(arg, torch.Tensor) else arg for arg in args)
        if not any(map(is_live, args)) or args.__len__() > 2:
            return function(*args)
        if name in ("hypot", "lcm") and args.__len__() == 2:
            a, b = args
            return math.sqrt(a * a + b * b) if name == "hypot" else abs(a * b) // extreme("max", math.gcd(a, b), 1)
        if name == "isqrt":
            return math.floor(apply("sqrt", math.sqrt, args[0] + 0.5))
        return as_float(args[0]) ** args[1] if name == "pow" else apply(name, function, *args)

    return stand_in


def _is_bound(tensor: Any, number: Any) -> bool:
    """Whether it is a tensor of one number, whose dtype can hold the other."""
    if not isinstance(tensor, torch.Tensor) or tensor.dim() or not isinstance(number, int | float):
        return False
    return tensor.dtype in (torch.float32, torch.float64) or (tensor.dtype == torch.int64 and isinstance(number, int))


def _extreme_stand_in(function: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        items = args[0] if args.__len__() == 1 else args
        if kwargs or type(items) not in (tuple, list, torch.Size, types.GeneratorType, map):
            return function(*args, **kwargs)
        items = list(items)
        if current_tape() is not None and items.__len__() == 2 and (_is_bound(*items) or _is_bound(*items[::-1])):
            # Either may win, so whatever follows has to work with a tensor.
            a, b = items
            return torch.where(b < a if function.__name__ == "min" else b > a, b, a)
        if not any(map(is_live, items)) or not all(isinstance(item, int | float) for item in items):
            return function(items)
        return functools.reduce(functools.partial(extreme, function.__name__), items)

    return stand_in


#: For the functions that would turn a symbolic number into a plain one, or branch on it.
STAND_INS = {
    function: _math_stand_in(function.__name__, function)
    for function in (
        *FLOAT_FUNCTIONS.values(),
        math.pow,
        math.isqrt,
        math.hypot,
        math.lcm,
        math.isnan,
        math.isinf,
        math.isfinite,
    )
} | {function: _extreme_stand_in(function) for function in (min, max)}
