"""Fresh inputs like an example's, with other sizes on the dynamic axes."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from pt2onnx._report import Port

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
#: From a size and its place among the dynamic ones to another size. Models often need equal sizes, or multiples.
_CHANGES: tuple[Callable[[int, int], int], ...] = (
    lambda size, place: size + 1 + place,
    lambda size, _: 2 * size,
    lambda size, _: size + 1,
    lambda size, _: max(1, size // 2),
    lambda size, _: max(1, size - 1),
    lambda size, place: size + 1 if place == 0 else size,
)


def _evaluate(node: ast.AST, symbols: Mapping[str, int]) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.Name):
        return symbols[node.id]
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_evaluate(node.left, symbols), _evaluate(node.right, symbols))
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


def _resampled(example: Any, shape: Sequence[int], generator: torch.Generator) -> Any:
    """Integers and bools, often indices or masks, repeat the example's slices. Floats are drawn from its range."""
    if not isinstance(example, torch.Tensor):
        return example
    tensor = example.detach().cpu()
    for axis, size in enumerate(shape[: tensor.dim()]):
        if size != tensor.shape[axis] and tensor.shape[axis] == 0:
            tensor = tensor.new_zeros([*tensor.shape[:axis], size, *tensor.shape[axis + 1 :]])
        elif size != tensor.shape[axis]:
            tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
    if tensor.is_floating_point() and tensor.numel() and tensor.double().isfinite().all():
        low, high = float(tensor.double().min()), float(tensor.double().max())
        width = high - low or abs(high) or 1.0
        tensor = (low + width * torch.rand(tensor.shape, generator=generator, dtype=torch.float64)).to(tensor.dtype)
    elif tensor.is_complex():
        tensor = tensor * (0.5 + torch.rand(tensor.shape, generator=generator)).to(tensor.dtype)
    elif tensor.numel():
        tensor = tensor.roll(1, -1) if tensor.dim() else tensor
    return tensor.to(example.device)


def _inputs_at(ports: Sequence[Port], example: Sequence[Any], symbols: Mapping[str, int], seed: int) -> list[Any]:
    generator = torch.Generator().manual_seed(seed)
    return [
        _resampled(value, [max(0, size_of(axis, symbols) or 0) for axis in port.shape], generator)
        for port, value in zip(ports, example, strict=False)
    ]


def same_sizes(ports: Sequence[Port], example: Sequence[Any]) -> list[Any]:
    return _inputs_at(ports, example, _symbols(ports, example), 0)


def other_sizes(ports: Sequence[Port], example: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Labelled candidates, of which the model may reject any."""
    symbols = _symbols(ports, example)
    seen = [symbols]
    for seed, change in enumerate(_CHANGES, 1):
        changed = {name: change(size, place) for place, (name, size) in enumerate(symbols.items())}
        if changed not in seen:
            seen.append(changed)
            yield (
                ", ".join(f"{name}={size}" for name, size in changed.items()),
                _inputs_at(ports, example, changed, seed),
            )
