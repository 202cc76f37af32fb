"""Small conversions between torch's tensors and the compiler's descriptions."""

from __future__ import annotations

import ctypes

import torch

from pt2onnx import _core

#: Layouts and memory formats, as operators take them.
C10_NUMBERS = {
    torch.strided: 0,
    torch.sparse_coo: 1,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def dtype_named(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def literal_tensor(tensor: torch.Tensor) -> _core.Tensor:
    dense = tensor.detach().cpu().contiguous()
    data = ctypes.string_at(dense.data_ptr(), dense.nbytes) if dense.numel() else b""
    return _core.Tensor(_core.TensorType(dtype_name(dense.dtype), list(dense.shape)), data)
