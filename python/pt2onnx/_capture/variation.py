"""Inputs like an example's, with other values and sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

#: From a size, and its place among the distinct dynamic ones, to another. Models often need equal sizes, or multiples.
CHANGES: tuple[Callable[[int, int], int], ...] = (
    lambda size, place: size + 1 + place,
    lambda size, _: 2 * size,
    lambda size, _: size + 1,
    lambda size, _: max(1, size // 2),
    lambda size, _: max(1, size - 1),
    lambda size, place: size + 1 if place == 0 else size,
)


def resampled(example: Any, shape: Sequence[int], generator: torch.Generator) -> Any:
    """Integers and bools, often indices or masks, repeat the example's slices. Floats are drawn from its range."""
    if not isinstance(example, torch.Tensor) or example.is_quantized or example.layout != torch.strided:
        return example
    tensor = example.detach().cpu()
    for axis, size in enumerate(shape[: tensor.dim()]):
        if size != tensor.shape[axis] and tensor.shape[axis] == 0:
            tensor = tensor.new_zeros([*tensor.shape[:axis], size, *tensor.shape[axis + 1 :]])
        elif size != tensor.shape[axis]:
            tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
    if tensor.is_floating_point() and tensor.numel() and (wide := tensor.double()).isfinite().all():
        low, high = float(wide.min()), float(wide.max())
        width = high - low or abs(high) or 1.0
        tensor = (low + width * torch.rand(tensor.shape, generator=generator, dtype=torch.float64)).to(tensor.dtype)
    elif tensor.is_complex():
        tensor = tensor * (0.5 + torch.rand(tensor.shape, generator=generator)).to(tensor.dtype)
    elif tensor.numel():
        tensor = tensor.roll(1, -1) if tensor.dim() else tensor
    if tensor.shape == example.shape:  # In the same layout.
        return torch.empty_like(example).copy_(tensor)
    return tensor.to(example.device)


def varied(
    inputs: list[Any], dynamic: Mapping[int, Any], change: Callable[[int, int], int] | None = None, seed: int = 0
) -> list[Any]:
    """`dynamic` has the axes of each input by its position. Those of one size change alike."""
    generator = torch.Generator().manual_seed(seed)
    sizes = list(dict.fromkeys(inputs[position].shape[axis] for position, axes in dynamic.items() for axis in axes))
    results = []
    for position, value in enumerate(inputs):
        shape = list(getattr(value, "shape", ()))
        for axis in dynamic.get(position, ()) if change else ():
            shape[axis] = change(shape[axis], sizes.index(shape[axis]))  # type: ignore[misc]
        is_number = type(value) in (int, float)
        results.append(value + 1 if is_number and seed else resampled(value, shape, generator))
    return results


def variations(inputs: list[Any], dynamic: Mapping[int, Any]) -> Iterator[list[Any]]:
    """The likeliest to be valid come first, and the example's own sizes last."""
    for seed, change in enumerate((CHANGES[2], CHANGES[5], CHANGES[1]) if any(dynamic.values()) else (), 1):
        yield varied(inputs, dynamic, change, seed)
    yield varied(inputs, dynamic, seed=4)
