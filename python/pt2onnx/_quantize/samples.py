"""The user's calibration data, as inputs of the ONNX model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from pt2onnx._capture.captured import Captured
from pt2onnx._capture.trees import leaves_of, map_leaves
from pt2onnx._errors import BadInputError, bad_argument
from pt2onnx._options import path_of
from pt2onnx._report import Port
from pt2onnx._runtime import as_tensor
from pt2onnx._tensors import dtype_name

Sample = list[Any]


def files_of(calibration: Any) -> list[str]:
    return [path_of(calibration, "calibration")] if isinstance(calibration, str | bytes | os.PathLike) else []


def listed(calibration: Any) -> list[Any]:
    """One item for each call of the model. A path is that of a `torch.save` of such a list."""
    for path in files_of(calibration):
        try:
            with open(path, "rb") as file:
                calibration = torch.load(file, "cpu", weights_only=True)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else "it is no torch.save of plain tensors"
            raise bad_argument(
                f"the calibration file `{path}` cannot be loaded: {cause}",
                "write it with torch.save([args, ...], path)",
            ) from error
    if not isinstance(calibration, Iterable) or isinstance(calibration, Mapping) or hasattr(calibration, "shape"):
        raise bad_argument(
            f"the calibration data has to be a list of calls, not a {type(calibration).__name__}",
            "give [args, ...], where each `args` is like the example's",
        )
    if items := list(calibration):
        return items
    raise bad_argument("the calibration data is empty")


def _with_tensors(value: Any) -> Any:
    return map_leaves(value, lambda leaf: torch.as_tensor(leaf) if type(leaf).__name__ == "ndarray" else leaf)


def _inputs_of_call(item: Any, captured: Captured) -> Sample:
    example = captured.example
    is_spread = type(item) is tuple or (type(item) is list and not (example.args and type(example.args[0]) is list))
    args, keywords = tuple(item) if is_spread else (item,), {}
    if args and isinstance(args[-1], Mapping) and args[-1].keys() & example.by_name().keys():
        args, keywords = args[:-1], dict(args[-1])
    return captured.inputs_of(example.like(*_with_tensors((args, keywords))))


def _inputs_by_ports(item: Any, ports: Sequence[Port]) -> Sample:
    if isinstance(item, Mapping) and item.keys() == {port.name for port in ports}:
        item = [item[port.name] for port in ports]
    leaves = leaves_of(_with_tensors(item))
    for kinds in (torch.Tensor, torch.Tensor | int | float):
        if len(inputs := [leaf for leaf in leaves if isinstance(leaf, kinds)]) == len(ports):
            return inputs
    raise bad_argument(f"it has {len(leaves)} values, and the model takes {', '.join(map(str, ports))}")


def _check(value: Any, port: Port) -> None:
    if not isinstance(value, torch.Tensor):
        if port.shape or not isinstance(value, int | float):
            raise bad_argument(f"a {type(value).__name__} is given for `{port}`")
        value = torch.tensor(value)
    else:
        value = as_tensor(value)
        sizes = zip(value.shape, port.shape, strict=False)
        if value.dim() != len(port.shape) or any(isinstance(want, int) and have != want for have, want in sizes):
            raise bad_argument(
                f"it has the shape {list(value.shape)} where the model takes `{port}`",
                "each call needs the example's shapes, batch axis included, except on dynamic axes",
            )
        if dtype_name(value.dtype) != port.dtype:
            raise bad_argument(f"it has {dtype_name(value.dtype)} where the model takes `{port}`")
    if value.is_floating_point() and value.isnan().any():
        raise bad_argument(f"`{port.name}` has a NaN")
    if value.is_floating_point() and value.isposinf().any():  # A mask may have the other one.
        raise bad_argument(f"`{port.name}` has an infinity")


def _checked(items: Sequence[Any], inputs_of: Callable[[Any], Sample], ports: Sequence[Port]) -> list[Sample]:
    samples = []
    for index, item in enumerate(items):
        try:
            samples.append(inputs_of(item))
            for value, port in zip(samples[-1], ports, strict=False):
                _check(value, port)
        except BadInputError as error:
            raise unfit(index, error.diagnostics[0].message, error.diagnostics[0].help) from None
    return samples


def unfit(index: int, problem: str, help: str = "") -> BadInputError:
    return bad_argument(f"item {index} of the calibration data cannot be used: {problem}", help)


def samples_for_module(items: Sequence[Any], captured: Captured, ports: Sequence[Port]) -> list[Sample]:
    return _checked(items, lambda item: _inputs_of_call(item, captured), ports)


def samples_for_file(items: Sequence[Any], ports: Sequence[Port]) -> list[Sample]:
    return _checked(items, lambda item: _inputs_by_ports(item, ports), ports)


def spread(samples: Sequence[Sample], count: int) -> list[Sample]:
    """At most so many, from all parts of the list."""
    count = min(count, len(samples))
    return [samples[place * len(samples) // count] for place in range(count)]
