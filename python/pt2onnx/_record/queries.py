"""What Python asks of a tensor: its sizes and its values."""

from __future__ import annotations

import math
from typing import Any

import torch

from pt2onnx._record.flow import source
from pt2onnx._record.numbers import as_float, is_live, new_number
from pt2onnx._record.operands import Operands, Unrecorded, pinned, plain, rows_of
from pt2onnx._record.operators import Operators, is_wrapper
from pt2onnx._record.tape import SIZES, Level, Tape

#: The attribute in which a wrapper keeps the symbolic sizes that it was made with.
TOLD_SIZES = "_pt2onnx_sizes"


def _level(tape: Tape, tensor: torch.Tensor) -> Level:
    return Level.CONSTANT if is_wrapper(tensor) else tape.level_of(tensor, tape.traced(tensor))


def shape_of(tape: Tape, tensor: torch.Tensor) -> Any:
    if told := vars(tensor).get(TOLD_SIZES):
        return told
    traced = tape.find(tensor)
    if traced is None or tensor.is_nested:
        return tensor.shape
    if traced.epoch == tape.epoch:
        return traced.sizes
    sizes = tensor.shape
    dynamic = tape.dynamic_axes.get(traced.variable)
    if dynamic is None and (traced.is_preexisting or not (traced.level or tape.loop_depth)):
        return sizes
    if tape.plan.has_symbolic_sizes:
        numbers = [new_number(tape, size, SIZES) for size in sizes]
        tape.emit("aten::size", [traced.variable], [number.variable for number in numbers])
        sizes = torch.Size([numbers[axis] if dynamic is None or axis in dynamic else n for axis, n in enumerate(sizes)])
    elif dynamic is None:
        tape.pin(tape.emit("aten::size", [traced.variable], tape.new_variable()), list(sizes), "sizes")
    traced.sizes, traced.epoch = sizes, tape.epoch
    return sizes


def size(operators: Operators, _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    sizes = shape_of(operators.tape, args[0])
    axis = args[1] if len(args) > 1 else kwargs.get("dim")
    return sizes if axis is None else sizes[axis]


def length(operators: Operators, function: Any, args: Any, _: Any) -> Any:
    return shape_of(operators.tape, args[0])[0] if args[0].dim() else function(args[0])


def numel(operators: Operators, _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    return math.prod(shape_of(operators.tape, args[0] if args else kwargs["input"]))


def byte_count(operators: Operators, _: Any, args: Any, __: Any) -> Any:
    return math.prod(shape_of(operators.tape, args[0])) * args[0].itemsize


def rank(operators: Operators, _: Any, args: Any, __: Any) -> int:
    """Asking has the compiler check the rank of a tensor that was squeezed."""
    tape = operators.tape
    if (traced := tape.find(args[0])) is not None and traced.doubts_rank:
        tape.emit("aten::dim", [traced.variable])
    return int(args[0].dim())


def layout_query(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """`stride` and `storage_offset`."""
    tape, result = operators.tape, function(*pinned(args), **pinned(kwargs))
    if not tape.plan.has_symbolic_sizes or not _level(tape, args[0]):
        return result
    operands = Operands(tape).of([*args, *kwargs.values()])
    numbers = [new_number(tape, value, SIZES) for value in (result if isinstance(result, tuple) else [result])]
    targets = [number.variable for number in numbers]
    tape.emit(f"aten::{function.__name__}", operands, targets if isinstance(result, tuple) else targets[0])
    return tuple(numbers) if isinstance(result, tuple) else numbers[0]


def is_contiguous(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """A tensor that is not may become so where a size is 1."""
    tape, result = operators.tape, bool(answer(operators, function, args, kwargs))
    if not tape.plan.has_symbolic_sizes or not _level(tape, args[0]) or source.only_makes_contiguous(tape.stack()):
        return result
    operands = Operands(tape).of([*args, *kwargs.values()])
    return tape.decide(tape.emit("aten::is_contiguous", operands, tape.new_variable()), result, SIZES)


def item(operators: Operators, _: Any, args: Any, __: Any) -> Any:
    if _level(operators.tape, args[0]):
        return operators.call("item", args[0])
    with Unrecorded():
        return args[0].item()


def truth(operators: Operators, function: Any, args: Any, _: Any) -> bool:
    tape = operators.tape
    with Unrecorded():
        value = bool(function(args[0]))
    if level := _level(tape, args[0]):
        return tape.decide(tape.emit("aten::Bool", [tape.traced(args[0]).variable], tape.new_variable()), value, level)
    return value


def plain_number(operators: Operators, function: Any, args: Any, _: Any) -> Any:
    """`int(x)` and its kin, for which Python insists on a number of its own."""
    with Unrecorded():
        result = function(args[0])
    if _level(operators.tape, args[0]):
        number = operators.call("item", args[0])
        if type(number) is bool:  # It has been decided, and perhaps not as in the example.
            return type(result)(number)
        pinned(math.trunc(number) if isinstance(result, int) else number)
    return result


def number_in(tensor: torch.Tensor, kind: type) -> Any:
    """`int(tensor)` or `float(tensor)`, without that limit. For code in which the function mode is on."""
    number = (tensor.long() if tensor.dtype == torch.bool else tensor).item()
    return (
        kind(number) if type(number) in (bool, int, float) else math.trunc(number) if kind is int else as_float(number)
    )


def to_list(operators: Operators, _: Any, args: Any, __: Any) -> Any:
    tape, tensor = operators.tape, args[0]
    if not _level(tape, tensor):
        with Unrecorded():
            return tensor.tolist()
    if tensor.dim() == 0:
        return operators.call("item", tensor)
    if tensor.dim() == 1 and tape.plan.has_symbolic_sizes and tensor.dtype != torch.bool and not tensor.is_complex():
        if tape.has_open_result():
            return rows_of(tape, operators.call("clone", tensor))
    count = shape_of(tape, tensor)[0]
    count = count.pinned("count") if is_live(count) else count
    return [to_list(operators, None, [operators.call("select", tensor, 0, index)], None) for index in range(count)]


def answer(_: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """For what depends on neither sizes nor values."""
    with Unrecorded():
        return function(*map(plain, args), **kwargs)


def text(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tape = operators.tape
    if (traced := tape.find(args[0])) is not None and tape.level_of(args[0], traced):
        tape.pin(False, True, "text")  # No guard can hold a whole tensor. It is dropped if the text is only shown.
    return answer(operators, function, args, kwargs)
