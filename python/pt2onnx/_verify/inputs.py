"""Fresh inputs like an example's, with other sizes on the dynamic axes."""

from __future__ import annotations

import ast
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from pt2onnx._capture.variation import CHANGES, resampled
from pt2onnx._report import Port

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.GtE: operator.ge,
    ast.LtE: operator.le,
}
_FUNCTIONS = {"min": min, "max": max, "broadcast": max}
_NEAR, _LARGEST_TRIED = 64, 8192


def _evaluate(node: ast.AST, symbols: Mapping[str, int]) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.Name):
        return symbols[node.id]
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_evaluate(node.left, symbols), _evaluate(node.right, symbols))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_evaluate(node.operand, symbols)
    if isinstance(node, ast.Compare):
        return _OPERATORS[type(node.ops[0])](_evaluate(node.left, symbols), _evaluate(node.comparators[0], symbols))
    if isinstance(node, ast.BoolOp):
        return (all if isinstance(node.op, ast.And) else any)(_evaluate(part, symbols) for part in node.values)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return _FUNCTIONS[node.func.id](_evaluate(part, symbols) for part in node.args)
    raise KeyError(node)


def size_of(axis: int | str, symbols: Mapping[str, int]) -> int | None:
    """An axis is a number, a name, or arithmetic on names. None if the symbols do not determine it."""
    if isinstance(axis, int) or axis in symbols:
        return axis if isinstance(axis, int) else symbols[axis]
    try:
        return _evaluate(ast.parse(axis, mode="eval").body, symbols)
    except (SyntaxError, KeyError, ValueError, ZeroDivisionError):
        return None


def names_in(axis: str) -> list[str]:
    try:
        return [node.id for node in ast.walk(ast.parse(axis, mode="eval")) if isinstance(node, ast.Name)]
    except (SyntaxError, ValueError):
        return [axis]


def _symbols(ports: Sequence[Port], example: Sequence[Any]) -> dict[str, int]:
    """The example's value for each name. An axis that no values explain counts as a name itself."""
    pairs = [
        (axis, size)
        for port, value in zip(ports, example, strict=False)
        for axis, size in zip(port.shape, getattr(value, "shape", ()), strict=False)
        if isinstance(axis, str)
    ]
    symbols = {axis: size for axis, size in pairs if axis.isidentifier()}
    for axis, size in pairs:
        if size_of(axis, symbols) == size:
            continue
        trials = ({name: value} for name in names_in(axis) if name not in symbols for value in range(size + 64))
        symbols |= next((trial for trial in trials if size_of(axis, symbols | trial) == size), {axis: size})
    return symbols


def _inputs_at(ports: Sequence[Port], example: Sequence[Any], symbols: Mapping[str, int], seed: int) -> list[Any]:
    generator = torch.Generator().manual_seed(seed)
    return [
        resampled(value, [max(0, size_of(axis, symbols) or 0) for axis in port.shape], generator)
        for port, value in zip(ports, example, strict=False)
    ]


def same_sizes(ports: Sequence[Port], example: Sequence[Any]) -> list[Any]:
    return _inputs_at(ports, example, _symbols(ports, example), 0)


def _flipping(condition: str, symbols: dict[str, int]) -> Iterator[dict[str, int]]:
    """The nearest sizes at which the condition comes out otherwise, changing one axis at a time."""
    truth = size_of(condition, symbols)
    numbers = [int(word) for word in re.findall(r"\b\d+\b", condition)]
    for name in [name for name in dict.fromkeys(names_in(condition)) if name in symbols and truth is not None]:
        size = symbols[name]
        near = {*range(size - _NEAR, size + _NEAR), *(number + step for number in numbers for step in (-1, 0, 1))}
        trials = sorted(
            (n for n in near if 0 <= n <= max(_LARGEST_TRIED, size + _NEAR)), key=lambda n: (n == 0, abs(n - size))
        )
        flipped = (symbols | {name: n} for n in trials if size_of(condition, symbols | {name: n}) not in (truth, None))
        yield from itertools.islice(flipped, 1)


def _settled(symbols: dict[str, int], example: dict[str, int]) -> Iterator[dict[str, int]]:
    """The sizes; and again with each axis that was the sum of two others still being it, as a decoder's mask is."""
    yield symbols
    for (a, b), total in itertools.product(itertools.combinations(example, 2), example):
        if total not in (a, b) and example[a] + example[b] == example[total]:
            yield symbols | {total: symbols[a] + symbols[b]}


def other_sizes(
    ports: Sequence[Port], example: Sequence[Any], conditions: Sequence[str]
) -> Iterator[tuple[int, Iterator[tuple[str, list[Any]]]]]:
    """Groups of labelled candidates, each with how many of it are wanted. The model may reject any."""
    symbols = _symbols(ports, example)
    seen = [symbols]

    def candidates(all_sizes: Iterable[dict[str, int]]) -> Iterator[tuple[str, list[Any]]]:
        for sizes in (settled for given in all_sizes for settled in _settled(given, symbols)):
            if sizes not in seen:
                seen.append(sizes)
                label = ", ".join(f"{name}={size}" for name, size in sizes.items())
                yield label, _inputs_at(ports, example, sizes, len(seen))

    if not symbols:
        return
    numbered = list(enumerate(symbols.items()))
    yield 2, candidates({name: change(size, place) for place, (name, size) in numbered} for change in CHANGES)
    for name, size in symbols.items():
        yield 1, candidates([symbols | {name: 1}, {other: 1 if n == size else n for other, n in symbols.items()}])
    for condition in conditions:
        yield 1, candidates(_flipping(condition, symbols))
