"""Finds the types of a custom operator's results by running it, where no capture recorded them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._capture.trees import tensors_in
from pt2onnx._lowerings import calls
from pt2onnx._tensors import dtype_name, dtype_named

MakeTensor = Callable[[_core.TensorType], torch.Tensor]


def _run(function: Callable[[MakeTensor], Any], device: str, step: int) -> tuple[list[torch.Tensor], dict[str, int]]:
    """Gives each dynamic size another multiple of `step`."""
    sizes: dict[str, int] = {}
    generator = torch.Generator().manual_seed(step)

    def make(type: _core.TensorType) -> torch.Tensor:
        shape = [sizes.setdefault(n, step * (len(sizes) + 1)) if isinstance(n, str) else n for n in type.shape]
        dtype = dtype_named(type.dtype)
        if device == "meta" or not dtype.is_floating_point:
            return torch.zeros(shape, dtype=dtype, device=device)
        return torch.rand(shape, generator=generator).to(dtype)

    with torch.no_grad():
        return tensors_in(function(make)), sizes


def _types(function: Callable[[MakeTensor], Any], device: str) -> list[_core.TensorType]:
    (first, first_sizes), (second, second_sizes) = _run(function, device, 16), _run(function, device, 24)
    names = {(size, second_sizes[name]): name for name, size in first_sizes.items()}
    return [
        _core.TensorType(
            dtype_name(a.dtype), [m if m == n else names.get((m, n), "") for m, n in zip(a.shape, b.shape, strict=True)]
        )
        for a, b in zip(first, second, strict=True)
    ]


def probe(function: Callable[[MakeTensor], Any]) -> list[_core.TensorType]:
    """Calls `function(make_tensor)` at two sets of sizes. If that takes real tensors, any size may depend on them."""
    try:
        return _types(function, "meta")
    except Exception:
        return [_core.TensorType(type.dtype, [""] * len(type.shape)) for type in _types(function, "cpu")]


def find_result_types(call: _core.Call, run: Callable[..., Any] | None = None) -> list[_core.TensorType]:
    """Empty if PyTorch cannot tell either. `run` is for an operator that PyTorch does not know."""

    def function(make: MakeTensor) -> Any:
        def replace(value: calls.Symbolic) -> Any:
            return make(value.type) if value.is_tensor else _unknown_number()

        if run is None:
            return calls.run(call, replace)
        return run(*(calls.replace_symbolic(calls.python_value(item), replace) for item in call.arguments))

    try:
        return probe(function)
    except Exception:
        return []


def _unknown_number() -> Any:
    raise ValueError("an argument is a number that only the running model knows")
