"""The error that each layer adds to the model's results, when it alone is quantized."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._quantize.progress import with_progress
from pt2onnx._quantize.runner import Runner
from pt2onnx._quantize.samples import Sample
from pt2onnx._verify.compare import flattened

#: A layer that adds this much error stays in floats, whatever that costs.
_INTOLERABLE = 0.1
#: So do others that add this much, and this share of the sum of the squares, within a share of all the work.
_NOTICEABLE, _LARGE_SHARE, _SPARED_WORK = 0.005, 0.25, 0.03


@dataclass(frozen=True)
class RankedLayer:
    name: str
    operator: str
    bits: int
    error: float
    stays_float: bool = False


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The distance over the expected length. For integers, the share that differ."""
    if actual.shape != expected.shape:
        return 1.0
    if not expected.is_floating_point():
        return float((actual != expected).sum()) / max(expected.numel(), 1)
    a, b = actual.double(), expected.double()
    # A mask's numbers would hide all others.
    counts = ~((a == b) & (b.abs() > 1e30)) & ~(a.isnan() & b.isnan())
    distance, length = float((a - b)[counts].norm()), float(b[counts].norm())
    return math.inf if not math.isfinite(distance) else distance / length if length else float(distance > 0)


def rank_layers(runner: Runner, samples: Sequence[Sample]) -> list[RankedLayer]:
    """In the order of the survey."""
    session = runner.open(_core.Stage.trial)
    layers = runner.calibration.survey.layers

    def run(sample: Sample, index: int) -> list[Any]:
        return flattened(session.run(sample, {**runner.weights, _core.TRIAL_INPUT: torch.tensor(index)}))

    expected = [run(sample, -1) for sample in samples]
    ranked = []
    for index in with_progress("Ranking layers", range(len(layers))):
        squares = [
            relative_error(a, b) ** 2
            for sample, results in zip(samples, expected, strict=True)
            for a, b in zip(run(sample, index), results, strict=False)
        ]
        layer, error = layers[index], math.sqrt(sum(squares) / max(len(squares), 1))
        ranked.append(RankedLayer(layer.name, layer.type, layer.grid.bits, error))
    return ranked


def layers_to_spare(ranked: Sequence[RankedLayer], work: Sequence[float]) -> list[int]:
    """Floats between convolutions break a chain of integer kernels, so only an intolerable error is worth that."""
    worst_first = sorted(range(len(ranked)), key=lambda index: -ranked[index].error)
    spared = [index for index in worst_first[: math.ceil(len(ranked) / 4)] if ranked[index].error > _INTOLERABLE]
    rest = [index for index in worst_first if index not in spared]
    least = max(_NOTICEABLE**2, _LARGE_SHARE * sum(ranked[index].error ** 2 for index in rest))
    allowed = _SPARED_WORK * sum(work)
    convolutions = sum(item.operator == "Conv" for item in ranked)
    for index in rest:
        is_chained = ranked[index].operator == "Conv" and convolutions > 1
        if not is_chained and ranked[index].error ** 2 > least and 0 < work[index] <= allowed:
            spared.append(index)
            allowed -= work[index]
    return spared
