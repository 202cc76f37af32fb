"""Diagnostics, and the exceptions and warnings that carry them."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from types import FrameType
from typing import Any, Literal

from pt2onnx import _core


@dataclass(frozen=True)
class Diagnostic:
    """What is wrong, what to do, and where in the model it first arose. Unknown parts are empty."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    help: str = ""
    count: int = 1
    file: str = ""
    line: int = 0
    module: str = ""
    operator: str = ""

    def __str__(self) -> str:
        # A file's name may hold bytes that are no text.
        parts: list[Any] = [
            part.encode(errors="backslashreplace").decode() if isinstance(part, str) else part for part in astuple(self)
        ]
        return _core.format_diagnostic(self.severity == "warning", *parts[1:]).rstrip("\n")


class Error(Exception):
    """The base of pt2onnx's exceptions."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__("\n".join(str(item) for item in self.diagnostics if item.severity == "error"))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.diagnostics,)


class ConversionError(Error, RuntimeError):
    """The model cannot be converted."""


class CaptureError(ConversionError):
    """PyTorch could not capture the model as a graph. PyTorch's own exception is the `__cause__`."""

    #: Whether torch.export may manage what the recorder has not.
    _may_be_exportable = False


class VerificationError(ConversionError):
    """ONNX Runtime does not compute what PyTorch does."""


class BadInputError(Error, ValueError):
    """A bad argument, or a file that cannot be read or written."""


class UnknownKeywordError(BadInputError, TypeError):
    """Python raises a TypeError for this, and callers probe for keywords by catching that."""


class InternalError(Error, RuntimeError):
    """A fault in pt2onnx."""


class ConversionWarning(UserWarning):
    """The model was converted, but rests on something that ONNX will not enforce."""

    @property
    def diagnostic(self) -> Diagnostic:
        diagnostic: Diagnostic = self.args[0]
        return diagnostic


def bad_argument(message: str, help: str = "") -> BadInputError:
    return BadInputError([Diagnostic("error", "bad-argument", message, help)])


def unsupported(message: str, help: str = "") -> ConversionError:
    return ConversionError([Diagnostic("error", "unsupported-use", message, help)])


def warn(diagnostic: Diagnostic) -> None:
    """Attributes the warning to the nearest caller outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(ConversionWarning(diagnostic), stacklevel=level)
