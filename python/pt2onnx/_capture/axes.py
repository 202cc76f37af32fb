"""`dynamic_axes` and `dynamic_shapes`, both read as names for axes of the example's tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from pt2onnx._capture.example import Example
from pt2onnx._errors import Diagnostic, bad_argument, warn
from pt2onnx._report import Report

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]


@dataclass(frozen=True)
class Axis:
    name: str = ""
    may_be_static: bool = False
    root: str = ""  #: The name of the `Dim` that a derived one follows from.


@dataclass
class Axes:
    inputs: dict[int, dict[int, Axis]] = field(default_factory=dict)  #: By position among the example's tensors.
    outputs: dict[str, dict[int, str]] = field(default_factory=dict)
    shapes: Any = None  #: What torch.export takes.


def _dynamic(name: str) -> Any:
    # Before PyTorch 2.6 there are only named Dims.
    return getattr(torch.export.Dim, "DYNAMIC", None) or torch.export.Dim("".join(filter(str.isalnum, "d" + name)))


def _wrapped(axis: int, tensor: torch.Tensor, name: str) -> int:
    if not isinstance(axis, int) or not -tensor.dim() <= axis < tensor.dim():
        raise bad_argument(f"`{name}` has {tensor.dim()} axes, so its axis {axis!r} cannot be dynamic")
    return axis % tensor.dim()


def from_dynamic_axes(dynamic_axes: DynamicAxes, example: Example, tensor_names: Sequence[str]) -> Axes:
    axes, tensors = Axes(), example.tensors()
    collection = torch.export.ShapesCollection()
    for name, given in dynamic_axes.items():
        if not isinstance(given, Mapping):
            given = {axis: f"{name}_dynamic_axes_{count}" for count, axis in enumerate(given, 1)}
        if not all(isinstance(label, str) for label in given.values()):
            raise bad_argument(f"`dynamic_axes` has to name the axes of `{name}` with strings")
        if name not in tensor_names:
            axes.outputs[name] = dict(given)
            continue
        position = tensor_names.index(name)
        named = {_wrapped(axis, tensors[position], name): Axis(label) for axis, label in given.items()}
        axes.inputs[position] = named
        collection[tensors[position]] = {axis: _dynamic(item.name) for axis, item in named.items()}
    axes.shapes = collection if axes.inputs else None
    return axes


def _axis_of(spec: Any) -> Axis | None:
    if isinstance(spec, str):
        return Axis(spec)
    if hasattr(spec, "__name__"):
        return Axis(spec.__name__, root=getattr(getattr(spec, "root", None), "__name__", ""))
    kind = getattr(getattr(spec, "type", spec), "name", None)
    return Axis(may_be_static=kind == "AUTO") if kind in ("AUTO", "DYNAMIC") else None


def _pair_up(spec: Any, value: Any, found: dict[int, dict[int, Axis]]) -> None:
    """Follows `dynamic_shapes` down to the tensors. Where the two do not match, torch.export will say so."""
    if not isinstance(spec, dict | list | tuple):
        return
    if isinstance(value, torch.Tensor):
        items = spec.items() if isinstance(spec, dict) else enumerate(spec)
        axes = {axis: _axis_of(item) for axis, item in items}
        found[id(value)] = {_wrapped(axis, value, "an input"): item for axis, item in axes.items() if item}
    elif isinstance(spec, dict) and isinstance(value, Mapping):
        for key in spec.keys() & value.keys():
            _pair_up(spec[key], value[key], found)
    else:
        children = pytree.tree_leaves(value, is_leaf=lambda child: child is not value)
        for item, child in zip(spec.values() if isinstance(spec, dict) else spec, children, strict=False):
            if child is not value:
                _pair_up(item, child, found)


def from_dynamic_shapes(dynamic_shapes: Any, example: Example) -> Axes:
    found: dict[int, dict[int, Axis]] = {}
    # As torch.export binds them: in declared order, and all that a `*` parameter takes as one.
    arguments = example.by_name()
    bound = {name: arguments[name] for name in example.parameters if name in arguments}
    if rest := example.args[len(example.parameters) :]:
        bound[example.rest] = rest
    _pair_up(dynamic_shapes, bound | example.kwargs, found)
    inputs = {position: found[id(tensor)] for position, tensor in enumerate(example.tensors()) if id(tensor) in found}
    return Axes(inputs, shapes=pytree.tree_map_only(str, _dynamic, dynamic_shapes))


def separate_namesakes(axes: Axes, example: Example) -> None:
    """Axes with one name are taken to be equal, which the example may disprove."""
    tensors = example.tensors()
    sizes: dict[str, list[int]] = {}
    for position, named in axes.inputs.items():
        for index, axis in named.items():
            size, seen = tensors[position].shape[index], sizes.setdefault(axis.name, [])
            seen += [size] * (size not in seen)
            if axis.name and size != seen[0]:
                named[index] = replace(axis, name=f"{axis.name}_{seen.index(size)}")
                message = f"the axes named `{axis.name}` differ in the example, so one is now `{named[index].name}`"
                warn(Diagnostic("warning", "axis-renamed", message, "give one name only to axes that are always equal"))


def check_output_axes(axes: Axes, report: Report) -> None:
    outputs = {port.name: port for port in report.outputs}
    for name, named in axes.outputs.items():
        if name not in outputs:
            known = ", ".join(port.name for port in (*report.inputs, *report.outputs))
            raise bad_argument(
                f"`dynamic_axes` has `{name}`, which is neither an input nor an output", f"the model has: {known}"
            )
        shape = outputs[name].shape
        for axis in named:
            if not -len(shape) <= axis < len(shape):
                raise bad_argument(f"`{name}` has {len(shape)} axes, so its axis {axis} cannot be dynamic")
            if isinstance(shape[axis], int):
                message = f"axis {axis} of the output `{name}` is always {shape[axis]}, so it is not dynamic"
                warn(Diagnostic("warning", "static-output-axis", message, "mark the input axis that it follows from"))
