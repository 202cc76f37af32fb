"""Capture through TorchScript: by tracing, or from a module that is TorchScript already."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from pt2onnx import _core
from pt2onnx._capture.axes import Axes, Axis
from pt2onnx._capture.captured import Captured
from pt2onnx._capture.context import capture_failed, left_as_it_was
from pt2onnx._capture.example import Example
from pt2onnx._errors import Error, unsupported
from pt2onnx._tensors import cloned, dtype_name

_ADVICE = "tracing runs the model on the example, so check that `model(*args)` works; or try dynamo=True"


class _Flattened(torch.nn.Module):
    """The model as a function from tensors to tensors. It shares the model's members, so weights keep their names."""

    def __init__(self, model: torch.nn.Module, captured: Captured) -> None:
        super().__init__()
        self._modules.update(model._modules)
        self._parameters.update(model._parameters)
        self._buffers.update(model._buffers)
        vars(self)["_pt2onnx_target"] = (model, captured)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        model, captured = vars(self)["_pt2onnx_target"]
        result = captured.call(model, list(inputs))
        if isinstance(result, Mapping) and all(isinstance(value, torch.Tensor) for value in result.values()):
            captured.output_names = [str(key) for key in result]
        leaves = [leaf for leaf in pytree.tree_leaves(result) if leaf is not None]
        for leaf in leaves:
            if not isinstance(leaf, torch.Tensor | int | float):
                raise TypeError(f"the model returns a {type(leaf).__name__}, which is not made of tensors")
        return tuple(leaf if isinstance(leaf, torch.Tensor) else torch.tensor(leaf) for leaf in leaves)


def _specs(captured: Captured, axes: Axes, given_names: Sequence[str]) -> list[tuple[str, str | None, list[int | str]]]:
    own_names = [name for name, used in zip(captured.example.leaf_names(), captured.is_input, strict=True) if used]
    names = [*given_names, *own_names[len(given_names) :]]
    positions = {id(tensor): position for position, tensor in enumerate(captured.example.tensors())}
    specs: list[tuple[str, str | None, list[int | str]]] = []
    for name, leaf in zip(names, captured.inputs_of(captured.example), strict=False):
        tensor = torch.as_tensor(leaf)
        named: dict[int, Axis] = axes.inputs.get(positions.get(id(leaf), -1), {})
        sizes = [
            named[axis].name or f"{name}_dim{axis}" if axis in named else size for axis, size in enumerate(tensor.shape)
        ]
        specs.append((name, dtype_name(tensor.dtype), sizes))
    return specs + [(name, None, []) for name in names[len(specs) :]]  # The compiler reports the surplus.


def _save(script: Any, path: str) -> None:
    try:
        script.save(path)
    except RuntimeError as error:
        raise unsupported(
            f"PyTorch cannot save the captured TorchScript: {str(error).strip()}",
            "if the model calls Python code, pass the nn.Module itself, not a traced or scripted one",
        ) from error


def needs_tracing(model: object) -> bool:
    """Whether it has parts that torch.export cannot enter: TorchScript, or an int8 module's packed weights."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    return any(
        isinstance(module, torch.jit.ScriptModule) or ".nn.quantized." in type(module).__module__ for module in modules
    )


def inputs_mask(example: Example, name_count: int) -> list[bool]:
    """Numbers are fixed, unless there are names to spare for them: PyTorch's tracing exporter makes them inputs."""
    kinds = (torch.Tensor, int, float) if name_count > len(example.tensors()) else torch.Tensor
    return [isinstance(leaf, kinds) for leaf in example.leaves()]


def trace(model: torch.nn.Module, example: Example, axes: Axes, input_names: Sequence[str], folder: str) -> Captured:
    path = os.path.join(folder, "traced.pt")
    captured = Captured(_core.Source(path), example, inputs_mask(example, len(input_names)))
    captured.inputs = _specs(captured, axes, input_names)
    inputs = cloned(tuple(torch.as_tensor(leaf) for leaf in captured.inputs_of(example)))
    try:
        with left_as_it_was(model, runs=True), torch.no_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*torch\.jit\.\w+.* deprecated")
            traced = torch.jit.trace(
                _Flattened(model, captured), inputs, check_trace=False, strict=False, _store_inputs=False
            )
    except Error:
        raise
    except Exception as error:
        raise capture_failed("torch.jit.trace", error, _ADVICE) from error
    _save(traced, path)
    return captured


def all_positional(signature: inspect.Signature, example: Example) -> Example:
    """TorchScript takes its example as a tuple, and a saved function has no defaults."""
    bound = signature.bind(*example.args, **example.kwargs)
    bound.apply_defaults()
    return Example(bound.args, {}, example.parameters)


def adopt(script: Any, example: Example, axes: Axes, input_names: Sequence[str], folder: str) -> Captured:
    path, example_file = os.path.join(folder, "script.pt"), os.path.join(folder, "example.pt")
    _save(script, path)
    # Only the structure and the fixed values matter. Named tuples would be pickled as the user's classes.
    torch.save(_plain(example.args), example_file)
    captured = Captured(_core.Source(path), example, inputs_mask(example, 0), example_file=example_file)
    captured.inputs = _specs(captured, axes, input_names)
    return captured


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value
