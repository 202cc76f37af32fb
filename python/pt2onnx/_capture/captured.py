"""What every way of capturing is given, and gives."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import torch

from pt2onnx import _core
from pt2onnx._capture.axes import Axes
from pt2onnx._capture.example import Example
from pt2onnx._errors import bad_argument
from pt2onnx._report import Report

if TYPE_CHECKING:
    from pt2onnx._compiler import Compiler


@dataclass
class Task:
    """A model, with all that a capture needs to know of how it is called."""

    model: Any
    example: Example
    axes: Axes
    input_names: list[str]
    compiler: Compiler
    folder: str  #: For files that have to last as long as the capture.
    more_examples: list[Example] = field(default_factory=list)
    takes_numbers: bool = False  #: Whether all Python numbers among the arguments are inputs.
    inlines_functions: bool = True


@dataclass
class Captured:
    source: _core.Source
    example: Example
    #: For each of the example's leaves, whether it is an input of the graph. The others are fixed.
    is_input: list[bool]
    #: A name, and perhaps a dtype with axes, for each input.
    inputs: list[tuple[str, str | None, list[int | str]]] = field(default_factory=list)
    example_file: str = ""
    program: torch.export.ExportedProgram | None = None
    #: By name: the tensors that the graph may take as inputs, and the first values of its state.
    weights: Mapping[str, Any] = field(default_factory=dict)
    written: list[torch.Tensor] = field(default_factory=list)  #: The weights that a run writes to.
    borrowed: list[torch.Tensor] = field(default_factory=list)  #: The tensors whose memory the compiler reads.

    def inputs_of(self, example: Example) -> list[Any]:
        leaves = example.leaves()
        if len(leaves) != len(self.is_input):
            raise bad_argument(f"the model takes {len(self.is_input)} values in all, and {len(leaves)} were given")
        for leaf, fixed, is_input in zip(leaves, self.example.leaves(), self.is_input, strict=True):
            if not is_input and isinstance(fixed, int | float | str | None) and leaf is not fixed and leaf != fixed:
                raise bad_argument(f"an argument was fixed at {fixed!r} by the export, so it cannot be {leaf!r}")
        return list(itertools.compress(leaves, self.is_input))

    def call(self, function: Callable[..., Any], inputs: list[Any]) -> Any:
        """Calls the function as the example does, but with these inputs."""
        return self.example.with_inputs(self.is_input, inputs).call(function)


@dataclass
class Conversion:
    captured: Captured
    compiled: _core.Compiled
    report: Report


class Capture(Protocol):
    """A module that captures in one way. It compiles too, since what the compiler says may call for another try."""

    def convert(self, task: Task) -> Conversion: ...
