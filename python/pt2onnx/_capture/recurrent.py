"""Keeps a recurrent layer's length dynamic under torch.export.

PyTorch finds such a layer's output shape by running it step by step, which fixes the length. The graph holds the
whole operator either way, so while capturing, a rule that only gives shapes takes that kernel's place.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

_KEY = torch._C.DispatchKey.CompositeImplicitAutograd


def _shapes_only(original: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(input: torch.Tensor, hx: Any, *rest: Any) -> Any:
        if all(isinstance(size, int) for size in input.shape):
            return original(input, hx, *rest)
        *_, bidirectional, batch_first = rest
        states = list(hx) if isinstance(hx, list | tuple) else [hx]
        steps = input.transpose(0, 1) if batch_first else input
        output = input.new_empty(*steps.shape[:2], states[0].shape[2] * (2 if bidirectional else 1))
        return output.transpose(0, 1) if batch_first else output, *(state.new_empty(state.shape) for state in states)

    return kernel


@contextlib.contextmanager
def dynamic_lengths() -> Iterator[None]:
    import torch._decomp  # It registers the kernels.

    operators = [getattr(torch.ops.aten, name).input for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")]
    originals = {operator: operator.py_kernels[_KEY] for operator in operators if _KEY in operator.py_kernels}

    def install(kernels: dict[Any, Callable[..., Any]]) -> None:
        for operator, kernel in kernels.items():
            operator.py_kernels[_KEY] = kernel
            operator._dispatch_cache.clear()

    install({operator: _shapes_only(kernel) for operator, kernel in originals.items()})
    try:
        yield
    finally:
        install(originals)
