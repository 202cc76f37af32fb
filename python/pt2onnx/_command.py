"""What the commands that run in Python share: exit statuses and printing."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Sequence

from pt2onnx._errors import BadInputError, Diagnostic, Error, InternalError


def diagnose(error: Exception) -> tuple[int, list[Diagnostic]]:
    """The exit status, and what to say. Python's own status, 1, would blame the model."""
    if isinstance(error, Error):
        status = 2 if isinstance(error, BadInputError) else 3 if isinstance(error, InternalError) else 1
        return status, list(error.diagnostics)
    traceback.print_exception(error)
    return 3, [Diagnostic("error", "internal-error", repr(error))]


def conclude(text: str, status: int, diagnostics: Sequence[Diagnostic]) -> int:
    try:
        if text:
            print(text.encode(errors="backslashreplace").decode(), flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again as it exits.
        failure = Diagnostic("error", "bad-file", f"cannot write to standard output: {error.strerror}")
        status, diagnostics = max(status, 2), [*diagnostics, failure]
    for diagnostic in diagnostics:
        print(diagnostic, file=sys.stderr)
    return status
