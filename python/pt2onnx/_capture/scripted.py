"""A model that is TorchScript already."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._capture.captured import Captured, Conversion, Task
from pt2onnx._errors import unsupported
from pt2onnx._tensors import dtype_name


def _specs(task: Task) -> list[tuple[str, str | None, list[int | str]]]:
    pairs = zip(task.example.leaf_names(), task.example.leaves(), strict=True)
    own_names = [name for name, leaf in pairs if isinstance(leaf, torch.Tensor)]
    names = [*task.input_names, *own_names[len(task.input_names) :]]
    specs: list[tuple[str, str | None, list[int | str]]] = []
    for position, (name, tensor) in enumerate(zip(names, task.example.tensors(), strict=False)):
        named = task.axes.inputs.get(position, {})
        sizes = [
            named[axis].name or f"{name}_dim{axis}" if axis in named else size for axis, size in enumerate(tensor.shape)
        ]
        specs.append((name, dtype_name(tensor.dtype), sizes))
    return specs + [(name, None, []) for name in names[len(specs) :]]  # The compiler reports the surplus.


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value


def convert(task: Task) -> Conversion:
    path, example_file = os.path.join(task.folder, "script.pt"), os.path.join(task.folder, "example.pt")
    try:
        task.model.save(path)
    except RuntimeError as error:
        raise unsupported(
            f"PyTorch cannot save the TorchScript: {str(error).strip()}",
            "if the model calls Python code, pass the nn.Module itself, not a traced or scripted one",
        ) from error
    # Only the structure and the fixed values matter. Named tuples would be pickled as the user's classes.
    torch.save(_plain(task.example.args), example_file)
    is_input = [isinstance(leaf, torch.Tensor) for leaf in task.example.leaves()]
    captured = Captured(_core.Source(path), task.example, is_input, _specs(task), example_file)
    if isinstance(task.model, torch.nn.Module):
        captured.weights = attributes_of(task.model)
    return task.compiler.compile(captured)


def attributes_of(module: Any) -> dict[str, Any]:
    """Its tensors and numbers, by their paths: all that the graph may take as an input."""
    found = torch._C._jit_debug_module_iterators(module._c)["named_attributes_r"]  # type: ignore[attr-defined]
    return {name: value for name, value in found if isinstance(value, torch.Tensor | int | float)}
