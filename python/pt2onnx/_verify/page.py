"""The report: one HTML page that needs no script and no other file."""

from __future__ import annotations

import math
import ntpath
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape

import torch

from pt2onnx import _core
from pt2onnx._errors import Diagnostic
from pt2onnx._quantize.ranking import RankedLayer
from pt2onnx._report import Check, Report, read_report
from pt2onnx._tensors import dtype_name
from pt2onnx._verify.layers import Layer
from pt2onnx._verify.verification import Verification, printable

_LISTED_WEIGHTS = 25
#: An absolute path up to its last slash. Its folders' names may have spaces.
_FOLDER = re.compile(r"""(?<![\w./])/(?:[^\s/"'`]+(?: [^\s/"'`]+)*/)+""")
_STYLE = """
:root { color-scheme: light dark; --good: #2a7de1; --bad: #d6382c; --faint: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
table { border-collapse: collapse; width: 100% } .pair { display: flex; flex-wrap: wrap; gap: 0 2rem }
.pair > * { flex: 1 1 20rem } th, td { text-align: left; padding: .2rem .8rem .2rem 0; overflow-wrap: anywhere }
tr { border-bottom: 1px solid var(--faint) } pre { white-space: pre-wrap; overflow-wrap: anywhere }
.bad { color: var(--bad); fill: var(--bad); font-weight: 600 } circle:not(.bad) { fill: var(--good) }
svg { width: 100% } svg text { font-size: 12px; fill: currentColor } svg line { stroke: var(--faint) }
"""


def _base_name(path: str) -> str:
    """The model may have been saved on Windows."""
    return ntpath.basename(path)


def _without_folders(text: str) -> str:
    """The page gets passed on, and the messages of PyTorch and ONNX Runtime name this machine's files."""

    def shortened(match: re.Match[str]) -> str:
        is_local = os.path.isdir("/" + match[0].split("/")[1])  # Names of nodes have slashes too.
        return "" if is_local else match[0]

    return _FOLDER.sub(shortened, text)


def _text(value: object) -> str:
    return escape(printable(_without_folders(str(value))))


def _diagnostic(item: Diagnostic) -> str:
    lines = _without_folders(str(replace(item, file=_base_name(item.file))))
    return f"<pre>{escape(lines)}</pre>"


def _bytes(count: float) -> str:
    unit = min(3, int(math.log(max(count, 1), 1024)))
    return f"{count / 1024**unit:.{1 if unit else 0}f} {('B', 'KiB', 'MiB', 'GiB')[unit]}"


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(cells: Sequence[object], tag: str) -> str:
        style = ' class="bad"' if "differs" in cells[-1:] else ""
        return f"<tr{style}>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    return f"<section><h2>{_text(title)}</h2><table>{row(heads, 'th')}{body}</table></section>" if body else ""


def _place(item: Layer | Check) -> str:
    return _base_name(item.file) + (f":{item.line}" if item.file and item.line else "")


def _plot(layers: Sequence[Layer]) -> str:
    """Each operator's own relative error, on a logarithmic axis whose floor stands for no error."""
    left, right, top, bottom, lowest = 56, 940, 12, 232, -10

    def height(error: float) -> float:
        power = min(0.0, max(lowest, math.log10(error))) if error > 0 else lowest
        return top + (bottom - top) * power / lowest

    parts = []
    for power in range(lowest, 1, 2):
        y, label = height(10.0**power), "0" if power == lowest else "≥ 1" if power == 0 else f"1e{power}"
        parts.append(f'<line x1="{left}" x2="{right}" y1="{y:.0f}" y2="{y:.0f}"/>')
        parts.append(f'<text x="{left - 8}" y="{y + 4:.0f}" text-anchor="end">{label}</text>')
    for index, layer in enumerate(layers):
        x = left + (right - left) * (index + 0.5) / len(layers)
        style = 'r="3"' if layer.difference.agrees else 'r="5" class="bad"'
        hint = _text(f"{layer.operator} {layer.module} {_place(layer)}: {layer.difference}")
        parts.append(f'<circle cx="{x:.1f}" cy="{height(layer.difference.relative):.1f}" {style}>')
        parts.append(f"<title>{hint}</title></circle>")
    parts.append(
        f'<text x="{(left + right) // 2}" y="256" text-anchor="middle">{len(layers)} operators, in order</text>'
    )
    return (
        "<h2>Error by layer</h2><p>Each operator's own error, relative to its largest result, when PyTorch is given "
        "the arguments that ONNX Runtime had. Point at a dot for its name.</p>"
        f'<svg viewBox="0 0 950 264" role="img" aria-label="Error by layer">{"".join(parts)}</svg>'
    )


def _verdict(agrees: bool) -> str:
    return "ok" if agrees else "differs"


def _errors(verification: Verification) -> list[str]:
    outputs = [
        (trial.label, name, difference, _verdict(difference.agrees))
        for trial in verification.trials
        for name, difference in trial.outputs.items()
    ]
    worst = sorted(verification.layers, key=lambda layer: (layer.difference.agrees, -layer.difference.relative))[:5]
    rows = [
        (x.operator, x.module, _place(x), f"{x.difference.relative:.2e}", _verdict(x.difference.agrees)) for x in worst
    ]
    return [
        _table("Error by output", ("Inputs", "Output", "Error", ""), outputs),
        _plot(verification.layers) if verification.layers else "",
        _table("Largest errors", ("Operator", "Module", "Source", "Relative error", ""), rows),
    ]


def _ranking(ranked: Sequence[RankedLayer]) -> str:
    rows = [
        (item.name, item.operator, "floats" if item.stays_float else f"{item.bits} bits", f"{item.error:.3%}")
        for item in sorted(ranked, key=lambda item: -item.error)
    ]
    heads = ("Weight", "Operator", "Stored as", "Error of the outputs if it alone is quantized")
    return _table("Layers by the error that quantizing them adds", heads, rows)


def _contents(report: Report, weights: Mapping[str, torch.Tensor]) -> list[str]:
    def pair(*tables: str) -> str:
        return f'<div class="pair">{"".join(tables)}</div>'

    def counts(title: str, counted: Mapping[str, int]) -> str:
        return _table(title, ("Operator", "Count"), sorted(counted.items(), key=lambda item: (-item[1], item[0])))

    ports = [
        _table(title, ("Name", "Type"), [(port.name, str(port).removeprefix(f"{port.name}: ")) for port in listed])
        for title, listed in (("Inputs", report.inputs), ("Outputs", report.outputs))
    ]
    weights = {name: value for name, value in weights.items() if hasattr(value, "nbytes")}  # State may be numbers.
    largest = sorted(weights.items(), key=lambda item: -item[1].nbytes)[:_LISTED_WEIGHTS]
    rows = [
        (name, f"{dtype_name(tensor.dtype)}{list(tensor.shape)}", _bytes(tensor.nbytes)) for name, tensor in largest
    ]
    title = "Weights" if len(largest) == len(weights) else f"The largest of {len(weights)} weights"
    return [
        pair(*ports),
        _table("Run-time checks", ("Condition", "Source"), [(item.condition, _place(item)) for item in report.checks]),
        pair(counts("PyTorch operators", report.operators), counts("ONNX nodes", report.nodes)),
        _table(title, ("Name", "Type", "Size"), rows),
    ]


def write_page(
    path: str,
    title: str,
    report: Report,
    weights: Mapping[str, torch.Tensor],
    verification: Verification,
    ranked: Sequence[RankedLayer] = (),
) -> None:
    verdict = "ONNX Runtime agrees with PyTorch." if verification.agrees else "Verification failed."
    if ranked and verification.agrees:
        verdict = "Before quantization, " + verdict
    diagnostics = "".join(map(_diagnostic, (*verification.diagnostics, *report.diagnostics)))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{_text(title)}: pt2onnx report</title><style>{_STYLE}</style><h1>{_text(title)}</h1>",
        f'<p><strong class="{"" if verification.agrees else "bad"}">{verdict}</strong> Opset {report.opset}, ',
        f"{sum(report.nodes.values())} nodes, {_bytes(report.weight_bytes)} of weights.</p>",
        f"<h2>Warnings and errors</h2>{diagnostics or '<p>None.</p>'}",
        _ranking(ranked),
        *_errors(verification),
        *_contents(report, weights),
        "</html>\n",
    ]
    read_report(_core.write_file(path, "\n".join(parts).encode(errors="backslashreplace").decode()))
