"""What a user gives to calibrate a package: texts, or whatever else the model's processor takes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from pt2onnx._errors import bad_argument
from pt2onnx._quantize.samples import files_of, listed


def _texts_in(path: Path) -> list[Any]:
    """A line each, or JSON: strings, or objects with a `text`."""
    try:
        text = path.read_text("utf-8-sig")
        lines = [line for line in text.split("\n") if line.strip()]
        suffix = path.suffix.lower()
        items = json.loads(text) if suffix == ".json" else list(map(json.loads, lines)) if suffix == ".jsonl" else lines
    except (OSError, ValueError, RecursionError) as error:
        raise bad_argument(f"the calibration file `{path}` cannot be read as UTF-8 texts: {error}") from error
    texts = [
        item.get("text") if isinstance(item, dict) else item for item in listed(items if type(items) is list else {})
    ]
    if not all(isinstance(item, str) for item in texts):
        raise bad_argument(f"the calibration file `{path}` has to list strings, or objects with a `text`")
    return texts


def calibration_items(calibration: Any) -> list[Any]:
    if calibration is None:
        return []
    for path in map(Path, files_of(calibration)):
        if path.suffix.lower() not in (".pt", ".pth"):
            return _texts_in(path)
    return listed(calibration)
