"""How far one result is from another."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx._capture.trees import leaves_of
from pt2onnx._runtime import as_tensor
from pt2onnx._tensors import dtype_name

_TOLERANCES = {torch.bfloat16: 5e-2, torch.float16: 1e-2}
_DEFAULT_TOLERANCE = 1e-3
_GAP, _NEXT_TO_NOTHING = 100, 1e-2


@dataclass(frozen=True)
class Difference:
    agrees: bool
    absolute: float = 0.0
    relative: float = 0.0  #: To the largest magnitude in PyTorch's result.
    note: str = ""

    def __str__(self) -> str:
        return self.note or f"largest error {self.absolute:.2e}, or {self.relative:.2e} of the largest value"


def flattened(result: Any) -> list[torch.Tensor]:
    return [as_tensor(leaf) for leaf in leaves_of(result) if isinstance(leaf, torch.Tensor | int | float)]


def tolerance_for(values: Iterable[Any]) -> float:
    """The narrowest float that takes part decides."""
    dtypes = (value.dtype for value in values if isinstance(value, torch.Tensor))
    return max((_TOLERANCES.get(dtype, _DEFAULT_TOLERANCE) for dtype in dtypes), default=_DEFAULT_TOLERANCE)


def _type_of(tensor: torch.Tensor) -> str:
    return f"{dtype_name(tensor.dtype)}{list(tensor.shape)}"


def _large(magnitudes: torch.Tensor) -> float:
    """The largest that no gap of `_GAP` times parts from the smaller ones, among those that are not next to nothing."""
    values = magnitudes[magnitudes > _NEXT_TO_NOTHING].sort().values
    gaps = (values[1:] > _GAP * values[:-1]).nonzero()
    return float(values[gaps[0]]) if len(gaps) else float(magnitudes.max())


def all_agree(actual: list[Any], expected: list[Any]) -> bool:
    """For two runs in PyTorch."""
    ours, theirs = flattened(actual), flattened(expected)
    tolerance = tolerance_for(theirs)
    return len(ours) == len(theirs) and all(
        (a.dtype == b.dtype and torch.equal(a, b)) or compare(a, b, tolerance).agrees
        for a, b in zip(ours, theirs, strict=True)
    )


def compare(actual: torch.Tensor, expected: torch.Tensor, tolerance: float, *, is_random: bool = False) -> Difference:
    """Floats agree within `tolerance` times the sum of their own magnitude and a tenth of a large one.

    That is the largest, unless it towers over most others, as a mask's -1e9 does.
    """
    if _type_of(actual) != _type_of(expected):
        return Difference(False, math.inf, math.inf, f"{_type_of(actual)}, where PyTorch gives {_type_of(expected)}")
    if is_random:
        return Difference(True, note="random: only its dtype and shape are compared")
    if expected.numel() == 0:
        return Difference(True)
    a, b = actual.double(), expected.double()
    is_same = (a == b) | (a.isnan() & b.isnan())
    magnitude = b.abs().nan_to_num(0.0, 0.0)
    error = (a - b).abs().nan_to_num(math.inf, math.inf).masked_fill(is_same, 0.0)
    largest_error, largest = float(error.max()), float(magnitude.max())
    if expected.is_floating_point():
        agrees = bool((error <= tolerance * (magnitude + _large(magnitude) / 10 + 1e-4)).all())
    else:
        agrees = torch.equal(actual, expected)
    return Difference(agrees, largest_error, largest_error / largest if largest else largest_error)
