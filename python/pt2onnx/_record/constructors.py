"""Tensors that are made of Python's numbers, and conversions that have no operator of their own name."""

from __future__ import annotations

from typing import Any

import torch

from pt2onnx._record.counted import Counted
from pt2onnx._record.numbers import is_live
from pt2onnx._record.operands import Rows, Unrecorded, c10_number, plain, rows_of
from pt2onnx._record.operators import Operators
from pt2onnx._record.program import Call
from pt2onnx._record.tape import DATA

CASTS = {
    "bfloat16": torch.bfloat16,
    "bool": torch.bool,
    "byte": torch.uint8,
    "cdouble": torch.complex128,
    "cfloat": torch.complex64,
    "char": torch.int8,
    "double": torch.float64,
    "float": torch.float32,
    "half": torch.float16,
    "int": torch.int32,
    "long": torch.int64,
    "short": torch.int16,
}


def _is_computed(data: Any) -> bool:
    if type(data) is Rows or is_live(data) or isinstance(data, torch.Tensor):
        return True
    return isinstance(data, list | tuple) and any(map(_is_computed, data))


def _assembled(operators: Operators, data: Any, like: torch.Tensor, rank: int) -> Any:
    options: dict[str, Any] = {"dtype": like.dtype, "device": like.device}
    if not _is_computed(data):
        with Unrecorded():
            constant = torch.tensor(plain(data), **options)
        return operators.born(constant)
    if isinstance(data, torch.Tensor):
        return operators.call("to", data if rank else operators.call("reshape", data, []), **options)
    if type(data) is Rows and data.whole is not None:
        return operators.call("to", data.whole, copy=True, **options)
    if type(data) is Rows and rank == 1 and not any(isinstance(item, torch.Tensor) for item in plain(data)):
        tape, operands = operators.tape, [data.variable, c10_number(like.dtype)]
        variable = tape.new_variable()
        tape.block.append(Call("aten::tensor", None, operands, ("", "dtype"), variable, tape.position()))
        with Unrecorded():
            tensor = torch.tensor(plain(data), **options)
        tape.bind(tensor, variable, DATA)
        return tensor
    if not rank:
        return operators.call("scalar_tensor", data, **options)
    return operators.call("stack", [_assembled(operators, item, like, rank - 1) for item in data])


def _listed(operators: Operators, items: Counted) -> Any:
    with operators.following():
        return rows_of(operators.tape, items.whole()) if items.whole else list(items)


def tensor_of_data(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`torch.tensor`, `as_tensor`, `asarray` and `Tensor.new_tensor`."""
    position = int(function.__name__ == "new_tensor")
    data = args[position] if len(args) > position else kwargs.get("data", kwargs.get("obj"))
    if isinstance(data, Counted) and len(args) > position:
        args = (*args[:position], data := _listed(operators, data), *args[position + 1 :])
    with Unrecorded():
        result = function(*map(plain, args), **{key: plain(value) for key, value in kwargs.items()})
    if isinstance(data, torch.Tensor):
        copies = result is not data and result.untyped_storage() is not data.untyped_storage()
        made = operators.call("to", data, dtype=result.dtype, device=result.device, copy=copies)
    elif _is_computed(data):
        made = _assembled(operators, data, result, result.dim())
    else:
        return operators.born(result)
    return made.requires_grad_() if result.requires_grad and not made.requires_grad else made


def cast(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    return operators.call("to", args[0], CASTS[function.__name__], **kwargs)


def to(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`to`, `type`, `cpu` and `cuda`. An empty tensor shows what they would do."""
    tensor = args[0]
    options: dict[str, Any] = {key: kwargs[key] for key in ("memory_format", "copy") if kwargs.get(key) is not None}
    with Unrecorded():
        trial = function(tensor.new_empty(0), *args[1:], **{k: v for k, v in kwargs.items() if k != "memory_format"})
        if function.__name__ == "to" and [arg for arg in args[1:] if type(arg) is bool][1:] == [True]:
            options["copy"] = True
    if not isinstance(trial, torch.Tensor):
        return trial
    return operators.call("to", tensor, dtype=trial.dtype, device=trial.device, **options)


def new(operators: Operators, _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`Tensor.new`, which takes sizes or data."""
    tensor, *rest = args
    if len(rest) == 1 and isinstance(rest[0], torch.Tensor):
        return operators.call("alias", rest[0])
    if len(rest) == 1 and not isinstance(rest[0], torch.Size | int):
        return tensor_of_data(operators, torch.Tensor.new_tensor, args, kwargs)
    sizes = rest[0] if len(rest) == 1 and isinstance(rest[0], torch.Size) else rest or [0]
    return operators.call("new_zeros", tensor, list(sizes), **kwargs)
