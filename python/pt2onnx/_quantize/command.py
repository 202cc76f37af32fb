"""`pt2onnx convert --calibration FILE`. The command hands its arguments over once it has checked them."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from pt2onnx import _core
from pt2onnx._command import conclude, diagnose
from pt2onnx._errors import bad_argument
from pt2onnx._lowerings.registry import Lowerings


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise bad_argument(message, "see `pt2onnx convert --help`")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser("pt2onnx convert", allow_abbrev=False, add_help=False)
    parser.add_argument("model")
    parser.add_argument("-o", "--output")
    parser.add_argument("--calibration", required=True)
    parser.add_argument("-q", "--quiet", action="store_true")
    parser.add_argument("--json", action="store_true")
    for option in _core.option_table():
        how: dict[str, Any] = {"action": "append"} if option.value else {"action": "append_const", "const": ""}
        parser.add_argument(option.flag, dest=option.flag, default=[], **how)
    return parser.parse_args(argv)


def _field_value(option: _core.Option, texts: list[str]) -> object:
    if option.kind in ("entries", "versions"):
        pairs = [text.split("=", 1) for text in texts]
        return {key: int(value) if option.kind == "versions" else value for key, value in pairs}
    if option.kind in ("texts", "paths", "mappings"):
        return [part.strip() for text in texts for part in text.split(",")] if option.value.endswith(",...") else texts
    if option.kind == "fallback":
        return _core.AtenFallback(option.setting)
    return int(texts[-1]) if option.kind == "integer" else texts[-1] if option.value else bool(option.setting)


def _convert(arguments: argparse.Namespace) -> tuple[str, list[Any]]:
    if not importlib.util.find_spec("torch"):
        raise bad_argument("--calibration needs PyTorch", "install it: pip install 'pt2onnx[verify]'")
    from pt2onnx._quantize.files import convert_calibrated
    from pt2onnx._quantize.summary import stream_beside

    options = _core.Options()
    for option in _core.option_table():
        if texts := getattr(arguments, option.flag):
            setattr(options, option.field, _field_value(option, texts))
    output = arguments.output or os.path.splitext(arguments.model)[0] + ".onnx"
    output = "/dev/stdout" if output == "-" else output
    done = convert_calibrated(arguments.model, output, options, Lowerings(options), arguments.calibration)
    diagnostics = list(done.report.diagnostics)
    if arguments.json or arguments.quiet:
        return done.json * arguments.json, diagnostics
    if stream_beside(output) is sys.stderr:
        print(done.summary, file=sys.stderr)
        return "", diagnostics
    return f"Wrote {', '.join(done.report.files)}\n{done.summary}", diagnostics


def main(argv: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that what is half written is removed.
    try:
        text, diagnostics = _convert(_parse(argv))
        return conclude(text, 0, diagnostics)
    except Exception as error:
        status, diagnostics = diagnose(error)
    failure = {"ok": False, "status": status, "diagnostics": list(map(vars, diagnostics))}
    return conclude(json.dumps(failure) if "--json" in argv else "", status, diagnostics)
