"""The errors and warnings of `export_pretrained`."""

from __future__ import annotations

from pt2onnx._errors import BadInputError, ConversionError, Diagnostic


def unavailable(message: str, advice: str = "") -> BadInputError:
    return BadInputError([Diagnostic("error", "model-unavailable", message, advice)])


def bad_checkpoint(message: str, advice: str = "") -> BadInputError:
    return BadInputError([Diagnostic("error", "bad-checkpoint", message, advice)])


def unsupported_task(message: str, advice: str = "") -> ConversionError:
    return ConversionError([Diagnostic("error", "unsupported-task", message, advice)])


def summary(error: BaseException) -> str:
    """The first lines of a library's message."""
    return " ".join(line.strip() for line in str(error).strip().splitlines()[:3] if line.strip()) or repr(error)
