"""`dynamic_axes` and `dynamic_shapes`, both read as names for axes of the example's tensors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from pt2onnx._capture.example import Example
from pt2onnx._capture.trees import leaves_with_paths, parts_of, tensors_in
from pt2onnx._errors import Diagnostic, bad_argument, warn
from pt2onnx._report import Report

DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]


@dataclass(frozen=True)
class Axis:
    name: str = ""
    may_be_static: bool = False
    root: str = ""  #: The name of the `Dim` that a derived one follows from.
    is_declared: bool = False  #: Whether it is a `Dim`. Axes with one `Dim` are equal, unlike those with one name.
    range: tuple[int, int | None] | None = None


@dataclass
class Axes:
    inputs: dict[int, dict[int, Axis]] = field(default_factory=dict)  #: By position among the example's tensors.
    outputs: dict[str, dict[int, str]] = field(default_factory=dict)
    numbers: set[int] = field(default_factory=set)  #: The integers that are inputs, by position among all leaves.
    are_binding: bool = False  #: Whether declared ranges and ties are what callers promise, and so need no checks.
    shapes: Any = None  #: As the user gave them to torch.export.


def _wrapped(axis: int, tensor: torch.Tensor, name: str) -> int:
    if not isinstance(axis, int) or not -tensor.dim() <= axis < tensor.dim():
        raise bad_argument(f"`{name}` has {tensor.dim()} axes, so its axis {axis!r} cannot be dynamic")
    return axis % tensor.dim()


def from_dynamic_axes(dynamic_axes: DynamicAxes, example: Example, tensor_names: Sequence[str]) -> Axes:
    axes, tensors = Axes(), example.tensors()
    for name, given in dynamic_axes.items():
        if not isinstance(given, Mapping):
            given = {axis: f"{name}_dynamic_axes_{count}" for count, axis in enumerate(given, 1)}
        if not all(isinstance(label, str) for label in given.values()):
            raise bad_argument(f"`dynamic_axes` has to name the axes of `{name}` with strings")
        if name not in tensor_names:
            axes.outputs[name] = dict(given)
            continue
        position = tensor_names.index(name)
        axes.inputs[position] = {_wrapped(axis, tensors[position], name): Axis(label) for axis, label in given.items()}
    return axes


def _axis_of(spec: Any) -> Axis | None:
    if isinstance(spec, Axis):
        return spec
    if spec is None or isinstance(spec, int | str):
        return Axis(spec) if isinstance(spec, str) else None
    least, most = getattr(spec, "min", None), getattr(spec, "max", None)
    limits = (int(least or 0), most if isinstance(most, int) else None)
    bounds = limits if limits != (0, None) else None
    if hasattr(spec, "__name__"):
        root = getattr(getattr(spec, "root", None), "__name__", "")
        return Axis(spec.__name__, root=root, is_declared=True, range=bounds)
    kind = getattr(getattr(spec, "type", spec), "name", None)
    if kind not in ("AUTO", "DYNAMIC", "STATIC"):
        raise bad_argument(f"`dynamic_shapes` has {spec!r} for an axis", "use a name, a torch.export.Dim, or None")
    return None if kind == "STATIC" else Axis(may_be_static=kind == "AUTO", range=bounds)


def _tensor_axes(spec: Any, tensor: torch.Tensor, name: str) -> dict[int, Axis]:
    if not isinstance(spec, dict | list | tuple):
        raise bad_argument(f"`dynamic_shapes` has {spec!r} for `{name}`", "give a dict from its axes to names or Dims")
    items = spec.items() if isinstance(spec, dict) else enumerate(spec)
    return {_wrapped(index, tensor, name): axis for index, item in items if (axis := _axis_of(item))}


def _pair_up(spec: Any, value: Any, path: tuple[Any, ...], found: dict[tuple[Any, ...], Any]) -> None:
    """Follows `dynamic_shapes` down to the tensors and the integers."""
    name = "_".join(map(str, path)) or "the arguments"
    if spec is None:
        return
    if isinstance(value, torch.Tensor):
        found[path] = _tensor_axes(spec, value, name)
    elif (parts := parts_of(value)) is None:
        if type(value) is int and not isinstance(spec, dict | list | tuple) and _axis_of(spec):
            found[path] = {}
    elif isinstance(spec, dict) and any(isinstance(key, str) for key in parts.keys):
        for key, item in spec.items():
            if str(key) not in parts.keys:
                raise bad_argument(f"`dynamic_shapes` has `{key}`, which is not in {name}", f"it has: {parts.keys}")
            _pair_up(item, parts.values[parts.keys.index(str(key))], (*path, str(key)), found)
    elif isinstance(spec, list | tuple) and len(spec) == len(parts.keys):
        for item, key, part in zip(spec, parts.keys, parts.values, strict=True):
            _pair_up(item, part, (*path, key), found)
    else:  # An object's tensors may be listed in their order, however they are grouped.
        flat = list(_tensor_specs(spec))
        paths = [own for own, leaf in leaves_with_paths(value, path) if isinstance(leaf, torch.Tensor)]
        if isinstance(value, list | tuple | dict) or len(flat) != len(paths):
            raise bad_argument(f"`dynamic_shapes` does not have the structure of {name}, with {len(parts.keys)} parts")
        for item, own, tensor in zip(flat, paths, tensors_in(value), strict=True):
            _pair_up(item, tensor, own, found)


def _tensor_specs(spec: Any) -> Iterator[Any]:
    if isinstance(spec, list | tuple):
        for item in spec:
            yield from _tensor_specs(item)
    else:
        yield spec


def from_dynamic_shapes(dynamic_shapes: Any, example: Example, model: Any) -> Axes:
    # As torch.export binds them: in declared order, and all that a `*` parameter takes as one.
    arguments = example.by_name()
    bound = {name: arguments[name] for name in example.parameters if name in arguments}
    if rest := example.args[len(example.parameters) :]:
        bound[example.rest] = rest
    spec, found = dynamic_shapes, dict[tuple[Any, ...], Any]()
    if isinstance(spec, torch.export.ShapesCollection):
        for path, leaf in leaves_with_paths(bound | example.kwargs):
            _pair_up(spec._shapes.get(id(leaf)), leaf, path, found)
    else:
        if hasattr(spec, "dynamic_shapes"):
            spec = spec.dynamic_shapes(model, example.args, example.kwargs)
        if isinstance(spec, list | tuple) and len(spec) == len(arguments) != len(bound | example.kwargs):
            spec = (
                *spec[: len(example.parameters)],
                spec[len(example.parameters) : len(example.args)],
                *spec[len(example.args) :],
            )
        if isinstance(spec, dict):  # Parameters that are left out may be listed, and a `**` parameter as one.
            spec = {key: item for key, item in spec.items() if item is not None}
            for key in [
                key for key, item in spec.items() if key not in bound | example.kwargs and isinstance(item, dict)
            ]:
                spec |= spec.pop(key) if spec[key].keys() <= example.kwargs.keys() else {}
        _pair_up(spec, bound | example.kwargs, (), found)
    by_name = {"_".join(map(str, path)): axes for path, axes in found.items()}
    axes = Axes(shapes=dynamic_shapes)
    position = 0
    for index, (name, leaf) in enumerate(zip(example.leaf_names(), example.leaves(), strict=True)):
        if isinstance(leaf, torch.Tensor):
            axes.inputs |= {position: by_name[name]} if by_name.get(name) else {}
            position += 1
        elif name in by_name:
            axes.numbers.add(index)
    return axes


def separate_namesakes(axes: Axes, example: Example) -> None:
    """Runtimes take axes with one name to be equal, so those that the example shows to differ get their own."""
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
