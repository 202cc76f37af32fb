"""Descriptions of test inputs, and seeded tensors drawn from them."""

import functools
from dataclasses import dataclass

import torch
from torch.utils import _pytree as pytree


@dataclass(frozen=True)
class TensorSpec:
    dtype: torch.dtype
    dims: tuple
    low: float | None
    high: float | None

    def draw(self, sizes, generator):
        shape = [sizes.get(dim, dim) for dim in self.dims]
        if self.dtype == torch.bool:
            return torch.rand(shape, generator=generator) < 0.5
        if self.dtype.is_floating_point or self.dtype.is_complex:
            if self.low is None and self.high is None:
                return torch.randn(shape, dtype=self.dtype, generator=generator)
            low, high = self._bounds(3)
            return (low + (high - low) * torch.rand(shape, generator=generator)).to(self.dtype)
        low, high = self._bounds(10)
        return torch.randint(low, high, shape, dtype=self.dtype, generator=generator)

    def _bounds(self, reach):
        low = self.low if self.low is not None else 0 if self.dtype == torch.uint8 else -reach
        return low, self.high if self.high is not None else max(low, 0) + reach


def tensor(dtype, *dims, low=None, high=None):
    """Random values in [low, high); by default normal floats or integers in [-10, 10). A str names a dynamic axis."""
    return TensorSpec(dtype, dims, low, high)


f16 = functools.partial(tensor, torch.float16)
bf16 = functools.partial(tensor, torch.bfloat16)
f32 = functools.partial(tensor, torch.float32)
f64 = functools.partial(tensor, torch.float64)
c64 = functools.partial(tensor, torch.complex64)
i8 = functools.partial(tensor, torch.int8)
i16 = functools.partial(tensor, torch.int16)
i32 = functools.partial(tensor, torch.int32)
i64 = functools.partial(tensor, torch.int64)
u8 = functools.partial(tensor, torch.uint8)
boolean = functools.partial(tensor, torch.bool)


def tensors_in(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def dims_in(inputs):
    """The axes of each tensor of the flattened inputs: numbers, and names where they are dynamic."""
    leaves = [leaf for leaf in pytree.tree_leaves(inputs) if isinstance(leaf, TensorSpec | torch.Tensor)]
    return [leaf.dims if isinstance(leaf, TensorSpec) else tuple(leaf.shape) for leaf in leaves]


def draw_arguments(inputs, sizes):
    """Argument tuples: the example to capture with, then at least one that the capture has not seen."""
    names = dict.fromkeys(dim for dims in dims_in(inputs) for dim in dims if isinstance(dim, str))
    sizes = {name: sizes.get(name, (5 + i, 8 + 2 * i)) for i, name in enumerate(names)}
    generator = torch.Generator().manual_seed(0)

    def draw(turn):
        chosen = {name: options[turn % len(options)] for name, options in sizes.items()}
        return pytree.tree_map_only(TensorSpec, lambda spec: spec.draw(chosen, generator), inputs)

    return [draw(turn) for turn in range(max([2, *map(len, sizes.values())]))]
