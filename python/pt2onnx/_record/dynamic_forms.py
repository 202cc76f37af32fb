"""Operators whose numbers ONNX has to know at export time, in forms that take symbolic ones. Followed as a model is."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F


class NoFormError(Exception):
    """These arguments need the operator itself."""


def _each(value: Any, rank: int) -> list[Any]:
    items = list(value) if isinstance(value, list | tuple) else [value]
    return items * rank if len(items) == 1 else items


def _is(value: Any, number: int) -> bool:
    return all(type(item) is int and item == number for item in _each(value, 1))


def _pool(rank: int, reduce: Any, self: Any, kernel_size: Any, stride: Any = (), **rest: Any) -> Any:
    """Windows that touch, such as one that covers the whole image."""
    kernel = _each(kernel_size, rank)
    steps = _each(stride, rank) if isinstance(stride, int) or stride else kernel
    is_plain = _is(rest.get("padding", 0), 0) and _is(rest.get("dilation", 1), 1) and not rest.get("ceil_mode")
    if not is_plain or rest.get("divisor_override"):
        raise NoFormError
    for axis, width, step in zip(range(self.dim() - rank, self.dim()), kernel, steps, strict=True):
        size = self.shape[axis]
        count = (size - width) // step + 1
        if step is width:
            windows = self.narrow(axis, 0, count * width)
        else:
            positions = torch.arange(count, device=self.device)[:, None] * step + torch.arange(
                width, device=self.device
            )
            windows = self.index_select(axis, positions.flatten())
        self = reduce(windows.unflatten(axis, (count, width)), axis + 1)
    return self


def _convolution(rank: int, input: Any, weight: Any, bias: Any = None, groups: Any = 1, **window: Any) -> Any:
    """With a dynamic number of groups, as when each sample of a batch has its own kernel."""
    stride, padding, dilation = (
        _each(window.get(name, default), rank) for name, default in (("stride", 1), ("padding", 0), ("dilation", 1))
    )
    if input.dim() != rank + 2 or isinstance(padding[0], str):
        raise NoFormError
    patches = F.pad(input, [amount for amount in reversed(padding) for _ in range(2)])
    for axis in range(rank):
        span = dilation[axis] * (weight.shape[2 + axis] - 1) + 1
        patches = patches.unfold(2 + axis, span, stride[axis])[..., :: dilation[axis]]
    batch, sizes = input.shape[0], patches.shape[2 : 2 + rank]
    patches = patches.flatten(2 + rank).flatten(2, 1 + rank).unflatten(1, (groups, weight.shape[1]))
    kernels = weight.flatten(1).unflatten(0, (groups, weight.shape[0] // groups))
    result = (kernels @ patches.transpose(3, 4).flatten(2, 3)).reshape(batch, weight.shape[0], *sizes)
    return result if bias is None else result + bias.view(-1, *[1] * rank)


def _pad_sequence(
    sequences: Any, batch_first: bool = False, padding_value: float = 0, padding_side: str = "right"
) -> Any:
    longest = 0
    for item in sequences:
        longest = max(longest, item.shape[0])
    padded = []
    for item in sequences:
        filler = item.new_full((longest - item.shape[0], *item.shape[1:]), padding_value)
        padded.append(torch.cat([item, filler] if padding_side == "right" else [filler, item]))
    return torch.stack(padded, 0 if batch_first else 1)


def _split(self: Any, split_sizes: Any, dim: int = 0) -> Any:
    start, pieces = 0, []
    for size in split_sizes:
        pieces.append(self.narrow(dim, start, size))
        start = start + size
    return pieces


#: Each takes the operator's arguments by name.
FORMS: dict[str, Callable[..., Any]] = {"aten::pad_sequence": _pad_sequence, "aten::split_with_sizes": _split}
for _rank in (1, 2, 3):
    FORMS[f"aten::avg_pool{_rank}d"] = functools.partial(_pool, _rank, torch.mean)
    FORMS[f"aten::max_pool{_rank}d"] = functools.partial(_pool, _rank, torch.amax)
    FORMS[f"aten::conv{_rank}d"] = functools.partial(_convolution, _rank)
