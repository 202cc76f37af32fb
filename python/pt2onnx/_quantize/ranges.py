"""The range of an activation's integers: the one at which rounding and clipping together cost least."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pt2onnx import _core
from pt2onnx._quantize.channels import Channels, RowScaling
from pt2onnx._quantize.outliers import Remedy

_BINS = 2048
_SHARES = torch.logspace(0, -1, 33)  # Of each end of all that was seen.
#: A few dozen samples understate the tails, so a clipped number counts for this many.
_CLIPPING_PENALTY = 4.0
_LEAST_SCALE = 1e-12


@dataclass(frozen=True)
class Range:
    scale: float
    zero_point: int
    least: int
    rows: RowScaling | None = None

    @staticmethod
    def of_rows(rows: RowScaling, is_symmetric: bool) -> Range:
        zero_point = 128 if is_symmetric else math.ceil(255 * rows.below / (1 + rows.below))
        return Range(1 / (255 - zero_point), zero_point - 128 * is_symmetric, -128 * is_symmetric, rows)

    def choice(self) -> _core.RangeChoice:
        floor, below = (self.rows.floor, self.rows.below) if self.rows else (0, 0)
        return _core.RangeChoice(self.scale, self.zero_point, floor, below == 1)

    def errors(self, x: Tensor) -> Tensor:
        first = self.least - self.zero_point
        return (x / self.scale).round_().clamp_(first, first + 255).mul_(self.scale).sub_(x)


class Histogram:
    """Of activations times their factors, each counted by what an error in its channel costs.

    A sample gets the factors of the other half, so it is as much of a surprise as a later input will be.
    """

    def __init__(self, channels: Channels, remedy: Remedy) -> None:
        ones = torch.ones_like(remedy.importance)
        self._factors = torch.stack(list(reversed(remedy.factors_by_half)) or [ones, ones]) * remedy.kept
        costs = remedy.kept * remedy.importance / (ones if remedy.factors is None else remedy.factors.square())
        self._costs = (costs / costs.mean()).nan_to_num(1.0) + 1e-3 * remedy.kept
        self._low = float((channels.lows * self._factors).min())
        self._high = float((channels.highs * self._factors).max())
        self._width = max((self._high - self._low) / _BINS, _LEAST_SCALE)
        self._counts = torch.zeros(_BINS, dtype=torch.float64)

    def add(self, x: Tensor, half: int) -> None:
        bins = (x * (self._factors[half] / self._width)).sub_(self._low / self._width).clamp_(0, _BINS - 1).short()
        costs = (x != 0) * self._costs  # Zero is exact in any range.
        self._counts += bins.flatten().bincount(costs.flatten(), _BINS)

    def best_range(self, is_symmetric: bool) -> Range:
        if self._low == self._high:
            return Range(1 / 255, 0, -128 if is_symmetric else 0)
        centres = self._low + self._width * (torch.arange(_BINS, dtype=torch.float64) + 0.5)
        reach = max(self._high, -self._low)
        lows, highs = (_SHARES.double() * end for end in ((-reach, reach) if is_symmetric else (self._low, self._high)))
        below = (lows[:, None] - centres).clamp_min(0).square() @ self._counts
        above = (centres - highs[:, None]).clamp_min(0).square() @ self._counts
        rounding = ((highs - lows[:, None]) / 255).square() / 12 * self._counts.sum()
        errors = rounding + _CLIPPING_PENALTY * (below[:, None] + above)
        if is_symmetric:
            return Range(max(float(highs[errors.diagonal().argmin()]) / 127, _LEAST_SCALE), 0, -128)
        first, last = divmod(int(errors.argmin()), len(highs))
        return _unsigned_range(float(lows[first]), float(highs[last]))


def _unsigned_range(low: float, high: float) -> Range:
    scale = max((high - low) / 255, _LEAST_SCALE)
    zero_point = round(-low / scale)
    # A runtime drops a Clip only if no integer stands for a number beyond its ends.
    inside = min(end / steps for end, steps in ((-low, zero_point), (high, 255 - zero_point)) if steps) * (1 - 1e-6)
    return Range(inside if inside > 0.99 * scale else scale, zero_point, 0)
