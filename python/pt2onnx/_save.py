"""Writes a compiled model to a path or a stream."""

from __future__ import annotations

import io
import os
from typing import IO, Any

from pt2onnx import _core
from pt2onnx._errors import BadInputError, Diagnostic, bad_argument
from pt2onnx._options import Path, path_of
from pt2onnx._report import issue_warnings, read_report


def _write_all(stream: Any, data: bytes) -> None:
    """An unbuffered stream may take only a part. Of other writers, many do not say what they took."""
    if not isinstance(stream, io.RawIOBase):
        stream.write(data)
        return
    rest = memoryview(data)
    while rest:
        if not (count := stream.write(rest)):
            raise BlockingIOError("it takes no more data")
        rest = rest[count:]


def _save_to_stream(compiled: _core.Compiled, stream: Any) -> None:
    failures: list[BaseException] = []

    def write(data: bytes) -> bool:
        try:
            _write_all(stream, data)
        except BaseException as error:
            failures.append(error)
        return not failures

    report = compiled.write(write)
    try:
        if failures:
            raise failures.pop()
        if hasattr(stream, "flush"):
            stream.flush()
    except Exception as error:
        advice = "open it in binary mode, with 'wb'" if isinstance(stream, io.TextIOBase) else ""
        diagnostic = Diagnostic("error", "bad-file", f"cannot write to the stream: {error!r}", advice)
        raise BadInputError([diagnostic]) from error
    read_report(report)


def save(compiled: _core.Compiled, destination: Path | IO[bytes], *, external_data: bool) -> list[str]:
    """Gives the paths of the files that it has written."""
    if isinstance(destination, str | bytes | os.PathLike):
        issue_warnings(report := read_report(compiled.save(path_of(destination, "destination"), external_data)))
        return list(report.files)
    if not hasattr(destination, "write"):
        raise bad_argument(f"a model is saved to a path or a binary stream, not to a {type(destination).__name__}")
    if external_data:
        raise bad_argument("external data cannot be written to a stream", "give a path")
    _save_to_stream(compiled, destination)
    return []
