"""Whether two recordings are the same program, whatever their variables are called."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx._record.operands import Unrecorded
from pt2onnx._record.program import GUARD, Call, Compound, Program, Statement, Variable

_PLACEHOLDER = "_pt2onnx_placeholder"


@dataclass
class Parting:
    """Where two recordings differ first."""

    first: Statement | None
    second: Statement | None
    #: Whether they part on a guard, each for the side that its inputs took. Nothing can be said about the rest.
    is_at_guard: bool = False


def as_placeholder(tensor: torch.Tensor) -> torch.Tensor:
    """Marks a constant that nothing reads, and whose sizes may therefore follow the example."""
    vars(tensor)[_PLACEHOLDER] = True
    return tensor


def same_constant(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        if _PLACEHOLDER in vars(a) and _PLACEHOLDER in vars(b):
            return (a.dtype, a.dim()) == (b.dtype, b.dim())
        if a is b or (a.dtype, a.shape, a.device) != (b.dtype, b.shape, b.device):
            return a is b
        return torch.equal(a, b) or bool(((a == b) | (a.isnan() & b.isnan())).all())
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same_constant, a, b))
    return type(a) is type(b) and bool(a == b or (a != a and b != b))


class Comparison:
    def __init__(self, first: Program, second: Program, resolve: Callable[[Variable], Variable] = lambda v: v) -> None:
        """`resolve` gives the variable that another stands for, in a recording that is not finished."""
        self._programs = first, second
        self._constants = [{item.variable: item for item in program.constants} for program in self._programs]
        self._resolve = resolve
        #: The second's variables that the statements so far assign, each with its counterpart in the first.
        self.twins: dict[Variable, Variable] = {}

    def same(self, a: Any, b: Any) -> bool:
        if type(a) is not type(b):
            return False
        if type(a) is list:
            return len(a) == len(b) and all(map(self.same, a, b))
        if type(a) is not tuple:
            return bool(a == b or (a != a and b != b))
        a, b = self._resolve(a), self._resolve(b)
        if b in self.twins:
            return bool(self.twins[b] == a)
        first, second = self._constants[0].get(a), self._constants[1].get(b)
        if first and second:
            with Unrecorded():
                return first.name == second.name and same_constant(first.value, second.value)
        return a == b and not first and not second

    def _pair(self, a: Any, b: Any) -> bool:
        if type(a) is not type(b) or type(a) is list:
            return type(a) is type(b) and len(a) == len(b) and all(map(self._pair, a, b))
        if a is not None:
            self.twins[b] = self._resolve(a)
        return True

    def _is_at_guard(self, a: Statement, b: Statement) -> bool:
        def tested(item: Statement) -> Any:
            return item.value if isinstance(item, Compound) else item.arguments[0] if item.operator == GUARD else None

        guards = [item for item in (a, b) if isinstance(item, Call) and item.operator == GUARD]
        return bool(guards) and tested(a) is not None and self.same(tested(a), tested(b))

    def parting(self, first: list[Statement], second: list[Statement]) -> Parting | None:
        for a, b in itertools.zip_longest(first, second):
            if a is None or b is None:
                return Parting(a, b)
            if type(a) is Call and type(b) is Call:
                is_same_call = a.operator == b.operator and a.overload == b.overload and a.keywords == b.keywords
                if is_same_call and self.same(a.arguments, b.arguments) and self._pair(a.targets, b.targets):
                    continue
            elif type(a) is Compound and type(b) is Compound and a.keyword == b.keyword and self.same(a.value, b.value):
                self._pair(a.index, b.index)
                if inner := self.parting(a.body, b.body) or self.parting(a.otherwise, b.otherwise):
                    return inner
                continue
            return Parting(a, b, self._is_at_guard(a, b))
        return None

    def whole(self) -> Parting | None:
        first, second = self._programs
        self.twins.update({b.variable: a.variable for a, b in zip(first.inputs, second.inputs, strict=True)})
        if parting := self.parting(first.body, second.body):
            return parting
        results = [[item.value for item in program.outputs] for program in self._programs]
        return None if self.same(*results) else Parting(None, None)
