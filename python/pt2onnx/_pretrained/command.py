"""`pt2onnx pretrained`. Its arguments are read before torch is imported, which takes seconds."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import json
import signal
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from pt2onnx import _core
from pt2onnx._command import conclude, diagnose
from pt2onnx._errors import ConversionWarning, Diagnostic, bad_argument
from pt2onnx._pretrained import require_packages
from pt2onnx._pretrained.keywords import checked_options, keyword_of, meaningful_options
from pt2onnx._pretrained.usage import usage_of

if TYPE_CHECKING:
    from pt2onnx._pretrained.export import Package

_DESCRIPTION = """\
Turns a Hugging Face model into a folder that ONNX Runtime, onnxruntime-genai, optimum and transformers.js load.
The weights stream from the checkpoint. If the model fits in memory, the package is then compared with PyTorch.

  pt2onnx pretrained HuggingFaceTB/SmolLM2-135M-Instruct -o smol --quantize int4-weights"""
_EPILOG = "Exit status: 0 written; 1 the model cannot be converted; 2 bad arguments, or a model that cannot be read."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise bad_argument(message, "see `pt2onnx pretrained --help`")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        "pt2onnx pretrained", "%(prog)s MODEL -o FOLDER [options]", _DESCRIPTION, _EPILOG, allow_abbrev=False
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("model", metavar="MODEL", help="A name on the hub, or a folder")
    add("-o", "--output", metavar="FOLDER", required=True, help="Where the package goes")
    add("--task", help="As the hub names it (default: the one that the model was saved for)")
    add("--revision", metavar="REV", help="A branch, tag or commit on the hub")
    add("--trust-remote-code", action="store_true", help="Run the Python code that comes with the model")
    add("--all-logits", action="store_true", help="Give a decoder's logits for each position, not only the last")
    add("--verify", action=argparse.BooleanOptionalAction, help="Compare with PyTorch (default: if it fits in memory)")
    add("--calibration", metavar="FILE", help="Real inputs for --quantize or --dtype: texts, one on each line")
    add("-q", "--quiet", action="store_true", help="Print only warnings and errors")
    add("--json", action="store_true", help="Print the result as JSON")
    add = parser.add_argument_group(
        "the compiler's options, as for convert; the default target is onnxruntime"
    ).add_argument
    for option in meaningful_options():
        how: dict[str, Any] = {"metavar": option.value, "type": int if option.kind == "integer" else str}
        if not option.value:
            how = {"action": "store_const", "const": not option.keyword.endswith("=False")}
        elif option.kind in ("texts", "paths", "mappings", "entries", "versions"):
            how["action"] = "append"
        add(option.flag, dest=keyword_of(option), help=option.help.replace("%", "%%"), **how)
    return parser.parse_args(argv)


def _keyword_value(option: _core.Option, given: Any) -> Any:
    if option.kind == "texts":
        return [part for text in given for part in text.split(",")]
    if option.kind not in ("mappings", "entries", "versions"):
        return given
    try:
        pairs = [text.split("=", 1) for text in given]
        return {key: int(value) if option.kind == "versions" else value for key, value in pairs}
    except ValueError:
        raise bad_argument(f"{option.flag} takes {option.value}") from None


def keywords_of(arguments: argparse.Namespace) -> dict[str, Any]:
    given = ((option, getattr(arguments, keyword_of(option))) for option in meaningful_options())
    return {keyword_of(option): _keyword_value(option, value) for option, value in given if value is not None}


def _export(arguments: argparse.Namespace) -> Package:
    checked_options(keywords := keywords_of(arguments))
    require_packages()
    gc.disable()  # These imports make a million objects and no garbage.
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from pt2onnx._pretrained.export import Request, make_package

    gc.freeze()
    gc.enable()
    if is_silent := arguments.quiet or arguments.json:
        disable_progress_bars()
    options = (arguments.task, arguments.revision, arguments.trust_remote_code, arguments.all_logits, arguments.verify)
    request = Request(arguments.model, arguments.output, *options, arguments.calibration, keywords)
    return make_package(request, lambda text: is_silent or print(text, file=sys.stderr, flush=True))


def _summary(package: Package, arguments: argparse.Namespace, seconds: float) -> str:
    lines = [str(package.outcome)] if package.outcome else []
    if package.outcome is None and arguments.verify is None:
        lines.append("not compared with PyTorch: the model does not fit in this machine's memory")
    for file, report in package.reports.items():
        lines.append(f"{file}: {sum(report.nodes.values()):,} nodes, {report.weight_bytes / 1e6:,.1f} MB of weights")
    lines += [f"wrote {arguments.output} in {seconds:.1f} s", "", usage_of(Path(arguments.output), package)]
    return "\n".join(lines)


def _as_json(status: int, diagnostics: list[Diagnostic], package: Package | None) -> str:
    result: dict[str, Any] = {
        "ok": status == 0,
        "status": status,
        "diagnostics": list(map(dataclasses.asdict, diagnostics)),
    }
    if package:
        graphs = {file: dataclasses.asdict(report) for file, report in package.reports.items()}
        result |= {"task": package.task.name, "graphs": graphs}
        result["comparison"] = package.outcome and dataclasses.asdict(package.outcome)
    return json.dumps(result)


def main(argv: Sequence[str]) -> int:
    start, package, diagnostics, status = time.perf_counter(), None, list[Diagnostic](), 0
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that what is half written is removed.
    with warnings.catch_warnings(record=True) as caught:
        try:
            arguments = parse(argv)
            package = _export(arguments)
        except Exception as error:
            status, diagnostics = diagnose(error)
    diagnostics[:0] = [item.message.diagnostic for item in caught if isinstance(item.message, ConversionWarning)]
    text = ""
    if "--json" in argv:
        text = _as_json(status, diagnostics, package)
    elif package and not arguments.quiet:
        text = _summary(package, arguments, time.perf_counter() - start)
    return conclude(text, status, diagnostics)
