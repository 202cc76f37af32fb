"""`pt2onnx verify`."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import json
import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pt2onnx import _core
from pt2onnx._command import conclude, diagnose
from pt2onnx._errors import Diagnostic, bad_argument

if TYPE_CHECKING:
    from pt2onnx._verify.verification import Verification

_DESCRIPTION = """\
Runs MODEL in PyTorch and OUT in ONNX Runtime: on the example, on fresh values, and with other sizes on the dynamic
axes. On a mismatch it names the first operator that diverges.

PyTorch loads and runs MODEL, which can execute code. Use this on trusted files only."""
_EPILOG = "Exit status: 0 they agree; 1 they do not; 2 bad arguments, or a file that cannot be read."


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"`{text}` is not a tolerance: give a number from 0 up")
    return float(text)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pt2onnx verify", description=_DESCRIPTION, epilog=_EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a .pt2 or TorchScript file")
    add("onnx", metavar="OUT.onnx", help="its conversion")
    add("--example-inputs", metavar="FILE", default="", help="a torch.save of the argument tuple")
    add("--method", metavar="NAME", default="forward", help="the TorchScript method that was converted")
    add("--dtype", metavar="DTYPE", default="", help="as it was given to convert")
    add("--lowerings", metavar="FILE", action="append", default=[], help="as for convert, to check them one by one")
    add("--library", metavar="FILE", action="append", default=[], help="a shared library or Python file with operators")
    add("--tolerance", metavar="X", type=_tolerance, help="relative (default: 1e-3; float16 1e-2; bfloat16 5e-2)")
    add("--report", metavar="FILE", nargs="?", const="", help="write an HTML page (default: OUT.report.html)")
    add("--json", action="store_true", help="print the result as JSON")
    return parser.parse_args(argv)


def _load_library(path: str) -> None:
    import runpy

    import torch

    try:
        runpy.run_path(path) if path.endswith(".py") else torch.ops.load_library(path)
    except Exception as error:
        raise bad_argument(f"`{path}` cannot be loaded: {error}") from error


def _data_files(path: str) -> set[str]:
    from pt2onnx._runtime import needed

    weights = needed("onnx").load(path, format="protobuf", load_external_data=False).graph.initializer
    locations = {entry.value for weight in weights for entry in weight.external_data if entry.key == "location"}
    return {os.path.join(os.path.dirname(path), location) for location in locations}


def _protect_inputs(page: str, arguments: argparse.Namespace) -> None:
    if not os.path.exists(page):
        return
    given = [arguments.model, arguments.onnx, arguments.example_inputs, *arguments.lowerings, *arguments.library]
    for path in [*given, *_data_files(arguments.onnx)]:
        if os.path.exists(path) and os.path.samefile(path, page):
            raise bad_argument(
                f"writing `{page}` would destroy the input `{path}`", "choose another name for the report"
            )


def _verify(arguments: argparse.Namespace) -> Verification:
    if not importlib.util.find_spec("torch"):
        raise bad_argument("`verify` needs PyTorch", "install it: pip install 'pt2onnx[verify]'")
    from pt2onnx._tensors import dtype_named
    from pt2onnx._verify.files import SavedPair
    from pt2onnx._verify.page import write_page
    from pt2onnx._verify.verification import verify_subject

    for path in arguments.library:
        _load_library(path)
    options = _core.Options()
    options.example_inputs, options.method = arguments.example_inputs, arguments.method
    options.lowering_files = arguments.lowerings
    options.dtype = arguments.dtype
    narrowed, options.dtype = options.narrow_dtype, ""
    if arguments.dtype and not narrowed:
        raise bad_argument(f"--dtype takes float16 or bfloat16, not `{arguments.dtype}`")
    pair = SavedPair(arguments.model, arguments.onnx, options, dtype_named(narrowed) if narrowed else None)
    verification = verify_subject(pair.subject(arguments.tolerance), with_layers=arguments.report is not None)
    if arguments.report is not None:
        report = pair.described
        if again := pair.conversion_report():
            report = dataclasses.replace(
                report, operators=again.operators, diagnostics=again.diagnostics, checks=again.checks
            )
        page = arguments.report or os.path.splitext(arguments.onnx)[0] + ".report.html"
        _protect_inputs(page, arguments)
        write_page(page, os.path.basename(arguments.onnx), report, pair.weights, verification)
    return verification


def _as_json(status: int, diagnostics: Sequence[Diagnostic], verification: Verification | None) -> str:
    def finite(number: float) -> float | None:
        return number if math.isfinite(number) else None

    trials = [
        {
            "inputs": trial.label,
            "output": name,
            "ok": item.agrees,
            "absolute_error": finite(item.absolute),
            "relative_error": finite(item.relative),
            "note": item.note,
        }
        for trial in (verification.trials if verification else ())
        for name, item in trial.outputs.items()
    ]
    listed = [dataclasses.asdict(item) for item in diagnostics]
    return json.dumps({"ok": status == 0, "status": status, "diagnostics": listed, "comparisons": trials})


def main(argv: Sequence[str]) -> int:
    arguments = _parse(argv)
    verification = None
    diagnostics: Sequence[Diagnostic]
    try:
        verification = _verify(arguments)
        status, diagnostics = int(not verification.agrees), verification.diagnostics
    except Exception as error:
        status, diagnostics = diagnose(error)
    table = verification.table() if verification else ""
    return conclude(_as_json(status, diagnostics, verification) if arguments.json else table, status, diagnostics)
