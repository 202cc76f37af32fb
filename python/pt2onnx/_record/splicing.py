"""Joins recordings that part on a guard, so that each side comes from the inputs that took it."""

from __future__ import annotations

import copy
import dataclasses
from collections import defaultdict
from typing import Any

from pt2onnx._record.agreement import Comparison
from pt2onnx._record.program import (
    COPY,
    GUARD,
    Call,
    Compound,
    Program,
    Statement,
    Variable,
    all_statements,
    mapped,
    rename,
)


def _imported(whole: Program, part: Program) -> list[Statement]:
    """The part's statements in the whole's variables and positions. They end by assigning the whole's outputs."""
    first, shift = len(whole.types), len(whole.places)
    is_first = not whole.places  # The compiler holds sizes against the first's inputs.
    whole.types += [type if is_first or isinstance(type, str) else None for type in part.types]
    whole.places += part.places
    known: dict[Variable, Variable] = {b.variable: a.variable for a, b in zip(whole.inputs, part.inputs, strict=True)}
    by_key = {item.name or id(item.value): item.variable for item in whole.constants}
    for item in part.constants:
        known[item.variable] = by_key.get(item.name or id(item.value)) or (item.variable[0] + first,)
        if known[item.variable] == (item.variable[0] + first,):
            whole.constants.append(dataclasses.replace(item, variable=known[item.variable]))

    def moved(variable: Variable) -> Variable:
        return known.get(variable, (variable[0] + first,))

    body = copy.deepcopy(part.body)
    rename(body, moved)
    for statement in all_statements(body):
        statement.position += shift
        if isinstance(statement, Call):
            statement.targets = mapped(statement.targets, moved)
        else:
            statement.index = mapped(statement.index, moved)
    pairs = zip(part.outputs, whole.outputs, strict=True)
    return body + [Call(COPY, None, [mapped(own.value, moved)], (), joint.value, shift) for own, joint in pairs]


def _joined(whole: Program, bodies: list[list[Statement]]) -> list[Statement]:
    first, groups = bodies[0], defaultdict(list)
    for other in bodies[1:]:
        comparison = Comparison(whole, whole)
        parting = comparison.parting(first, other)
        index = next((i for i, item in enumerate(first) if parting and item is parting.first), None)
        guard = None if index is None else first[index]
        if (
            index is not None
            and parting
            and parting.is_at_guard
            and isinstance(guard, Call)
            and guard.operator == GUARD
        ):
            rename(other[index:], lambda variable, twins=comparison.twins: twins.get(variable, variable))  # type: ignore[misc]
            groups[index].append(other[index:])
    for index in sorted(groups, reverse=True):
        tested: Any = first[index]
        whole.types.append(None)
        holds = (len(whole.types) - 1,)
        test = Call("operator::eq", None, tested.arguments, (), holds, tested.position)
        first[index:] = [
            test,
            Compound("if", holds, first[index + 1 :], tested.position, _joined(whole, groups[index])),
        ]
    return first


def spliced(first: Program, others: list[Program]) -> Program:
    """The first's positions stay as they are."""
    whole = Program(list(first.types), first.inputs, first.ranges, first.state, scripts=first.scripts)
    whole.trusts_axes = first.trusts_axes
    for output in first.outputs:
        whole.types.append(None)
        whole.outputs.append(dataclasses.replace(output, value=(len(whole.types) - 1,)))
    names = [output.name for output in first.outputs]
    parts = [part for part in (first, *others) if [output.name for output in part.outputs] == names]
    whole.body = _joined(whole, [_imported(whole, part) for part in parts])
    return whole
