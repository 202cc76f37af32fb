"""What the compiler says about a conversion."""

from __future__ import annotations

import json
from dataclasses import dataclass

from pt2onnx._errors import BadInputError, ConversionError, Diagnostic, InternalError, warn

_EXCEPTIONS = {1: ConversionError, 2: BadInputError, 3: InternalError}


@dataclass(frozen=True)
class Port:
    """An input or an output. `dtype` is PyTorch's name, and a dynamic axis has a name in place of a size."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]
    sequence: bool = False

    def __str__(self) -> str:
        return f"{self.name}: {'sequence of ' * self.sequence}{self.dtype}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Check:
    """A condition that the model tests when it runs, and the line that assumed it, if that is known."""

    condition: str
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class Report:
    opset: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: dict[str, int]  #: How often each PyTorch operator was met.
    nodes: dict[str, int]  #: How many nodes there are of each ONNX operator.
    weight_bytes: int
    files: tuple[str, ...]
    diagnostics: tuple[Diagnostic, ...]
    checks: tuple[Check, ...] = ()


def read_report(text: str, cause: BaseException | None = None) -> Report:
    """Parses the compiler's JSON, and raises if it tells of a failure."""
    data = json.loads(text)
    diagnostics = tuple(Diagnostic(**item) for item in data["diagnostics"])
    if not data["ok"]:
        raise _EXCEPTIONS[data["status"]](diagnostics) from cause

    def ports(key: str) -> tuple[Port, ...]:
        return tuple(Port(item["name"], item["dtype"], tuple(item["shape"]), item["sequence"]) for item in data[key])

    return Report(
        opset=data["opset"],
        inputs=ports("inputs"),
        outputs=ports("outputs"),
        operators={item["name"]: item["count"] for item in data["operators"]},
        nodes=data["nodes"],
        weight_bytes=data["weight_bytes"],
        files=tuple(item["path"] for item in data["files"]),
        diagnostics=diagnostics,
        checks=tuple(Check(**item) for item in data["checks"]),
    )


def issue_warnings(report: Report) -> None:
    for diagnostic in report.diagnostics:
        warn(diagnostic)
