"""One export: the capture of a model, and its compilation."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram

from pt2onnx import _core
from pt2onnx._capture import axes as dynamic
from pt2onnx._capture import context, exported, scripted
from pt2onnx._capture.captured import Captured
from pt2onnx._capture.example import Example, example_for, signature_of
from pt2onnx._errors import CaptureError, ConversionError, Diagnostic, bad_argument, warn
from pt2onnx._lowerings import autograd
from pt2onnx._lowerings.calls import parameter_names
from pt2onnx._lowerings.onnx_ops import add_onnx_ops
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._lowerings.result_types import find_result_types
from pt2onnx._report import Report, read_report
from pt2onnx._tensors import cloned

_DECOMPOSITION_ROUNDS = 4


@dataclass
class Request:
    """How the user asked for the model to be captured."""

    args: Any
    kwargs: Mapping[str, Any] | None
    input_names: list[str]
    dynamic_axes: dynamic.DynamicAxes | None
    dynamic_shapes: Any
    dynamo: bool
    fallback: bool
    training: object
    autograd_inlining: bool


def _program_signature(program: ExportedProgram) -> inspect.Signature:
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None)
    if not names:
        return inspect.signature(lambda *args, **kwargs: None)
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])


class Job:
    def __init__(self, model: Any, request: Request, options: _core.Options, lowerings: Lowerings, folder: str) -> None:
        self._model = model.module if isinstance(model, torch.nn.DataParallel) else model
        self._request = request
        self._options = options
        self._lowerings = lowerings
        self.is_narrowed = bool(options.dtype)
        self._is_script = isinstance(self._model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
        is_legacy = self._is_script or not request.dynamo
        self._training = context.training_flag(request.training, default=False if is_legacy else None)
        self._example = self._make_example(in_declared_order=is_legacy or bool(request.dynamic_axes))
        self.axes = self._make_axes()
        dynamic.separate_namesakes(self.axes, self._example)
        with context.in_mode(self._model, self._training):
            self.captured = self._capture(folder)
        if self.captured.program:
            add_onnx_ops(self.captured.program, lowerings, options)
        options.example_inputs = self.captured.example_file
        if not options.output_names and not set(self.captured.output_names) & {i[0] for i in self.captured.inputs}:
            options.output_names = self.captured.output_names

    def _entry(self) -> Any:
        """What is called: a module's hooks run only if the module itself is."""
        return self._model if self._options.method == "forward" else getattr(self._model, self._options.method)

    def _make_example(self, *, in_declared_order: bool) -> Example:
        model, args, kwargs = self._model, self._request.args, self._request.kwargs
        method = self._options.method
        if method != "forward" and not (isinstance(model, torch.jit.ScriptModule) and hasattr(model, method)):
            raise bad_argument(f"`method` has to be a method of a ScriptModule, and `{method}` is not")
        if isinstance(model, ExportedProgram):
            return self._example_of_program(model)
        if not isinstance(model, torch.nn.Module | torch.jit.ScriptFunction):
            raise bad_argument(
                f"a {type(model).__name__} cannot be exported",
                "pass an nn.Module, an ExportedProgram or TorchScript; for a saved file use pt2onnx.convert",
            )
        signature = signature_of(getattr(model, method, model))
        example = example_for(signature, args, kwargs, in_declared_order=in_declared_order)
        return scripted.all_positional(signature, example) if self._is_script else example

    def _example_of_program(self, program: ExportedProgram) -> Example:
        if self._training is not None and self._request.training is not None:
            raise bad_argument(
                "`training` cannot change an ExportedProgram", "set the model's mode before capturing it"
            )
        args, kwargs = self._request.args, self._request.kwargs
        signature = _program_signature(program)
        own = (
            example_for(signature, *program.example_inputs, in_declared_order=False) if program.example_inputs else None
        )
        if not kwargs and (args is None or (isinstance(args, tuple) and not args)):
            return own or Example(())
        given = example_for(signature, args, kwargs, in_declared_order=False)
        return own.like(given.args, given.kwargs) if own else given

    def _make_axes(self) -> dynamic.Axes:
        request, example = self._request, self._example
        is_traced = not request.dynamo and not self._is_script
        mask = scripted.inputs_mask(example, len(request.input_names) if is_traced else 0)
        inputs = [
            pair
            for pair, used in zip(zip(example.leaves(), example.leaf_names(), strict=True), mask, strict=True)
            if used
        ]
        names = [*request.input_names, *(name for _, name in inputs[len(request.input_names) :])]
        tensor_names = [name for name, (leaf, _) in zip(names, inputs, strict=False) if isinstance(leaf, torch.Tensor)]
        axes = dynamic.from_dynamic_axes(request.dynamic_axes or {}, example, tensor_names)
        if request.dynamic_shapes is None:
            return axes
        # With both, `dynamic_shapes` decides what is dynamic, and `dynamic_axes` adds names.
        shapes = dynamic.from_dynamic_shapes(request.dynamic_shapes, example)
        for position, named in axes.inputs.items():
            shapes.inputs[position] = {**shapes.inputs.get(position, {}), **named}
        return dynamic.Axes(shapes.inputs, axes.outputs, shapes.shapes)

    def _capture(self, folder: str) -> Captured:
        model, details = self._model, (self._example, self.axes, self._request.input_names)
        if isinstance(model, ExportedProgram):
            return exported.capture(model, *details)
        if self._is_script:
            return scripted.adopt(model, *details, folder)
        interception = autograd.intercepted(self._lowerings, inlining=self._request.autograd_inlining)
        with context.exporting(self._options.opset), interception:
            try:
                if self._request.dynamo:
                    return exported.capture(exported.export_module(model, self._example, self.axes), *details)
            except CaptureError as error:
                if not self._request.fallback:
                    raise
                warn(Diagnostic("warning", "traced-instead", error.diagnostics[0].message, "the model was traced"))
            return scripted.trace(model, *details, folder)

    def _compile_once(self, *, watch: bool, check: bool) -> tuple[_core.Compiled, Report]:
        extras = _core.Extras()
        extras.inputs = self.captured.inputs
        extras.output_axes = self.axes.outputs
        extras.find_result_types = find_result_types
        extras.find_parameter_names = parameter_names
        extras.watch, extras.check = watch, check
        compiled = _core.Compiled(self.captured.source, self._options, extras)
        return compiled, read_report(compiled.report, self._lowerings.take_failure())

    def compile(self, *, check: bool) -> tuple[_core.Compiled, Report]:
        """Has PyTorch decompose the operators that we lack. If that does not help, the first failure stands."""
        failures: list[ConversionError] = []
        for _ in range(_DECOMPOSITION_ROUNDS):
            try:
                return self._compile_once(watch=False, check=check)
            except ConversionError as error:
                failures.append(error)
            missing = {item.operator for item in failures[-1].diagnostics if item.code == "unsupported-operator"}
            program = self.captured.program and missing and exported.decomposed(self.captured.program, missing)
            if not program:
                break
            self.captured = exported.capture(program, self._example, self.axes, self._request.input_names)
        raise failures[0]

    def compile_watched(self) -> _core.Compiled:
        """In the model's own dtypes, which PyTorch repeats its operators in."""
        with context.attribute_set(self._options, "dtype", ""):
            return self._compile_once(watch=True, check=False)[0]

    def weights(self) -> dict[str, torch.Tensor]:
        if self.captured.program:
            return {**self.captured.program.constants, **self.captured.program.state_dict}
        if not isinstance(self._model, torch.nn.Module):
            return {}
        return dict([*self._model.named_parameters(remove_duplicate=False), *self._model.named_buffers()])

    @contextlib.contextmanager
    def reference(self) -> Iterator[Callable[[list[Any]], Any]]:
        """Runs the model in PyTorch, from the same state each time. It raises on sizes out of their range."""
        program = self.captured.program
        is_program = isinstance(self._model, ExportedProgram)
        model = self._model.module() if is_program else self._model

        def run(inputs: list[Any]) -> Any:
            if program:
                exported.check_ranges(program, inputs)
            with context.left_as_it_was(model, runs=True), torch.no_grad():
                return cloned(self.captured.call(model if is_program else self._entry(), cloned(inputs)))

        with context.in_mode(self._model, self._training):
            yield run
