"""A part of a model as a function of named tensors, which can be run in PyTorch and compiled."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from pt2onnx._capture import context
from pt2onnx._capture.axes import Axis
from pt2onnx._capture.captured import Conversion
from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._compiler import Compiler
from pt2onnx._errors import ConversionError, Diagnostic, warn
from pt2onnx._job import Job, Request
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._pretrained.keywords import checked_options
from pt2onnx._record import capture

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
    #: The same graph with fewer dynamic axes, should this one not convert.
    fallback: Callable[[], Graph] | None = None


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


class _Call(torch.nn.Module):
    """It shares the model's tables, so that weights and modules keep their names."""

    def __init__(self, model: torch.nn.Module, graph: Graph) -> None:
        super().__init__()
        vars(self).update(_modules=model._modules, _parameters=model._parameters, _buffers=model._buffers)
        self.training = False
        self.function, self.names = graph.function, list(graph.example)

    def forward(self, inputs: list[torch.Tensor]) -> Tensors:
        return self.function(dict(zip(self.names, inputs, strict=True)))


def _named(shape: Shape) -> dict[int, str]:
    return {index: size for index, size in enumerate(shape) if isinstance(size, str)}


def _compile(
    model: torch.nn.Module, graph: Graph, keywords: Mapping[str, Any], others: Sequence[Tensors] = ()
) -> Conversion:
    def axis(name: str) -> Axis:
        return Axis(name, is_declared=True, range=(int(name not in graph.may_be_empty), None))

    options = checked_options(keywords)
    options.state_as_io = False  # All state is in the cache, which the caller has checked.
    lowerings = Lowerings(options)
    lowerings.add_registered()
    shapes = [{index: axis(name) for index, name in _named(graph.shapes.get(key, ())).items()} for key in graph.example]
    request = Request(
        args=(list(graph.example.values()),),
        kwargs=None,
        input_names=list(graph.example),
        dynamic_axes={name: _named(shape) for name, shape in graph.output_shapes.items()},
        dynamic_shapes=(shapes,),
        dynamo=True,
        training=None,
        autograd_inlining=True,
        capture="record",
        examples=[(list(other.values()),) for other in others],
        fallback=False,
    )
    job = Job(_Call(model, graph), request, Compiler(options, lowerings, checks_model=True))
    job.task.axes.are_binding = True
    with context.one_at_a_time:
        return capture.convert(job.task)  # torch.export could do nothing with hollow weights.


def compile_graph(model: torch.nn.Module, graph: Graph, keywords: Mapping[str, Any]) -> Conversion:
    try:
        conversion = _compile(model, graph, keywords)
        has_gaps = any(check.file for check in conversion.report.checks)
        others = graph.more_examples() if has_gaps else []
        return _compile(model, graph, keywords, others) if others else conversion
    except ConversionError as error:
        if graph.fallback is None:
            raise
        conversion = compile_graph(model, graph.fallback(), keywords)
        ports = ", ".join(map(str, conversion.report.inputs))
        message = f"`{graph.name}` takes only {ports}, though the model takes other sizes too"
        warn(Diagnostic("warning", "fixed-sizes", message, f"with those dynamic: {error.diagnostics[0].message}"))
        return conversion
