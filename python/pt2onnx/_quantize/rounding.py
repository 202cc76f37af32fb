"""Rounds a weight so that its products with real inputs change least.

Columns are rounded one after another, and each takes up what it can of the errors before it, as far as their inputs
move together. That is GPTQ's result, here from a single Cholesky factor.
"""

from __future__ import annotations

import torch
from torch import Tensor

from pt2onnx import _core
from pt2onnx._quantize.layers import in_blocks

#: Beyond this many columns, their products take more than a GiB.
_MOST_COLUMNS = 16384
_PANEL = 64
_ELEMENTS_AT_ONCE = 1 << 24
#: Of the step that a block's extreme asks for.
_STEP_SHARES = (1.0, 0.94, 0.88, 1.07)
_LEAST_SCALE = 1e-20


class Moments:
    """Of the vectors that a weight is multiplied by."""

    def __init__(self, groups: int, columns: int) -> None:
        self.count = 0
        self._sums, self._squares = torch.zeros(groups, 1, columns), torch.zeros(groups, 1, columns)
        self._products = torch.zeros(groups, columns, columns) if columns <= _MOST_COLUMNS else None
        self._waiting: list[Tensor] = []

    @staticmethod
    def bytes_for(groups: int, columns: int) -> int:
        return 4 * groups * columns**2 * (columns <= _MOST_COLUMNS)

    def add(self, vectors: Tensor) -> None:
        self.count += vectors.shape[1]
        self._sums += vectors.sum(1, keepdim=True)
        self._squares += vectors.square().sum(1, keepdim=True)
        self._waiting.append(vectors)
        if sum(item.shape[1] for item in self._waiting) >= 256:  # Fewer would be bound by memory.
            self._multiply_waiting()

    def _multiply_waiting(self) -> None:
        """Only the lower triangle is needed."""
        if self._waiting and self._products is not None:
            x = torch.cat(self._waiting, 1)
            for first in range(0, x.shape[2], 256):
                end = first + 256
                self._products[:, first:end, :end] += x[:, :, first:end].mT @ x[:, :, :end]
        self._waiting = []

    def means(self) -> Tensor:
        return self._sums / max(self.count, 1)

    def feedback(self, *, is_centred: bool) -> Feedback:
        """With a bias to take up the mean error, only the variation counts."""
        self._multiply_waiting()
        count, means = max(self.count, 1), self.means() * is_centred
        squares = self._squares / count
        energies = (squares - means.square()).clamp_min(0)
        # Few vectors show correlations that are not there, and miss columns that matter elsewhere.
        doubt = 0.01 + 0.3 * means.shape[2] / (means.shape[2] + count)
        floor = 0.05 * energies.median(2, keepdim=True).values + 1e-4 * (squares + squares.mean()) + _LEAST_SCALE
        energies = energies * (1 + doubt) + floor
        if self._products is None:
            return Feedback(energies)
        order = energies[:, 0].argsort(stable=True)
        matrix = self._products.tril().div_(count)
        matrix = matrix.add(matrix.mT).baddbmm_(means.mT, means, alpha=-1)
        matrix.diagonal(0, 1, 2).copy_(energies[:, 0])
        matrix = matrix.take_along_dim(order[:, :, None], 1).take_along_dim(order[:, None], 2)
        upper, failures = torch.linalg.cholesky_ex(matrix, upper=True)
        if failures.any():
            return Feedback(energies)
        return Feedback(energies, order, upper.div_(upper.diagonal(0, 1, 2).clone()[:, :, None]))


class Feedback:
    def __init__(self, energies: Tensor, order: Tensor | None = None, shares: Tensor | None = None) -> None:
        """In that order, which ends with the strongest inputs, column i takes `shares[i, j]` of a later one's error."""
        self._energies, self._order, self._shares = energies, order, shares

    def round(self, weight: Tensor, grid: _core.WeightGrid, least_scales: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The integers, the scales of their blocks, and what the weight has lost. That takes the weight's memory."""
        rows = max(1, _ELEMENTS_AT_ONCE // (weight.shape[0] * weight.shape[2]))
        integers, scales = [], []
        for part, least in zip(weight.split(rows, 1), least_scales.split(rows, 1), strict=True):
            found = self._scales(part, grid)
            scales.append(found.abs().maximum(least).clamp_min(_LEAST_SCALE).copysign(found))
            steps = scales[-1].repeat_interleave(grid.block or part.shape[2], 2)[:, :, : part.shape[2]]
            integers.append(self._integers(part, steps, grid).to(torch.int8))
            part -= integers[-1] * steps
        return torch.cat(integers, 1), torch.cat(scales, 1), weight

    def _scales(self, weight: Tensor, grid: _core.WeightGrid) -> Tensor:
        blocks, energies = in_blocks(weight, grid.block), in_blocks(self._energies, grid.block)
        energies = energies / energies.amax(-1, keepdim=True)
        low, high = blocks.amin(-1), blocks.amax(-1)
        if grid.has_signed_scales:
            full = torch.where(high > -low, high, low) / grid.least
        else:
            full = (high / grid.greatest).maximum(low / grid.least).abs()
        best, best_gain = full, torch.zeros_like(full)
        for share in _STEP_SHARES:
            integers = (blocks / (full * share)[..., None]).round_().clamp_(grid.least, grid.greatest)
            weighted = integers * energies
            along = (weighted * blocks).sum(-1)
            scale = along / (weighted * integers).sum(-1)
            is_better = along * scale > best_gain  # Never for a block of zeros, where it is NaN.
            best, best_gain = scale.where(is_better, best), (along * scale).where(is_better, best_gain)
        return best

    def _integers(self, weight: Tensor, steps: Tensor, grid: _core.WeightGrid) -> Tensor:
        if self._order is None or self._shares is None:
            return (weight / steps).round_().clamp_(grid.least, grid.greatest)
        groups, shares = torch.arange(len(weight))[:, None], self._shares
        columns, steps = weight.mT[groups, self._order], steps.mT[groups, self._order]
        errors, integers = columns.clone(), torch.empty_like(columns)
        for end in range(columns.shape[1], 0, -_PANEL):
            first = max(0, end - _PANEL)
            wanted = columns[:, first:end].baddbmm(shares[:, first:end, end:], errors[:, end:])
            for k in reversed(range(first, end)):
                target = wanted[:, k - first, None].baddbmm(shares[:, k, None, k + 1 : end], errors[:, k + 1 : end])
                integers[:, k] = target[:, 0].div_(steps[:, k]).round_().clamp_(grid.least, grid.greatest)
                errors[:, k].addcmul_(integers[:, k], steps[:, k], value=-1)
        return integers[groups, self._order.argsort()].mT
