"""What a quantized export ends by printing: its size, and its error on the inputs at hand."""

from __future__ import annotations

import collections
import contextlib
import os
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TextIO

from pt2onnx import _core
from pt2onnx._quantize.ranking import RankedLayer, relative_error
from pt2onnx._quantize.samples import Sample
from pt2onnx._runtime import Session
from pt2onnx._verify.compare import flattened
from pt2onnx._verify.verification import printable

MEASURED_SAMPLES = 8
_LISTED = 3


def output_errors(
    session: Session, reference: Callable[[Sample], Any], samples: Sequence[Sample], weights: Mapping[str, Any]
) -> dict[str, float]:
    """The mean over the samples, by output."""
    errors = collections.defaultdict(list)
    for sample in samples:
        results = zip(session.output_names, session.run(sample, weights), strict=True)
        named = [(name, tensor) for name, result in results for tensor in flattened(result)]
        for (name, actual), expected in zip(named, flattened(reference(sample)), strict=False):
            errors[name].append(relative_error(actual, expected))
    return {name: statistics.fmean(found) for name, found in errors.items()}


def _size(count: int) -> str:
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def _percent(error: float) -> str:
    return f"{100 * error:.3g}%"


def size_line(options: _core.Options, files: Sequence[str], float_size: int) -> str:
    form, size = ", ".join(filter(None, (options.quantize, options.dtype))), sum(map(os.path.getsize, files))
    return f"[pt2onnx] {printable(form)}: size {_size(size)}, from {_size(float_size)} of float weights"


def unmeasured_line(error: Exception) -> str:
    return f"[pt2onnx] the error was not measured: {printable(' '.join(str(error).split()))}"


def stream_beside(destination: Any) -> TextIO:
    """Standard output, unless the model itself goes there."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        found = os.fstat(destination.fileno()) if hasattr(destination, "write") else os.stat(destination or "")
        if os.path.samestat(found, os.fstat(1)):
            return sys.stderr
    return sys.stdout


def error_line(errors: Mapping[str, float], reference: str, inputs: str) -> str:
    parts = [f"{printable(name)} {_percent(error)}" for name, error in errors.items()]
    if len(parts) > _LISTED + 1:
        rest = list(errors.values())[_LISTED:]
        parts[_LISTED:] = [f"{len(rest)} more outputs at most {_percent(max(rest))}"]
    return f"[pt2onnx] relative error against {reference}, on {inputs}: {', '.join(parts)}"


def spared_lines(ranked: Sequence[RankedLayer]) -> list[str]:
    spared = [f"{printable(item.name)} ({_percent(item.error)})" for item in ranked if item.stays_float]
    return [f"[pt2onnx] kept in floats, for the error that they would add: {', '.join(spared)}"] if spared else []


def counted(count: int, kind: str) -> str:
    return f"{count} {kind}{'s' * (count != 1)}"
