"""How an export of a model in memory has turned out."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator

import torch

from pt2onnx import _core
from pt2onnx._capture.captured import Conversion
from pt2onnx._errors import Diagnostic, VerificationError
from pt2onnx._job import Job
from pt2onnx._quantize import summary
from pt2onnx._quantize.ranking import RankedLayer, rank_layers
from pt2onnx._quantize.samples import Sample, spread
from pt2onnx._report import read_report


def _examples(job: Job, conversion: Conversion) -> list[Sample]:
    captured = conversion.captured
    return [captured.inputs_of(example) for example in (captured.example, *job.task.more_examples)]


def ranking(job: Job, conversion: Conversion) -> list[RankedLayer]:
    compiler = job.compiler
    samples = spread(compiler.samples or _examples(job, conversion), 2)
    return compiler.ranked or rank_layers(compiler.runner(conversion.captured), samples)


@contextlib.contextmanager
def _files(conversion: Conversion, written: list[str]) -> Iterator[list[str]]:
    if written and all(map(os.path.isfile, written)):
        yield written
        return
    with tempfile.TemporaryDirectory(prefix="pt2onnx-") as folder:
        yield list(read_report(conversion.compiled.save(os.path.join(folder, "model.onnx"), False)).files)


def _error_line(job: Job, conversion: Conversion, path: str) -> str:
    compiler, captured = job.compiler, conversion.captured
    samples = spread(compiler.samples or _examples(job, conversion), summary.MEASURED_SAMPLES)
    inputs = summary.counted(len(samples), "calibration input" if compiler.samples else "example")

    session = compiler.runner(captured).open_file(path)
    with job.reference(conversion) as reference, torch.random.fork_rng(devices=[]):
        return summary.error_line(
            summary.output_errors(session, reference, samples, captured.weights), "PyTorch", inputs
        )


def outcome(job: Job, conversion: Conversion, written: list[str], *, must_run: bool) -> str:
    """`written` has the files, the model first, if there are any yet."""
    compiler = job.compiler
    float_size = read_report(compiler.runner(conversion.captured).compile(_core.Stage.floats).report).weight_bytes
    with _files(conversion, written) as files:
        lines = [summary.size_line(compiler.options, files, float_size), *summary.spared_lines(compiler.ranked)]
        try:
            lines.append(_error_line(job, conversion, files[0]))
        except Exception as error:
            if must_run:
                failure = Diagnostic("error", "not-runnable", f"the quantized model cannot be run: {error}")
                raise VerificationError([failure]) from error
            lines.append(summary.unmeasured_line(error))
    return "\n".join(lines)
