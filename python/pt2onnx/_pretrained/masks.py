"""Other spellings of transformers' helpers for masks, which hold for all sizes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import masking_utils

from pt2onnx._capture.context import attribute_set, replaced
from pt2onnx._record.tape import current_tape


def _recurrent_mask(config: Any, inputs_embeds: torch.Tensor, attention_mask: Any, *_: Any, **__: Any) -> Any:
    """Ones where transformers gives None, as it does for a single token. That would part the whole model in two."""
    if attention_mask is None or attention_mask.dim() != 2:
        return None
    count = inputs_embeds.shape[1]
    new = attention_mask.narrow(1, attention_mask.shape[1] - count, count)
    return new.masked_fill(torch.full((), count) == 1, 1)


def _broadcast(sees: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """In place of `vmap`, within which sizes are plain numbers."""

    def mask(*ranges: torch.Tensor) -> torch.Tensor:
        indices = [values.view([-1 if axis == own else 1 for axis in range(4)]) for own, values in enumerate(ranges)]
        return sees(*indices).expand([values.shape[0] for values in ranges])

    return mask


@contextlib.contextmanager
def masks_for_all_sizes() -> Iterator[None]:
    """Only while recording, so that the recorder holds the result against a run with the originals."""
    with contextlib.ExitStack() as stack:
        if current_tape():
            stack.enter_context(replaced(masking_utils.create_recurrent_attention_mask, _recurrent_mask))
            stack.enter_context(attribute_set(masking_utils, "_vmap_expansion_sdpa", _broadcast))
            stack.enter_context(attribute_set(masking_utils, "TransformGetItemToIndex", contextlib.nullcontext))
        yield
