"""Parts of PyTorch that hide their control flow, as ordinary Python. The recorder follows this as it does a model."""

from __future__ import annotations

from typing import Any

import torch

from pt2onnx._record.tape import current_tape


def reduce(function: Any, items: Any, start: Any) -> Any:
    for item in items:
        start = function(start, item)
    return start


def listed(items: Any) -> Any:
    results = []
    for item in items:
        results.append(item)
    return results


def accumulate(function: Any, items: Any, start: Any) -> Any:
    results = [start]
    for item in items:
        start = function(start, item)
        results.append(start)
    return results


def repeated(items: Any, times: Any) -> Any:
    results: list[Any] = []
    for _ in range(times):
        results.extend(items)
    return results


def cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    return true_fn(*operands) if pred else false_fn(*operands)


def while_loop(cond_fn: Any, body_fn: Any, carried_inputs: Any) -> Any:
    carried = tuple(carried_inputs)
    while cond_fn(*carried):
        carried = tuple(body_fn(*carried))
    return carried


def broadcast_shapes(*shapes: Any) -> Any:
    nothing = torch.zeros(())
    views = [nothing.expand([shape] if isinstance(shape, int) else shape) for shape in shapes]
    return torch.broadcast_tensors(nothing, *views)[0].shape


def flex_attention(query: Any, key: Any, value: Any, score_mod: Any = None, block_mask: Any = None, **rest: Any) -> Any:
    """The positions are whole tensors that broadcast, where PyTorch maps the functions over single ones."""
    if rest.get("enable_gqa"):
        key, value = (part.repeat_interleave(query.shape[1] // part.shape[1], 1) for part in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if rest.get("scale") is None else rest["scale"])
    positions = [
        torch.arange(size, device=query.device).view([-1 if other == axis else 1 for other in range(4)])
        for axis, size in enumerate(scores.shape)
    ]
    if score_mod is not None:
        scores = score_mod(scores, *positions)
    if block_mask is not None:
        scores = scores.masked_fill(~block_mask.mask_mod(*positions), -torch.inf)
    weights = scores.softmax(-1).masked_fill((scores == -torch.inf).all(-1, keepdim=True), 0)
    result = weights.to(value.dtype) @ value
    return (result, scores.logsumexp(-1)) if rest.get("return_lse") else result


def encode(
    self: Any, forward: Any, src: Any, mask: Any = None, src_key_padding_mask: Any = None, is_causal: Any = None
) -> Any:
    """nn.TransformerEncoder. If all padding comes last, it runs on nested tensors, which zeroes those positions."""
    is_packed = (
        current_tape() is not None
        and torch.backends.mha.get_fastpath_enabled()
        and getattr(self, "use_nested_tensor", False)
        and not (self.layers[0].training or torch.is_autocast_enabled() or torch.is_grad_enabled())
        and (src.dim(), mask is None, src_key_padding_mask is None) == (3, True, False)
    )
    if not is_packed:
        return forward(self, src, mask, src_key_padding_mask, is_causal)
    padding = src_key_padding_mask
    tail = torch.arange(src.shape[1], device=src.device) >= padding.logical_not().sum(1, keepdim=True)
    is_aligned = (tail == padding.bool()).all() | (not getattr(self, "mask_check", True))
    padding = torch.where(is_aligned, tail if padding.dtype == torch.bool else (~tail).to(padding.dtype).log(), padding)
    for layer in self.layers:
        src = layer(src, is_causal=bool(is_causal), src_key_padding_mask=padding)
    src = src.masked_fill((tail & is_aligned)[..., None], 0)
    return src if self.norm is None else self.norm(src)
