"""Chooses remedies for outliers, ranges, integers and biases, in three sweeps over the samples."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from pt2onnx import _core
from pt2onnx._quantize.channels import Channels, by_channel, half_of
from pt2onnx._quantize.layers import by_column, numbers_of, patches, tensor_of, weight_of, window_of
from pt2onnx._quantize.outliers import Remedies, Remedy
from pt2onnx._quantize.progress import with_progress
from pt2onnx._quantize.ranges import Histogram, Range
from pt2onnx._quantize.rounding import Feedback, Moments
from pt2onnx._quantize.runner import Runner
from pt2onnx._quantize.samples import unfit

#: For the moments of one sweep. A larger model takes more sweeps.
_MOMENT_BYTES = 1 << 30
_LEAST_VECTORS, _VECTORS_PER_COLUMN = 8192, 4
_GREATEST_BIAS = 2.0**30  # In the 32 bits that the sums have too.


class LayerChoices:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._session = runner.open(_core.Stage.survey)
        self._survey = runner.calibration.survey
        self.layers, self._activations = self._survey.layers, self._survey.activations
        self._users: dict[int, list[int]] = collections.defaultdict(list)
        for index, layer in enumerate(self.layers):
            self._users[layer.matrix].append(index)
        self._channels = self._measure_channels()
        self._group_factors: list[Tensor | None] = [None] * len(self._survey.is_free)
        self._remedies = self._choose_remedies()
        self._ranges = self._choose_ranges() if self._survey.rounds_activations else []
        self.chosen = [_core.LayerChoice(None, None, None) for _ in self.layers]
        for batch in self._batches():
            self._round_weights(batch)
        del self._session

    def choices(self) -> _core.Choices:
        ranges = [item.choice() for item in self._ranges]
        return _core.Choices(self.chosen, ranges, [x if x is None else numbers_of(x) for x in self._group_factors])

    def work(self, index: int) -> float:
        """About how many multiplications the layer takes for each sample."""
        layer = self.layers[index]
        return 0 if layer.input < 0 else math.prod(layer.rows.sizes) * self._vectors(layer) / len(self._runner.samples)

    def _vectors(self, layer: _core.SurveyedLayer) -> float:
        return self._channels[layer.input].places / math.prod(layer.strides)

    def _sweep(self, label: str) -> Iterator[tuple[int, int, list[Tensor]]]:
        for index, tensors in self._runner.sweep(label, self._session, len(self._activations)):
            yield index, half_of(index, len(self._runner.samples)), tensors

    def _measure_channels(self) -> list[Channels]:
        found: list[Channels] = []
        for index, half, tensors in self._sweep("Measuring channels"):
            rows = [by_channel(x, item.axis) for x, item in zip(tensors, self._activations, strict=True)]
            found = found or [Channels(x.shape[1]) for x in rows]
            for channels, x in zip(found, rows, strict=True):
                channels.add(x, half)
                if not channels.is_finite:
                    for layer in self.layers:
                        weight_of(layer)  # The fault may be a weight's.
                    raise unfit(index, "it leads to a NaN or an infinity inside the model")
        return found

    def _choose_remedies(self) -> list[Remedy]:
        """For each activation. Those of a group have the same."""
        members: dict[int, list[int]] = collections.defaultdict(list)
        for index, item in enumerate(self._activations):
            members[item.group if item.group >= 0 else -1 - item.range_of].append(index)
        found: dict[int, Remedy] = {}
        for group, indices in with_progress("Moving outliers", list(members.items())):
            readers = [(layer, self._channels[layer.input]) for layer in self.layers if layer.input in indices]
            alone = self._activations[indices[0]] if len(indices) == 1 else None
            remedy = Remedies(self._survey, [self._channels[index] for index in indices], readers).best(
                may_have_factors=group >= 0,
                are_factors_free=group >= 0 and self._survey.is_free[group],
                may_exempt=bool(alone and alone.may_exempt_channels),
                may_scale_rows=bool(alone and alone.may_scale_rows),
            )
            found |= dict.fromkeys(indices, remedy)
            if group >= 0:
                self._group_factors[group] = remedy.factors
        return [found[index] for index in range(len(self._activations))]

    def _choose_ranges(self) -> list[Range]:
        owners = [item.range_of for item in self._activations]
        is_symmetric, remedies = self._survey.is_symmetric, self._remedies
        ranges = {owner: Range.of_rows(rows, is_symmetric) for owner in owners if (rows := remedies[owner].rows)}
        histograms = {i: Histogram(self._channels[i], remedies[i]) for i in owners if i not in ranges}
        for _, half, tensors in self._sweep("Choosing ranges"):
            for x, item in zip(tensors, self._activations, strict=True):
                if item.range_of in histograms:
                    histograms[item.range_of].add(by_channel(x, item.axis), half)
        ranges |= {owner: item.best_range(is_symmetric) for owner, item in histograms.items()}
        return [ranges[owner] for owner in owners]

    def _seen_users(self, matrix: int) -> list[_core.SurveyedLayer]:
        return [self.layers[index] for index in self._users[matrix] if self.layers[index].input >= 0]

    def _batches(self) -> Iterator[list[list[int]]]:
        """Each has lists of the matrices that multiply the same vectors."""
        alike: dict[object, list[int]] = collections.defaultdict(list)
        for matrix in self._users:
            users = self._seen_users(matrix)
            if users and not users[0].is_tied and len({layer.groups for layer in users}) == 1:
                alike[tuple((layer.input, window_of(layer)) for layer in users)].append(matrix)
        batch: list[list[int]] = []
        taken = 0
        for matrices in alike.values():
            needed = Moments.bytes_for(*self._moment_sizes(matrices[0]))
            if batch and taken + needed > _MOMENT_BYTES:
                yield batch
                batch, taken = [], 0
            batch.append(matrices)
            taken += needed
        if batch:
            yield batch

    def _moment_sizes(self, matrix: int) -> tuple[int, int]:
        return self._seen_users(matrix)[0].groups, self.layers[matrix].rows.sizes[1]

    def _as_rounded(self, activation: int, x: Tensor) -> Tensor:
        remedy, axis = self._remedies[activation], self._activations[activation].axis
        factors = remedy.kept if remedy.factors is None else remedy.kept * remedy.factors
        return x * factors.view(-1, *[1] * (x.dim() - 1 - axis))

    def _round_weights(self, batch: list[list[int]]) -> None:
        moments = {matrices[0]: Moments(*self._moment_sizes(matrices[0])) for matrices in batch}
        inputs = {layer.input for matrix in moments for layer in self._seen_users(matrix)}
        drifts = {index: torch.zeros_like(self._remedies[index].importance) for index in inputs}
        generator = torch.Generator().manual_seed(0)
        for _, _, tensors in self._sweep("Measuring correlations"):
            for index in inputs:
                tensors[index] = self._as_rounded(index, tensors[index])
                if self._ranges and not self._ranges[index].rows:
                    errors = self._ranges[index].errors(by_channel(tensors[index], self._activations[index].axis))
                    drifts[index] += errors.sum(0) / max(self._channels[index].places, 1)
            for matrix, sums in moments.items():
                for layer in self._seen_users(matrix):
                    wanted = max(_LEAST_VECTORS, _VECTORS_PER_COLUMN * layer.rows.sizes[1])
                    share, axis = wanted / max(self._vectors(layer), 1), self._activations[layer.input].axis
                    sums.add(patches(layer, tensors[layer.input], axis, share, generator))
        for matrices in with_progress("Rounding weights", batch):
            sums = moments.pop(matrices[0])
            feedback = sums.feedback(is_centred=all(map(self._has_own_bias, matrices)))
            for matrix in matrices:
                self._round_weight(matrix, feedback, sums.means(), drifts[self._seen_users(matrix)[0].input])

    def _has_own_bias(self, matrix: int) -> bool:
        return len(self._users[matrix]) == 1 and self.layers[matrix].bias is not None

    def _round_weight(self, matrix: int, feedback: Feedback, means: Tensor, drift: Tensor) -> None:
        """`drift` is the mean error that rounding gives each channel of the input."""
        layer = self._seen_users(matrix)[0]
        weight, remedy = weight_of(layer), self._remedies[layer.input]
        if remedy.factors is not None:
            weight /= by_column(layer, remedy.factors)
        exempt = (remedy.kept == 0).nonzero().flatten()
        floats = weight[:, :, exempt]
        weight[:, :, exempt] = 0
        column = (*weight.shape[:2], 1)
        bias = torch.zeros(column) if layer.bias is None else tensor_of(layer.bias).view(column)
        drifts = by_column(layer, drift).mT
        bias -= weight @ drifts
        least = bias.abs() / (self._ranges[layer.input].scale * _GREATEST_BIAS if self._ranges else math.inf)
        integers, scales, lost = feedback.round(weight, layer.grid, least.nan_to_num(0, 0))
        bias += lost @ (means.mT + drifts)
        if layer.result_group >= 0 and (factors := self._group_factors[layer.result_group]) is not None:
            scales, bias, floats = (x * factors.view(column) for x in (scales, bias, floats))
        corrected = numbers_of(bias.flatten()) if self._has_own_bias(matrix) else None
        parts = numbers_of(integers.flatten(0, 1)), numbers_of(scales.flatten(0, 1))
        for user in self._users[matrix]:
            self.chosen[user] = _core.LayerChoice(*parts, corrected)
            if len(exempt):
                self.chosen[user].float_columns = exempt.tolist()
                self.chosen[user].float_weights = numbers_of(floats[0].T)
