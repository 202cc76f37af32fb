"""Compiles a model for each stage of a calibration, and runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._errors import ConversionError, Diagnostic, Error
from pt2onnx._quantize.progress import with_progress
from pt2onnx._quantize.samples import Sample, unfit
from pt2onnx._report import read_report
from pt2onnx._runtime import Session, open_session


def cannot_quantize(message: str, help: str = "") -> ConversionError:
    return ConversionError([Diagnostic("error", "cannot-quantize", message, help)])


@dataclass
class Runner:
    calibration: _core.Calibration
    compile_model: Callable[[], _core.Compiled]  #: With that calibration. It raises if it fails.
    samples: Sequence[Sample]
    weights: Mapping[str, Any]  #: For the inputs that the samples leave over.

    def compile(self, stage: _core.Stage) -> _core.Compiled:
        before, self.calibration.stage = self.calibration.stage, stage
        try:
            return self.compile_model()
        finally:
            self.calibration.stage = before

    def open(self, stage: _core.Stage) -> Session:
        compiled = self.compile(stage)
        try:
            return open_session(
                lambda path: read_report(compiled.save(path, False)), never_saturates=self._has_integer_layers()
            )
        except Error:
            raise
        except Exception as error:
            raise cannot_quantize(f"ONNX Runtime cannot load the model to try it on inputs: {error}") from error

    def open_file(self, path: str) -> Session:
        return Session(path, never_saturates=self._has_integer_layers())

    def _has_integer_layers(self) -> bool:
        return self.calibration.survey.rounds_activations

    def sweep(self, label: str, session: Session, count: int) -> Iterator[tuple[int, list[torch.Tensor]]]:
        """For each sample: its index, and so many of the last outputs."""
        for index in with_progress(label, range(len(self.samples))):
            try:
                outputs = session.run(self.samples[index], self.weights)
            except Exception as error:
                raise unfit(index, f"the model fails on it: {error}") from error
            yield index, outputs[len(outputs) - count :]
