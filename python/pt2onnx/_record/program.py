"""What a recording consists of. python/bindings/recording.cc reads it into the compiler's program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

#: An operand is a variable, a list of operands, or a Python literal. A variable is its number in a tuple.
Variable = tuple[int]
#: Of a tensor: its dtype's name, the example's sizes, and its strides or none. Of a number: "int", "float" or "bool".
Type = tuple[str, tuple[int, ...], tuple[int, ...]] | str | None

GUARD = "prim::Guard"  # Its arguments are a value, and what that has to be.
RAISE = "aten::_assert"
COPY = ""


@dataclass(slots=True)
class Call:
    operator: str
    overload: str | None
    arguments: list[Any]
    keywords: tuple[str, ...]
    targets: Any  #: A variable, a nested list of them to unpack into, or None.
    position: int


@dataclass(slots=True)
class Compound:
    keyword: str  #: "if", "for" or "while".
    value: Any  #: The condition, or the count.
    body: list[Statement]
    position: int
    otherwise: list[Statement] = field(default_factory=list)
    index: Variable | None = None


Statement = Call | Compound


class Place(NamedTuple):
    file: str
    line: int
    module: str


@dataclass
class Input:
    variable: Variable
    name: str
    axes: dict[int, tuple[str, str]]  #: The symbol and the name of each dynamic one.


@dataclass
class Constant:
    variable: Variable
    name: str  #: Set for the model's own.
    value: Any
    data: Any = None  #: The value as the compiler takes it, once that is needed.


@dataclass
class Output:
    name: str
    value: Any
    is_state: bool = False


@dataclass
class Program:
    types: list[Type] = field(default_factory=list)  #: By variable.
    inputs: list[Input] = field(default_factory=list)
    ranges: dict[str, tuple[int, int]] = field(default_factory=dict)
    state: dict[str, list[int]] = field(default_factory=dict)  #: The sizes of state, with -1 for dynamic ones.
    constants: list[Constant] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)  #: By position.
    scripts: list[str] = field(default_factory=list)  #: The paths of saved TorchScript parts.
    trusts_axes: bool = False
    torch_version: str = str(torch.__version__)  #: Some operators have changed their meaning.


def mapped(operand: Any, change: Callable[[Variable], Any]) -> Any:
    if type(operand) is list:
        return [mapped(item, change) for item in operand]
    return change(operand) if type(operand) is tuple else operand


def variables_in(operand: Any) -> Iterator[Variable]:
    if type(operand) is tuple:
        yield operand
    elif type(operand) is list:
        for item in operand:
            yield from variables_in(item)


def all_statements(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        if isinstance(statement, Compound):
            yield from all_statements(statement.body)
            yield from all_statements(statement.otherwise)


def rename(body: list[Statement], change: Callable[[Variable], Variable]) -> None:
    for statement in all_statements(body):
        if isinstance(statement, Call):
            statement.arguments = mapped(statement.arguments, change)
        else:
            statement.value = mapped(statement.value, change)


def drop_unused_copies(program: Program) -> None:
    """A merge passes on every variable that differs, of which the model goes on to use few."""
    used = {variable for output in program.outputs for variable in variables_in(output.value)}
    sources: dict[Variable, list[Variable]] = {}
    for statement in all_statements(program.body):
        if isinstance(statement, Compound):
            used.update(variables_in(statement.value))
        elif statement.operator == COPY:
            sources.setdefault(statement.targets, []).extend(variables_in(statement.arguments))
        else:
            used.update(variables_in(statement.arguments))
    pending = list(used)
    while pending:
        fresh = set(sources.get(pending.pop(), ())) - used
        used |= fresh
        pending += fresh

    def prune(body: list[Statement]) -> None:
        body[:] = [item for item in body if isinstance(item, Compound) or item.operator != COPY or item.targets in used]
        for statement in body:
            if isinstance(statement, Compound):
                prune(statement.body)
                prune(statement.otherwise)

    prune(program.body)
    program.constants = [item for item in program.constants if item.variable in used or item.name in program.state]
