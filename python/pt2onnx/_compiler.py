"""The compiler, with the options and the lowerings of one export."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pt2onnx import _core
from pt2onnx._capture.captured import Captured, Conversion
from pt2onnx._capture.context import attribute_set
from pt2onnx._lowerings.calls import parameter_names
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._lowerings.result_types import find_result_types
from pt2onnx._quantize.calibrate import calibrate
from pt2onnx._quantize.ranking import RankedLayer
from pt2onnx._quantize.runner import Runner
from pt2onnx._quantize.samples import Sample, samples_for_module
from pt2onnx._report import read_report


class Compiler:
    def __init__(self, options: _core.Options, lowerings: Lowerings, *, checks_model: bool) -> None:
        self.options = options
        self.lowerings = lowerings
        self.output_axes: dict[str, dict[int, str]] = {}
        #: What runs the operators that PyTorch does not know, by name.
        self.functions: dict[str, Callable[..., Any]] = {}
        self._checks_model = checks_model
        self.files_read: list[str] = []  #: Besides those that the options name.
        self.calibration = _core.Calibration()
        self.samples: list[Sample] = []
        self.ranked: list[RankedLayer] = []

    def attempt(self, captured: Captured, *, watch: bool = False) -> _core.Compiled:
        """Its findings are there even if it has failed."""
        extras = _core.Extras()
        extras.inputs, extras.output_axes = captured.inputs, self.output_axes
        functions = self.functions
        extras.find_result_types = lambda call: find_result_types(call, functions.get(call.name))
        extras.find_parameter_names = parameter_names
        extras.watch, extras.check = watch, self._checks_model and not watch
        extras.calibration, extras.files_read = self.calibration, self.files_read
        self.options.example_inputs = captured.example_file
        return _core.Compiled(captured.source, self.options, extras)

    def conclude(self, captured: Captured, compiled: _core.Compiled) -> Conversion:
        return Conversion(captured, compiled, read_report(compiled.report, self.lowerings.take_failure()))

    def compile(self, captured: Captured) -> Conversion:
        return self.conclude(captured, self.attempt(captured))

    def runner(self, captured: Captured) -> Runner:
        return Runner(self.calibration, lambda: self.compile(captured).compiled, self.samples, captured.weights)

    def calibrated(self, capture: Callable[[], Conversion], items: list[Any]) -> Conversion:
        """Captures the float model, and then calibrates with these calls of it."""
        with attribute_set(self.calibration, "stage", _core.Stage.floats):
            floats = capture()
        self.samples = samples_for_module(items, floats.captured, floats.report.inputs)
        self.ranked = calibrate(self.runner(floats.captured), self.options)
        return self.compile(floats.captured)

    def watched(self, captured: Captured) -> _core.Compiled:
        """With every operator's arguments and results as outputs, in the dtypes that PyTorch repeats them in."""
        with attribute_set(self.calibration, "stage", _core.Stage.floats):
            return self.conclude(captured, self.attempt(captured, watch=True)).compiled
