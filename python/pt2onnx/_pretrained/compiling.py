"""Records and compiles a graph."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch

from pt2onnx._capture import context
from pt2onnx._capture.axes import Axis
from pt2onnx._capture.captured import Conversion
from pt2onnx._compiler import Compiler
from pt2onnx._errors import ConversionError, ConversionWarning, Error, warn
from pt2onnx._job import Job, Request
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._pretrained.graphs import Graph, Shape, Tensors
from pt2onnx._pretrained.keywords import checked_options
from pt2onnx._pretrained.masks import masks_for_all_sizes
from pt2onnx._pretrained.problems import summary
from pt2onnx._quantize.samples import unfit
from pt2onnx._record import capture
from pt2onnx._report import Check

_BRANCH = re.compile(r" [=!]= 1\b| == 0\b|(?<=past_sequence_length) != 0\b")


class _Call(torch.nn.Module):
    """It shares the model's tables, so that weights and modules keep their names."""

    def __init__(self, model: torch.nn.Module, graph: Graph) -> None:
        super().__init__()
        vars(self).update(_modules=model._modules, _parameters=model._parameters, _buffers=model._buffers)
        self.training = False
        self.function, self.names = graph.function, list(graph.example)

    def forward(self, inputs: list[torch.Tensor]) -> Tensors:
        with masks_for_all_sizes():
            return self.function(dict(zip(self.names, inputs, strict=True)))


def _named(shape: Shape) -> dict[int, str]:
    return {index: size for index, size in enumerate(shape) if isinstance(size, str)}


def _gaps(conversion: Conversion) -> list[Check]:
    """The checks that stand for a branch on a size, whose other side could not be followed."""
    return [check for check in conversion.report.checks if check.file and _BRANCH.search(check.condition)]


def _compile_all_sides(compile_from: Callable[[list[Tensors]], Conversion], graph: Graph) -> Conversion:
    """The code for one token fails on several, but the code for several takes one. So the example matters."""
    best = compile_from([graph.example])
    others = graph.more_examples() if _gaps(best) else []
    for examples in ([others[0]], [graph.example, *others]) if others else ():
        if _gaps(best):
            with contextlib.suppress(Error):
                best = min(best, compile_from(examples), key=lambda conversion: len(_gaps(conversion)))
    names = {size for shape in graph.shapes.values() for size in shape}
    for check in _gaps(best) if others else ():
        if _BRANCH.sub("", check.condition) in names:
            message = f"this line could only be followed for {check.condition}"
            raise context.capture_error(message, "", (check.file, check.line))
    return best


class GraphCompiler:
    def __init__(
        self, model: torch.nn.Module, keywords: Mapping[str, Any], running: Any, calibration: list[Any]
    ) -> None:
        """`running` is the context in which the model runs."""
        self._model, self._keywords, self._running, self._calibration = model, keywords, running, calibration

    def _calls(self, graph: Graph) -> list[Any]:
        calls = []
        for index, item in enumerate(self._calibration):
            try:
                calls += [([inputs[name] for name in graph.example],) for inputs in graph.calls(item)]
            except Exception as error:
                raise unfit(
                    index, error.diagnostics[0].message if isinstance(error, Error) else summary(error)
                ) from error
        return calls

    def _job(self, graph: Graph, examples: list[Tensors], compiler: Compiler) -> Job:
        def axes(name: str) -> dict[int, Axis]:
            named = _named(graph.shapes.get(name, ())).items()
            return {i: Axis(n, is_declared=True, range=(int(n not in graph.may_be_empty), None)) for i, n in named}

        first, *others = [([example[name] for name in graph.example],) for example in examples]
        request = Request(
            args=first,
            kwargs=None,
            input_names=list(graph.example),
            dynamic_axes={name: _named(shape) for name, shape in graph.output_shapes.items()},
            dynamic_shapes=(list(map(axes, graph.example)),),
            dynamo=True,
            training=None,
            autograd_inlining=True,
            capture="record",
            examples=others,
            fallback=False,
        )
        job = Job(_Call(self._model, graph), request, compiler)
        job.task.axes.are_binding = True
        return job

    def _compile(self, graph: Graph) -> Conversion:
        options = checked_options(self._keywords)
        options.state_as_io = False  # All state is in the cache, as running the graph in PyTorch has shown.
        options.dump = options.dump and os.path.join(options.dump, graph.name)
        lowerings = Lowerings(options)
        lowerings.add_registered()
        compiler = Compiler(options, lowerings, checks_model=True)

        def compile_from(examples: list[Tensors]) -> Conversion:
            with self._running, warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"warning\[dropped-change\]", ConversionWarning)
                return capture.convert(self._job(graph, examples, compiler).task)

        record = functools.partial(_compile_all_sides, compile_from, graph)
        return compiler.calibrated(record, calls) if (calls := self._calls(graph)) else record()

    def compile(self, graph: Graph) -> Conversion:
        failures: list[ConversionError] = []
        warning = None
        while True:
            try:
                conversion = self._compile(graph)
                break
            except ConversionError as error:
                failures.append(error)
            if graph.fallback is None:
                raise failures[0]
            first = next(item for item in failures[-1].diagnostics if item.severity == "error")
            place = f" ({os.path.basename(first.file)}:{first.line})" if first.file else ""
            with self._running:
                graph, warning = graph.fallback(first.message + place)
        if warning:
            warn(warning)
        return conversion
