"""A part of a model as a function of named tensors, with what compiling and checking it needs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from pt2onnx._capture import context
from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._errors import Diagnostic

Tensors = dict[str, torch.Tensor]
#: Runs a graph. It may be given inputs that the graph does not have.
Runner = Callable[[Tensors], Tensors]
Shape = Sequence[int | str | None]  #: A name stands for a dynamic axis.

BATCH, LENGTH = "batch_size", "sequence_length"


@dataclass
class Graph:
    name: str  #: Of its file, without a suffix.
    function: Runner
    example: Tensors
    shapes: Mapping[str, Shape]  #: Of the inputs. Axes may be left out at the end.
    output_shapes: Mapping[str, Shape] = field(default_factory=dict)
    may_be_empty: frozenset[str] = frozenset()  #: Names of axes.
    #: Inputs for the branches that cannot be followed on the example.
    more_examples: Callable[[], list[Tensors]] = list
    #: From an item of the calibration data to the inputs that the graph gets for it.
    calls: Callable[[Any], list[Tensors]] = lambda _: []
    #: Should this one not convert: from the reason to a simpler graph, and the warning that goes with it.
    fallback: Callable[[str], tuple[Graph, Diagnostic]] | None = None


@dataclass
class Trial:
    """What a package gave for some inputs, and how to get the same from the model."""

    actual: Tensors
    expected: Callable[[Any], Tensors]
    inputs: str  #: In words.
    text: str | None = None  #: What was generated, if the task generates.


class Exportable(Protocol):
    """A model, as the graphs of one task."""

    graphs: list[Graph]

    def trial(self, runners: Mapping[str, Runner]) -> Trial: ...


def in_pytorch(model: torch.nn.Module, function: Runner) -> Runner:
    """As in a file, nothing that a run leaves in the model reaches the next."""
    snapshot = Snapshot([("", model)])

    def run(inputs: Tensors) -> Tensors:
        with context.left_as_it_was(snapshot):
            return function(inputs)

    return run


def is_close(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    """For two ways in which PyTorch computes the same."""
    is_finite = expected.isfinite()
    if actual.shape != expected.shape or not is_finite.any():
        return False
    return bool((actual - expected)[is_finite].abs().max() <= 1e-3 * expected[is_finite].abs().max())


def with_fixed_sizes(graph: Graph, reason: str) -> tuple[Graph, Diagnostic]:
    name, tensor = next(iter(graph.example.items()))
    sizes = [given or size for given, size in itertools.zip_longest(graph.shapes.get(name, ()), tensor.shape)]
    message = f"`{graph.name}` takes only {name}[{','.join(map(str, sizes))}], though the model takes other sizes too"
    return graph, Diagnostic("warning", "fixed-sizes", message, f"with those dynamic, {reason}")
