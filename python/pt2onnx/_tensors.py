"""Small conversions between torch's tensors and the compiler's descriptions."""

from __future__ import annotations

import ctypes
from typing import Any

import torch
from torch.utils import _pytree as pytree

from pt2onnx import _core


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def dtype_named(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def cloned(tree: Any) -> Any:
    """The same structure with tensors of its own, which a model may write to."""
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), tree)


def literal_tensor(tensor: torch.Tensor) -> _core.Tensor:
    dense = tensor.detach().cpu().contiguous()
    data = ctypes.string_at(dense.data_ptr(), dense.nbytes) if dense.numel() else b""
    return _core.Tensor(_core.TensorType(dtype_name(dense.dtype), list(dense.shape)), data)
