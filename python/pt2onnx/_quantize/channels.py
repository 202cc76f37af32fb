"""What each channel of an activation has been."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor

_FLOOR_OVER_LOW, _LEAST_FLOOR = 8.0, 1e-20


@dataclass(frozen=True)
class RowScaling:
    """Each row is divided by its own extreme as the model runs, so a token with outliers costs the others nothing."""

    floor: float
    below: float  #: The rows then lie between minus this and 1.
    usual_span: float


def by_channel(x: Tensor, axis: int) -> Tensor:
    """As [places, channels]."""
    return x.movedim(axis, -1).reshape(-1, x.shape[axis])


def half_of(index: int, count: int) -> int:
    """Like samples tend to be neighbours, so the halves are not interleaved."""
    return int(2 * index >= count)


class Channels:
    """Kept for each half of the samples, so that what is fitted to one can be judged on the other."""

    def __init__(self, count: int) -> None:
        self.lows, self.highs = torch.zeros(2, count), torch.zeros(2, count)
        self._sums = torch.zeros(count, dtype=torch.float64)
        self._squares = torch.zeros_like(self._sums)
        self._places = [0, 0]
        # Of the rows that are not all zeros: the logarithms of their greatest elements, magnitudes and lengths.
        self._row_logarithms, self._rows = torch.zeros(3, dtype=torch.float64), 0

    def add(self, x: Tensor, half: int) -> None:
        if len(x):
            self.lows[half] = self.lows[half].minimum(x.amin(0))
            self.highs[half] = self.highs[half].maximum(x.amax(0))
            self._sums += x.sum(0)
            squares = x.square()
            self._squares += squares.sum(0)
            self._places[half] += len(x)
            highs = x.amax(1)
            magnitudes = highs.maximum(-x.amin(1))
            rows = torch.stack([highs.maximum(magnitudes / 8), magnitudes, squares.sum(1).sqrt()])[:, magnitudes > 0]
            self._row_logarithms += rows.clamp_min(_LEAST_FLOOR).log().sum(1)
            self._rows += rows.shape[1]

    @property
    def places(self) -> int:
        return sum(self._places)

    @property
    def is_finite(self) -> bool:
        return bool(self._squares.isfinite().all())

    def extents(self, half: int | None) -> Tensor:
        extents = self.highs.maximum(-self.lows)
        return extents.amax(0) if half is None or not self._places[half] else extents[half]

    def _usual_row(self) -> list[float]:
        return (self._row_logarithms / max(self._rows, 1)).exp().tolist()

    def usual_share(self) -> float:
        """Of the mean square, what a usual row has. A few huge rows make this small."""
        mean = float(self._squares.sum()) / max(self._rows, 1)
        return min(1.0, self._usual_row()[2] ** 2 / mean) if mean else 1.0

    def row_scaling(self) -> RowScaling:
        """The better kind. After a Relu or a Gelu, the greatest element says all."""
        low, (high, magnitude, _) = -float(self.lows.min()), self._usual_row()
        floor = _FLOOR_OVER_LOW * low + _LEAST_FLOOR
        one_sided = RowScaling(floor, low / floor, math.hypot(high, floor) * (1 + low / floor))
        return min(one_sided, RowScaling(_LEAST_FLOOR, 1.0, 2 * magnitude), key=lambda item: item.usual_span)

    def mean_squares(self) -> Tensor:
        return (self._squares / max(self.places, 1)).float()

    def variances(self) -> Tensor:
        """Never quite 0: a channel that has been constant may not stay so."""
        squares = self.mean_squares()
        return (squares - (self._sums / max(self.places, 1)).float().square()).maximum(squares / 100)
