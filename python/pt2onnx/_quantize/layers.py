"""A layer of the compiler's survey, as a product of matrices."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pt2onnx import _core
from pt2onnx._quantize.runner import cannot_quantize
from pt2onnx._tensors import dtype_name


def tensor_of(numbers: _core.Weight) -> Tensor:
    tensor = torch.empty(numbers.sizes, dtype=torch.float32)
    numbers.converted("float32").read_into(tensor.data_ptr())
    return tensor


def numbers_of(tensor: Tensor) -> _core.Weight:
    x = tensor.contiguous()
    return _core.Weight.borrowed(
        _core.LiveTensor("", dtype_name(x.dtype), x.shape, x.stride(), 0, x.data_ptr(), x.nbytes, x)
    )


def weight_of(layer: _core.SurveyedLayer) -> Tensor:
    """As [groups, outputs of each, columns]."""
    weight = tensor_of(layer.rows)
    if not weight.isfinite().all():
        raise cannot_quantize(f"the weight `{layer.name}` has a NaN or an infinity, which no integer stands for")
    return weight.view(layer.groups, -1, weight.shape[1])


def by_column(layer: _core.SurveyedLayer, channels: Tensor) -> Tensor:
    """From a number for each channel of the input to [groups, 1, columns]."""
    return channels.repeat_interleave(math.prod(layer.kernel)).view(layer.groups, 1, -1)


def window_of(layer: _core.SurveyedLayer) -> tuple[object, ...]:
    """Layers with the same input and window multiply the same `patches`."""
    return (layer.groups, *map(tuple, (layer.kernel, layer.strides, layer.pads, layer.dilations)))


def patches(layer: _core.SurveyedLayer, x: Tensor, axis: int, share: float, generator: torch.Generator) -> Tensor:
    """This share of the vectors that the weight is multiplied by, as [groups, vectors, columns]."""
    rank = len(layer.kernel)
    if rank:
        pads = layer.pads or [0] * 2 * rank
        x = torch.nn.functional.pad(x, [pads[side + i] for i in reversed(range(rank)) for side in (0, rank)])
        windows = zip(layer.kernel, layer.strides or [1] * rank, layer.dilations or [1] * rank, strict=True)
        for i, (size, stride, dilation) in enumerate(windows):
            x = x.unfold(2 + i, (size - 1) * dilation + 1, stride)[..., ::dilation]
        x = x.movedim(1, 1 + rank)
    else:
        x = x.movedim(axis, -1).reshape(-1, x.shape[axis])
    places = x.shape[: 1 + rank]
    if share < 1:
        picks = torch.randperm(places.numel(), generator=generator)[: math.ceil(share * places.numel())]
        x = x[torch.unravel_index(picks, places)]
    return x.reshape(-1, layer.groups, layer.rows.sizes[1]).transpose(0, 1)


def in_blocks(x: Tensor, block: int) -> Tensor:
    """Cuts the last axis into two, after filling it up with zeros. A block of 0 is all of it."""
    block = block or x.shape[-1]
    spare = -x.shape[-1] % block
    return (torch.nn.functional.pad(x, [0, spare]) if spare else x).reshape(*x.shape[:-1], -1, block)
