"""Operators that need no rule of their own: they only move elements, or are made of others."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from pt2onnx._record.gradients.rules import NoRuleError, Tensor

#: They only copy elements of `self`, or fill in constants.
MOVES = set(
    """flip roll repeat tile repeat_interleave narrow diagonal diag diag_embed tril triu unfold movedim moveaxis
    swapaxes split split_with_sizes chunk unbind tensor_split pad constant_pad_nd take take_along_dim masked_select
    pixel_shuffle pixel_unshuffle rot90""".split()
)


def moved_back(move: Callable[..., Any], seeds: list[Any], given: dict[str, Any]) -> Any:
    """The same call on the elements' numbers shows where each has gone. Constants get the number 0."""
    source = given["self"]
    numbers = torch.arange(1, source.numel() + 1, device=source.device).view(source.shape)
    rest = {key: value for key, value in given.items() if key != "value"}
    places = move(**{**rest, "self": numbers})
    total = source.new_zeros(source.numel() + 1)
    for seed, place in zip(seeds, places if isinstance(places, list | tuple) else [places], strict=True):
        total = total if seed is None else total.index_add(0, place.flatten(), seed.flatten())
    return total[1:].view(source.shape)


def _normalized(x: Tensor, axes: Any, eps: float) -> Any:
    centred = x - x.mean(axes, keepdim=True)
    return centred * (centred.square().mean(axes, keepdim=True) + eps).rsqrt()


def _by_channel(x: Tensor, factors: Any) -> Any:
    return x if factors is None else x * factors.view(-1, *[1] * (x.dim() - 2))


def _variance(
    self: Tensor, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None
) -> Any:
    squares = (self - self.mean(dim, keepdim=True)).square().sum(dim, keepdim=keepdim)
    return squares / (self.numel() // squares.numel() - (int(unbiased) if correction is None else correction))


def _batch_norm(input: Tensor, running_var: Any, training: bool, eps: float, weight: Any = None, **_: Any) -> Any:
    if training:
        return _by_channel(_normalized(input, [0, *range(2, input.dim())], eps), weight)
    return _by_channel(_by_channel(input, (running_var + eps).rsqrt()), weight)


def _group_norm(input: Tensor, num_groups: int, weight: Any = None, eps: float = 1e-5, **_: Any) -> Any:
    return _by_channel(_normalized(input.reshape(input.shape[0], num_groups, -1), -1, eps).reshape(input.shape), weight)


def _rms_norm(input: Tensor, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    squares = input.square().mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    return (
        input
        * (squares + (torch.finfo(input.dtype).eps if eps is None else eps)).rsqrt()
        * (1 if weight is None else weight)
    )


def _attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Any = None, scale: Any = None, **rest: Any) -> Any:
    if rest.get("dropout_p") or rest.get("enable_gqa"):
        raise NoRuleError
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if rest.get("is_causal"):
        attn_mask = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril()
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    return scores.softmax(-1) @ value


#: Each has the gradients of its operator, and is made of those that have rules. It may be off by a constant.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "addmm": lambda self, mat1, mat2, beta=1, alpha=1: beta * self + alpha * (mat1 @ mat2),
    "addcmul": lambda self, tensor1, tensor2, value=1: self + value * tensor1 * tensor2,
    "batch_norm": _batch_norm,
    "cdist": lambda x1, x2, p=2, **_: (x1.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1),
    "cosine_similarity": lambda x1, x2, dim=1, eps=1e-8: (
        F.normalize(x1, dim=dim, eps=eps) * F.normalize(x2, dim=dim, eps=eps)
    ).sum(dim),
    "group_norm": _group_norm,
    "hypot": lambda self, other: (self * self + other * other).sqrt(),
    "lerp": lambda self, end, weight: self + weight * (end - self),
    "mish": lambda self: self * F.softplus(self).tanh(),
    "mse_loss": lambda self, target, reduction=1: (torch.clone, torch.mean, torch.sum)[reduction]((self - target) ** 2),
    "outer": lambda self, vec2: self[:, None] * vec2,
    "pairwise_distance": lambda x1, x2, p=2, eps=1e-6, keepdim=False: (x1 - x2 + eps).norm(p, -1, keepdim),
    "rms_norm": _rms_norm,
    "scaled_dot_product_attention": _attention,
    "std": lambda **given: _variance(**given).sqrt(),
    "var": _variance,
}
