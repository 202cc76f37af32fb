"""`x[index]` and `x[index] = value`, as the operators that they are at every size."""

from __future__ import annotations

import numbers
from typing import Any

import torch

from pt2onnx._record.constructors import tensor_of_data
from pt2onnx._record.operators import Operators

_LONGEST_TUPLE_IN_A_LIST = 32


def _is_array(item: Any) -> bool:
    return hasattr(item, "__array_interface__") and not isinstance(item, numbers.Number)


def _as_tuple(index: Any) -> tuple[Any, ...]:
    """As in old NumPy, a short list with anything but numbers in it stands for a tuple."""
    if isinstance(index, tuple):
        return index
    if type(index) is list and len(index) < _LONGEST_TUPLE_IN_A_LIST:
        if any(item is None or item is ... or isinstance(item, slice | list | tuple | torch.Tensor) for item in index):
            return tuple(index)
    return (index,)


def _is_mask(item: Any) -> bool:
    return isinstance(item, torch.Tensor) and item.dtype in (torch.bool, torch.uint8)


def _prepared(operators: Operators, item: Any, device: torch.device) -> Any:
    if isinstance(item, list | tuple | range | bool) or _is_array(item):
        tensor = tensor_of_data(operators, torch.tensor, (item,), {"device": device})
        return (
            operators.call("to", tensor, torch.int64) if tensor.is_floating_point() and not tensor.numel() else tensor
        )
    if isinstance(item, torch.Tensor) and item.dim() == 0 and not _is_mask(item):
        return operators.call("item", item) if not item.is_floating_point() else item
    return item


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is ... else item.dim() if _is_mask(item) else 1


def _select(operators: Operators, tensor: torch.Tensor, index: Any) -> tuple[torch.Tensor, list[Any]]:
    """The view that the numbers and slices give, and the tensors that index it further."""
    items = [_prepared(operators, item, tensor.device) for item in _as_tuple(index)]
    spare = tensor.dim() - sum(map(_axes_taken, items))
    if spare < 0:
        raise IndexError(f"too many indices for tensor of dimension {tensor.dim()}")
    axis, indices = 0, list[Any]()
    for item in items:
        if item is ...:
            axis, indices, spare = axis + spare, indices + [None] * spare, 0
        elif item is None:
            tensor = operators.call("unsqueeze", tensor, axis)
            axis, indices = axis + 1, [*indices, None]
        elif isinstance(item, slice):
            if item.start is not None or item.stop is not None or item.step is not None:
                step = 1 if item.step is None else item.step
                tensor = operators.call("slice", tensor, axis, item.start, item.stop, step)
            axis, indices = axis + 1, [*indices, None]
        elif not isinstance(item, torch.Tensor):
            tensor = operators.call("select", tensor, axis, item if isinstance(item, int) else item.__index__())
        elif item.dim() == 0 and _is_mask(item):  # It adds an axis, whose size is 1 or 0.
            tensor = operators.call("unsqueeze", tensor, axis)
            axis, indices = axis + 1, [*indices, operators.call("unsqueeze", item, 0)]
        else:
            axis, indices = axis + _axes_taken(item), [*indices, item]
    while indices and indices[-1] is None:
        indices.pop()
    return tensor, indices


def get_item(operators: Operators, _: Any, args: Any, __: Any) -> Any:
    view, indices = _select(operators, *args)
    if indices:
        return operators.call("index", view, indices)
    return operators.call("alias", view) if view is args[0] else view


def set_item(operators: Operators, _: Any, args: Any, __: Any) -> None:
    tensor, index, value = args
    view, indices = _select(operators, tensor, index)
    if not isinstance(value, torch.Tensor):
        if not indices:
            operators.call("fill_", view, value)
            return
        value = operators.call("scalar_tensor", value, dtype=view.dtype, device=view.device)
    ranks = [1 if _is_mask(item) else item.dim() for item in indices if item is not None]
    rank = view.dim() - sum(_axes_taken(item) for item in indices if item is not None) + max(ranks, default=0)
    while value.dim() > rank and value.shape[0] == 1:
        value = operators.call("select", value, 0, 0)
    if indices:
        operators.call("index_put_", view, indices, value)
    else:
        operators.call("copy_", view, value)
