"""The stages of a calibration, in their order."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

import torch

from pt2onnx import _core
from pt2onnx._errors import bad_argument
from pt2onnx._quantize.layer_choices import LayerChoices
from pt2onnx._quantize.ranking import RankedLayer, layers_to_spare, rank_layers
from pt2onnx._quantize.runner import Runner
from pt2onnx._quantize.samples import spread

#: Ranking runs the model once for each layer and sample. It takes as many samples as these multiplications allow.
_RANKING_WORK, _MOST_RANKING_SAMPLES = 4e11, 8


def require_use(options: _core.Options) -> None:
    if not options.quantize and not options.dtype:
        raise bad_argument("calibration data has no use without --quantize or --dtype")


def calibrate(runner: Runner, options: _core.Options) -> list[RankedLayer]:
    """Fills in the runner's calibration. Gives the ranking of the layers, if that was needed."""
    runner.calibration.peaks, runner.calibration.choices = None, None
    with torch.no_grad(), torch.autocast("cpu", enabled=False), torch.device("cpu"), _in_float32():
        if options.narrow_dtype == "float16":
            runner.calibration.peaks = _peaks(runner)
        return _choose_layers(runner) if options.quantize else []


@contextlib.contextmanager
def _in_float32() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _peaks(runner: Runner) -> list[float]:
    session = runner.open(_core.Stage.peaks)
    return torch.stack([peaks for _, (peaks,) in runner.sweep("Measuring ranges", session, 1)]).amax(0).tolist()


def _choose_layers(runner: Runner) -> list[RankedLayer]:
    found = LayerChoices(runner)
    runner.calibration.choices = found.choices()
    work = [found.work(index) for index in range(len(found.layers))]
    if not runner.calibration.survey.rounds_activations or not any(work):
        return []
    count = max(1, min(_MOST_RANKING_SAMPLES, int(_RANKING_WORK / (sum(work) * len(work)))))
    ranked = rank_layers(runner, spread(runner.samples, count))
    for index in layers_to_spare(ranked, work):
        found.chosen[index].stays_float = True
        ranked[index] = dataclasses.replace(ranked[index], stays_float=True)
    runner.calibration.choices = found.choices()
    return ranked
