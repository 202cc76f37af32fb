"""Runs an ONNX file in ONNX Runtime, on torch's tensors."""

from __future__ import annotations

import ctypes
import importlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from pt2onnx._errors import bad_argument

_BFLOAT16 = 16  # ONNX's number for it. NumPy has no such dtype.
_DTYPES = {"float": torch.float32, "double": torch.float64}


def needed(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise bad_argument(
            f"this needs the package `{package}`", "install it: pip install 'pt2onnx[verify]'"
        ) from error


def as_tensor(value: Any) -> torch.Tensor:
    """As an ONNX model holds it: on the CPU, and a complex tensor with a last axis of 2."""
    tensor = torch.as_tensor(value).detach().cpu()
    tensor = tensor.to_dense() if tensor.layout != torch.strided else tensor
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.resolve_conj().resolve_neg()
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _dtype_of(type: str) -> torch.dtype:
    name = type.rpartition("(")[2].rstrip(")")
    return _DTYPES.get(name) or getattr(torch, name)


class Session:
    def __init__(self, path: str, *, never_saturates: bool = False, packs_weights: bool = True) -> None:
        """`never_saturates` is for files with int8 weights that were written for other runtimes. Packing float weights
        only pays over many runs.
        """
        self._onnxruntime = needed("onnxruntime")
        options = self._onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Failures come as exceptions.
        # PyTorch runs between the calls, on the same cores.
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.x64quantprecision", str(int(never_saturates)))
        options.add_session_config_entry("session.disable_prepacking", str(int(not packs_weights)))
        self._session = self._onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._dtypes = {item.name: _dtype_of(item.type) for item in self._session.get_inputs()}
        self._shapes = {item.name: item.shape for item in self._session.get_inputs()}
        self.output_names: list[str] = [item.name for item in self._session.get_outputs()]

    def run(self, inputs: Sequence[Any], weights: Mapping[str, torch.Tensor]) -> list[Any]:
        """Inputs that `inputs` leaves over are looked up in `weights`. A sequence comes back as a list."""
        values = dict(zip(self._dtypes, inputs, strict=False))
        missing = [name for name in self._dtypes if name not in values and name not in weights]
        if missing or len(inputs) > len(self._dtypes):
            raise bad_argument(f"the ONNX model has {len(self._dtypes)} inputs, and {len(inputs)} were given")
        feeds = {
            name: self._to_runtime(values[name] if name in values else self._first_value(name, weights[name]), dtype)
            for name, dtype in self._dtypes.items()
        }
        if any("bfloat16" in item.type for item in self._session.get_outputs()):
            return [self._from_runtime(value) for value in self._session.run_with_ort_values(None, feeds)]
        results = self._session.run(None, feeds)
        return [list(map(torch.tensor, item)) if isinstance(item, list) else torch.tensor(item) for item in results]

    def _first_value(self, name: str, value: Any) -> Any:
        """State that starts as an empty placeholder has the rank of what it becomes."""
        shape = self._shapes[name]
        is_placeholder = isinstance(value, torch.Tensor) and not value.numel() and value.dim() != len(shape)
        return value.new_zeros([size if isinstance(size, int) else 0 for size in shape]) if is_placeholder else value

    def _to_runtime(self, value: Any, dtype: torch.dtype) -> Any:
        tensor = (as_tensor(value) if isinstance(value, torch.Tensor) else torch.as_tensor(value, dtype=dtype)).clone(
            memory_format=torch.contiguous_format
        )
        if dtype in (torch.float16, torch.bfloat16) and tensor.is_floating_point():
            tensor = tensor.to(dtype)  # The model was narrowed as it was converted.
        make = self._onnxruntime.OrtValue
        if tensor.dtype == torch.bfloat16:
            return make.ortvalue_from_numpy_with_onnx_type(tensor.view(torch.uint16).numpy(), _BFLOAT16)
        return make.ortvalue_from_numpy(tensor.numpy())

    @staticmethod
    def _from_runtime(value: Any) -> torch.Tensor:
        tensor = torch.empty(value.shape(), dtype=_dtype_of(value.data_type()))
        if tensor.numel():
            ctypes.memmove(tensor.data_ptr(), value.data_ptr(), tensor.nbytes)
        return tensor


def open_session(save: Callable[[str], object], *, never_saturates: bool = False) -> Session:
    with tempfile.TemporaryDirectory(prefix="pt2onnx-") as folder:
        save(path := os.path.join(folder, "model.onnx"))
        return Session(path, never_saturates=never_saturates)
