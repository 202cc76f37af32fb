"""Tensors that stay in their safetensors file while transformers renames, stacks and casts them."""

from __future__ import annotations

import math
import os
from typing import Any

import safetensors
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from pt2onnx import _core
from pt2onnx._pretrained.problems import bad_checkpoint
from pt2onnx._report import read_report
from pt2onnx._tensors import dtype_name

_aten = torch.ops.aten
_DTYPES = {
    **{"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16, "BOOL": torch.bool},
    **{"I64": torch.int64, "I32": torch.int32, "I16": torch.int16, "I8": torch.int8, "U8": torch.uint8},
    "C64": torch.complex64,
}


class WrittenError(BaseException):
    """Loading changes a weight in place. transformers would swallow an `Exception`."""


class Unread(torch.Tensor):
    """Always dense. What only moves or casts elements gives another; any other operator reads it."""

    weight: _core.Weight
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls, weight: _core.Weight, shape: Any, dtype: torch.dtype) -> Unread:
        tensor: Unread = torch.Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=torch.device("cpu"))
        tensor.weight = weight
        return tensor

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"Unread({list(self.shape)}, {self.dtype})"

    def read(self) -> torch.Tensor:
        tensor = torch.empty(self.shape, dtype=self.dtype, device="cpu")
        self.weight.read_into(tensor.data_ptr())
        return tensor

    def _outline(self) -> torch.Tensor:
        return torch.empty(self.shape, dtype=self.dtype, device="meta")

    def _viewed(self, view: torch.Tensor) -> Unread:
        return Unread(
            self.weight.strided(view.shape, view.stride(), int(view.storage_offset())), view.shape, self.dtype
        )

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        first, kwargs = args[0], kwargs or {}
        if func in (_aten.clone.default, _aten._to_copy.default):
            dtype = kwargs.get("dtype") or first.dtype
            return Unread(first.weight.converted(dtype_name(dtype)), first.shape, dtype)
        if (func.is_view and func is not _aten.view.dtype) or func is _aten._unsafe_view.default:
            return tree_map_only(torch.Tensor, first._viewed, func(first._outline(), *args[1:], **kwargs))
        if func in (_aten.cat.default, _aten.stack.default) and _are_alike(first, "dtype"):
            return _joined(func is _aten.stack.default, *args, **kwargs)
        if func is _aten.equal.default and _are_alike(args, "dtype"):
            return args[0].weight.has_same_bits(args[1].weight)
        if func._schema.is_mutable and any(
            isinstance(item, Unread) for item in tree_leaves([first, kwargs.get("out")])
        ):
            raise WrittenError
        return func(*tree_map_only(Unread, Unread.read, args), **tree_map_only(Unread, Unread.read, kwargs))


def _are_alike(tensors: Any, attribute: str) -> bool:
    return all(isinstance(item, Unread) for item in tensors) and len({getattr(t, attribute) for t in tensors}) == 1


def _joined(is_stack: bool, parts: list[Any], dim: int = 0) -> Unread:
    parts = [part.unsqueeze(dim) for part in parts] if is_stack else parts
    shape, axis = list(parts[0].shape), dim % parts[0].dim()
    if len({(part.dim(), part.shape[:axis], part.shape[axis + 1 :]) for part in parts}) > 1:
        raise ValueError(f"tensors of the shapes {sorted({tuple(part.shape) for part in parts})} cannot be joined")
    shape[axis] = sum(part.shape[axis] for part in parts)
    return Unread(_core.Weight.concatenated([part.weight for part in parts], axis), shape, parts[0].dtype)


class UnreadFile:
    """Takes the place of what `safetensors.safe_open` gives."""

    def __init__(self, path: str) -> None:
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                slices = {name: file.get_slice(name) for name in file.offset_keys()}
                types = {name: (item.get_dtype(), item.get_shape()) for name, item in slices.items()}
            self._file = _core.WeightFile(path)
        except (safetensors.SafetensorError, OSError, RuntimeError) as error:
            advice = "its download may have been cut short, or it is a Git LFS pointer: fetch it again"
            raise bad_checkpoint(f"`{path}` is not a whole safetensors file: {error}", advice) from error
        for name, (dtype, _) in types.items():
            if dtype not in _DTYPES:
                raise bad_checkpoint(
                    f"`{name}` in `{path}` has the dtype {dtype}", "use a checkpoint that is not quantized"
                )
        sizes = {name: math.prod(shape) * _DTYPES[dtype].itemsize for name, (dtype, shape) in types.items()}
        # The library has checked that the tensors fill the end of the file, in this order and without gaps.
        offset = os.path.getsize(path) - sum(sizes.values())
        self.tensors: dict[str, Unread] = {}
        for name, (dtype, shape) in types.items():
            weight = self._file.weight(offset, dtype_name(_DTYPES[dtype]), shape)
            self.tensors[name] = Unread(weight, shape, _DTYPES[dtype])
            offset += sizes[name]

    def keys(self) -> list[str]:
        return list(self.tensors)

    def get_slice(self, name: str) -> Unread:
        return self.tensors[name]

    def __enter__(self) -> UnreadFile:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def require_unchanged(self) -> None:
        read_report(self._file.require_unchanged())
