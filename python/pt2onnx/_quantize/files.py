"""Converts a saved model with calibration data. PyTorch never loads the model, so the reference is its float file."""

from __future__ import annotations

import dataclasses
import json
import math
import os
import sys
from typing import Any

from pt2onnx import _core
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._quantize import summary
from pt2onnx._quantize.calibrate import calibrate, require_use
from pt2onnx._quantize.runner import Runner
from pt2onnx._quantize.samples import files_of, listed, samples_for_file, spread
from pt2onnx._report import Report, read_report


@dataclasses.dataclass
class Calibrated:
    report: Report
    json: str
    summary: str


def convert_calibrated(
    path: str, output: str, options: _core.Options, lowerings: Lowerings, calibration: Any
) -> Calibrated:
    require_use(options)
    items, source, extras = listed(calibration), _core.Source(path), _core.Extras()
    extras.calibration, extras.files_read = _core.Calibration(), [path, *files_of(calibration)]

    def compile_model() -> _core.Compiled:
        compiled = _core.Compiled(source, options, extras)
        read_report(compiled.report, lowerings.take_failure())
        return compiled

    runner = Runner(extras.calibration, compile_model, [], {})
    floats = read_report(runner.compile(_core.Stage.floats).report)
    runner.samples = samples_for_file(items, floats.inputs)
    ranked = calibrate(runner, options)
    compiled = runner.compile(_core.Stage.final)
    described, saved = json.loads(compiled.report), json.loads(saving := compiled.save(output, options.external_data))
    read_report(saving)
    described |= {"files": saved["files"], "diagnostics": described["diagnostics"] + saved["diagnostics"]}
    report = read_report(json.dumps(described))

    is_file = os.path.isfile(output) and summary.stream_beside(output) is sys.stdout
    lines = [summary.size_line(options, report.files, floats.weight_bytes)] if is_file else []
    lines += summary.spared_lines(ranked)
    samples = spread(runner.samples, summary.MEASURED_SAMPLES)
    try:
        reference = runner.open(_core.Stage.floats)
        session = runner.open_file(output) if is_file else runner.open(_core.Stage.final)
        errors = summary.output_errors(session, lambda sample: reference.run(sample, {}), samples, {})
        described["relative_errors"] = {name: x if math.isfinite(x) else None for name, x in errors.items()}
        lines.append(summary.error_line(errors, "the float model", summary.counted(len(samples), "calibration input")))
    except Exception as error:
        lines.append(summary.unmeasured_line(error))
    return Calibrated(report, json.dumps(described), "\n".join(lines))
