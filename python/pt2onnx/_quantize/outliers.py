"""What is done about the outliers of an activation, so that they do not set the step for all other numbers.

- Factors for its channels, which the weights are divided by. A channel with outliers shrinks (SmoothQuant), and its
  weights grow, so that they are rounded more finely (AWQ).
- A few channels are multiplied in floats. That serves where the weights of those channels are outliers too.
- Each row gets a scale of its own as the model runs. That serves where outliers belong to tokens.

Each candidate is judged by the noise that rounding would add to the layers' results.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from pt2onnx import _core
from pt2onnx._quantize.channels import Channels, RowScaling
from pt2onnx._quantize.layers import by_column, in_blocks, weight_of

#: The powers of a channel's weights and of its activations, whose quotient is its factor.
_POWERS = [(weights, reach) for reach in (0.25, 0.5, 0.75) for weights in (0.0, 0.25, 0.5)]
_POWERS_FOR_WEIGHTS_ALONE = [(power, power) for power in (0.15, 0.3, 0.4)]
#: What is left of the weights' noise once later columns have made up for earlier ones.
_UNCOMPENSATED = 0.5
#: By how many times a further pass over an activation has to cut the noise, and by how much of a layer's result.
#: Beside a convolution it is much dearer, and keeps kernels apart.
_WORTH_A_PASS, _WORTH_A_PASS_BY_CONVOLUTIONS, _NOTICEABLE_NOISE = 1.2, 4.0, 1e-3
_MOST_EXEMPT, _CHANNELS_PER_EXEMPT = 4, 32
_JUDGED_ROWS = 128
_GREATEST_FACTOR = 64.0
_TINY = 1e-30


@dataclass
class Remedy:
    importance: Tensor  #: The noise in the layers' results, for each unit of noise in a channel.
    kept: Tensor  #: 0 for the channels that are multiplied in floats, and 1 for the others.
    factors: Tensor | None = None
    factors_by_half: Sequence[Tensor] = ()  #: What each half of the samples would have led to.
    rows: RowScaling | None = None


class _Reader:
    """A layer that takes one of the activations."""

    def __init__(self, layer: _core.SurveyedLayer, channels: Channels) -> None:
        self._layer, weight = layer, weight_of(layer)
        self._energies = by_column(layer, channels.mean_squares() if layer.bias is None else channels.variances())
        self._energies *= channels.usual_share()
        squares, height = weight.square(), weight.shape[1]
        # Of a usual output: a few huge ones would make any noise look small.
        signals = (squares @ self._energies.mT).flatten()
        signal = float(signals.median() + signals.mean() / 100) * len(signals) + _TINY
        self.importance = squares.sum(1).view(-1, math.prod(layer.kernel)).sum(1) / signal
        # The rows with the largest weights are all judged, and a few stand for the rest.
        order = squares.amax((0, 2)).argsort(descending=True, stable=True)
        stride, largest = math.ceil(height / _JUDGED_ROWS), _JUDGED_ROWS // 8
        self._magnitudes = weight[:, torch.cat([order[:largest], order[largest::stride]])].abs()
        self._magnitudes[:, largest:] *= math.sqrt(stride)
        self._unit = _UNCOMPENSATED / signal / layer.grid.greatest**2 / 12

    def weight_noise(self, factors: Tensor, kept: Tensor) -> float:
        block = self._layer.grid.block
        peaks = in_blocks(self._magnitudes * by_column(self._layer, kept / factors), block).amax(-1)
        energies = in_blocks(self._energies * by_column(self._layer, kept * factors.square()), block).sum(-1)
        return self._unit * float((peaks.square() * energies).sum())


def _floored(x: Tensor, share: float) -> Tensor:
    """A channel that was silent on the samples need not be so on other inputs."""
    positive = x[x > 0]
    return x.clamp_min(share * float(positive.median())) if len(positive) else torch.ones_like(x)


class Remedies:
    """For activations that have to get the same one, and the layers that take them."""

    def __init__(
        self,
        survey: _core.Survey,
        activations: Sequence[Channels],
        readers: Sequence[tuple[_core.SurveyedLayer, Channels]],
    ) -> None:
        self._rounds, self._is_symmetric, self._activations = (
            survey.rounds_activations,
            survey.is_symmetric,
            activations,
        )
        self._readers = [_Reader(layer, channels) for layer, channels in readers]
        self._ones = torch.ones_like(activations[0].mean_squares())
        self._importance = torch.stack([item.importance for item in self._readers] or [self._ones]).sum(0)
        has_products = bool(readers) and not any(layer.kernel for layer, _ in readers)
        self._worth_a_pass = _WORTH_A_PASS if has_products else _WORTH_A_PASS_BY_CONVOLUTIONS

    def best(self, *, may_have_factors: bool, are_factors_free: bool, may_exempt: bool, may_scale_rows: bool) -> Remedy:
        all_powers = _POWERS if self._rounds else _POWERS_FOR_WEIGHTS_ALONE
        options: list[tuple[Remedy, int]] = []
        for kept in [self._ones, *self._exemptions()] if may_exempt else [self._ones]:
            passes = 0 if kept is self._ones else len(self._readers)
            options.append((Remedy(self._importance, kept), passes))
            for powers in all_powers if may_have_factors else ():
                factors, *by_half = (self._factors(powers, kept, half) for half in (None, 0, 1))
                options.append((Remedy(self._importance, kept, factors, by_half), passes + (not are_factors_free)))
        if may_scale_rows:
            options.append((Remedy(self._importance, self._ones, rows=self._activations[0].row_scaling()), 2))

        def cost(remedy: Remedy, passes: int) -> float:
            return self._noise(remedy) * self._worth_a_pass**passes + passes * _NOTICEABLE_NOISE

        return min(options, key=lambda option: cost(*option))[0]

    def _exemptions(self) -> list[Tensor]:
        count = min(_MOST_EXEMPT, len(self._ones) // _CHANNELS_PER_EXEMPT)
        scores = self._activations[0].extents(None) * _floored(self._importance.sqrt(), 1.0)
        return [self._ones.index_fill(0, scores.topk(count).indices, 0)] if count else []

    def _factors(self, powers: tuple[float, float], kept: Tensor, half: int | None) -> Tensor:
        reaches = [kept * (x.extents(half) if self._rounds else x.mean_squares().sqrt()) for x in self._activations]
        reach = _floored(torch.stack([x / (x.max() + _TINY) for x in reaches]).amax(0), 0.5)
        logarithms = powers[0] * _floored(kept * self._importance.sqrt(), 0.1).log() - powers[1] * reach.log()
        return (logarithms - logarithms.mean()).exp().clamp(1 / _GREATEST_FACTOR, _GREATEST_FACTOR)

    def _noise(self, remedy: Remedy) -> float:
        factors = self._ones if remedy.factors is None else remedy.factors
        noise = sum(reader.weight_noise(factors, remedy.kept) for reader in self._readers)
        if remedy.rows:
            return noise + (remedy.rows.usual_span / 255) ** 2 / 12 * float(self._importance.sum())
        if not self._rounds:
            return noise
        # Factors from half of the samples have to serve all of them.
        trials = [(x, factors) for x in self._activations for factors in remedy.factors_by_half or [self._ones]]
        return noise + sum(self._activation_noise(x, factors, remedy.kept) for x, factors in trials) / len(trials)

    def _activation_noise(self, channels: Channels, factors: Tensor, kept: Tensor) -> float:
        low, high = float((channels.lows * factors * kept).min()), float((channels.highs * factors * kept).max())
        step = (2 * max(high, -low) if self._is_symmetric else high - low) / 255
        return step**2 / 12 * float((kept * self._importance / factors.square()).sum())
