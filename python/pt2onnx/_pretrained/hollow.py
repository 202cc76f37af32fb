"""Runs a model whose large weights have sizes and no values.

To be recorded, a model has to run, but not to be right. So a product with a hollow weight is replaced by one with a
random matrix of low rank, which costs little and still tells its inputs apart. The compiler reads the true weight.
"""

from __future__ import annotations

import functools
import math
import mmap
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pt2onnx._capture.weights import hollow, is_hollow
from pt2onnx._errors import unsupported
from pt2onnx._pretrained.unread import Unread
from pt2onnx._record.tape import DATA, current_tape

_RANK, _SEEDS = 8, 4093
_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
_LONG, _KEPT_KEYS = 512, 16


def hollowed(source: Unread) -> torch.Tensor:
    """Pages that are never touched take no memory."""
    tensor = torch.frombuffer(mmap.mmap(-1, source.nbytes, access=mmap.ACCESS_COPY), dtype=source.dtype)
    hollow[tensor.untyped_storage()] = source.weight
    return tensor.view(source.shape)


def _fill(tensor: torch.Tensor) -> None:
    storage = tensor.untyped_storage()
    if weight := hollow.pop(storage, None):
        weight.read_into(storage.data_ptr())


@functools.cache
def _pool(size: int) -> torch.Tensor:
    return torch.randn(size, generator=torch.Generator().manual_seed(0))


def _tensors(values: Any) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif type(value) is list or type(value) is tuple:
            yield from _tensors(value)


def _is_long_and_unmasked(query: torch.Tensor, *rest: Any, attn_mask: Any = None, **_: Any) -> bool:
    """Attention over a whole recording would be most of what is left, so it sees only some keys."""
    tape = current_tape()
    traced = tape.find(query) if tape else None
    is_data = traced is None or traced.level is DATA
    return query.shape[2] > _LONG and attn_mask is None and not any(rest[3:]) and is_data


class Imitation(TorchDispatchMode):
    """An operator that has no imitation, such as the sum with a table of positions, gets the true weight."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._seeds: dict[tuple[int, int], int] = {}
        self._imitations: dict[str, Callable[..., torch.Tensor | None]] = {
            **dict.fromkeys(["mm", "bmm", "_grouped_mm", "grouped_mm_fallback"], self._product),
            "addmm": self._sum_and_product,
            "embedding": self._embedding,
            "convolution": self._convolution,
        }

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first call would import Dynamo, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is _ATTENTION and _is_long_and_unmasked(*args, **kwargs):
            return func(args[0], args[1][:, :, :_KEPT_KEYS], args[2][:, :, :_KEPT_KEYS], *args[3:], **kwargs)
        weights = (
            [] if func.is_view else [tensor for tensor in _tensors((*args, *kwargs.values())) if is_hollow(tensor)]
        )
        if not weights:
            return func(*args, **kwargs)
        name = func._schema.name.partition("::")[2]
        if name in self._imitations and len(weights) == 1:
            if (result := self._imitations[name](*args, **kwargs)) is not None:
                return result
        if func._schema.is_mutable and args[0] is weights[0] and current_tape():
            raise unsupported("the model writes to a large weight while it runs")
        if not (name.endswith("_like") or name.startswith("new_") or name == "_unsafe_view"):
            for weight in weights:
                _fill(weight)
        return func(*args, **kwargs)

    def _random(self, weight: torch.Tensor, *shape: int) -> torch.Tensor:
        """The same each time for one weight, and scaled so that a product over the last axes keeps its size."""
        key = (weight.untyped_storage().data_ptr(), int(weight.storage_offset()))
        start, count = self._seeds.setdefault(key, len(self._seeds) * 37 % _SEEDS), math.prod(shape)
        values = _pool(1 << (count + _SEEDS).bit_length())[start : start + count]
        return values.view(shape).to(weight.dtype) / math.sqrt(math.prod(shape[1:]))

    def _widened(self, narrow: torch.Tensor, weight: torch.Tensor, width: int) -> torch.Tensor:
        """Bounded, so that nothing overflows in a deep model, and zero for zero, so that masks still work."""
        return (narrow @ self._random(weight, width, _RANK).t()).tanh_()

    def _product(self, a: torch.Tensor, b: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor | None:
        if is_hollow(a):
            result = self._product(b.mT, a.mT) if a.dim() == b.dim() else None
            return None if result is None else result.mT.contiguous()
        return self._widened(a @ self._random(b, _RANK, b.shape[-2]).t(), b, b.shape[-1])

    def _sum_and_product(self, bias: torch.Tensor, a: torch.Tensor, b: torch.Tensor, **_: Any) -> torch.Tensor | None:
        product = None if is_hollow(bias) else self._product(a, b)
        return None if product is None else product.add_(bias)

    def _embedding(self, table: torch.Tensor, indices: torch.Tensor, *_: Any) -> torch.Tensor:
        if indices.numel() and not 0 <= int(indices.min()) <= int(indices.max()) < len(table):
            raise IndexError("index out of range in self")
        return ((indices.unsqueeze(-1) + 1) * self._random(table, table.shape[1], 1).squeeze(1)).sin_()

    def _convolution(self, x: torch.Tensor, weight: torch.Tensor, bias: Any, *options: Any) -> torch.Tensor | None:
        *_, is_transposed, _, groups = options
        if is_transposed or groups != 1 or not is_hollow(weight):
            return None
        narrow = torch.convolution(x, self._random(weight, _RANK, *weight.shape[1:]), None, *options)
        wide = self._widened(narrow.movedim(1, -1), weight, len(weight))
        is_last = not x.is_contiguous() and x.movedim(1, -1).is_contiguous()
        result = (wide if bias is None else wide.add_(bias)).movedim(-1, 1)
        return result if is_last else result.contiguous()
