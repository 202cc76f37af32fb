"""What every way of capturing gives."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._capture.example import Example
from pt2onnx._errors import bad_argument


@dataclass
class Captured:
    source: _core.Source
    example: Example
    #: For each of the example's leaves, whether it is an input of the graph. The others are fixed.
    is_input: list[bool]
    #: A name, and perhaps a dtype with axes, for each input.
    inputs: list[tuple[str, str | None, list[int | str]]] = field(default_factory=list)
    output_names: list[str] = field(default_factory=list)
    example_file: str = ""
    program: torch.export.ExportedProgram | None = None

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
        rest = iter(inputs)
        leaves = zip(self.example.leaves(), self.is_input, strict=True)
        example = self.example.with_leaves([next(rest) if is_input else leaf for leaf, is_input in leaves])
        return function(*example.args, **example.kwargs)
