"""Has a language model's head work on one position only, which saves most of its cost on a prompt."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

Pick = Callable[[torch.Tensor], torch.Tensor]


def last_unmasked(mask: torch.Tensor) -> Pick:
    """So padding may be on either side. `mask` is that of the new tokens."""
    index = (mask * torch.arange(1, mask.shape[1] + 1)).argmax(1)
    return lambda states: states[torch.arange(states.shape[0]), index].unsqueeze(1)


def last(states: torch.Tensor) -> torch.Tensor:
    return states[:, -1:]


def call_picking(model: Any, pick: Pick | None, **arguments: Any) -> tuple[torch.Tensor, Any]:
    """The logits at the picked position, or at all, and the whole result."""
    head, picked = model.get_output_embeddings(), []

    def before_head(_: Any, args: tuple[Any, ...]) -> Any:
        if pick is None or not args or args[0].dim() != 3:
            return None
        picked.append(True)
        return pick(args[0]), *args[1:]

    hook = head.register_forward_pre_hook(before_head) if isinstance(head, torch.nn.Module) else None
    try:
        result = model(**arguments, return_dict=True)
    finally:
        if hook:
            hook.remove()
    return result.logits if picked or pick is None else pick(result.logits), result
