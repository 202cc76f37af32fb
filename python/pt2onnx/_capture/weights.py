"""Hands the compiler a model's weights where they lie."""

from __future__ import annotations

import ctypes
import tempfile
import weakref
import zlib
from collections.abc import Iterable
from typing import Any, cast

import torch

from pt2onnx import _core
from pt2onnx._errors import bad_argument, unsupported
from pt2onnx._tensors import dtype_name

_WINDOW, _WINDOWS = 512, 8
#: Storages that have only the size of a weight, each with the weight itself, which is still in its file.
hollow: weakref.WeakKeyDictionary[torch.UntypedStorage, _core.Weight] = weakref.WeakKeyDictionary()


def is_hollow(tensor: torch.Tensor) -> bool:
    return bool(hollow) and tensor.layout == torch.strided and tensor.untyped_storage() in hollow


def spilled(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """A copy in a mapped temporary file, so that a model on a GPU need not fit in main memory."""
    if storage.nbytes() == 0:
        return torch.UntypedStorage(0)
    with tempfile.NamedTemporaryFile(prefix="pt2onnx-") as file:
        copy = torch.UntypedStorage.from_file(file.name, True, storage.nbytes())
    return cast(torch.UntypedStorage, copy.copy_(storage))


def require_values(name: str, tensor: torch.Tensor) -> None:
    if tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
        raise bad_argument(
            f"the weight `{name}` has sizes but no values: it is a meta or fake tensor",
            "load real weights first: model.load_state_dict(state_dict, assign=True)",
        )


def _dense(name: str, tensor: Any) -> torch.Tensor:
    require_values(name, tensor)
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or tensor.is_nested:
        raise unsupported(f"`{name or 'a constant'}` is a {type(tensor).__name__}, not a plain tensor", "make it dense")
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise unsupported("a tensor from within torch.func has been taken for a constant", "use torch.autograd.grad")
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    plain: torch.Tensor = tensor.resolve_conj().resolve_neg() if tensor.is_conj() or tensor.is_neg() else tensor
    return plain


class Lender:
    def __init__(self) -> None:
        self._copies: dict[tuple[torch.device, int], tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}

    def _live(self, name: str, tensor: torch.Tensor) -> _core.LiveTensor:
        storage = tensor.untyped_storage()
        if not tensor.is_cpu:
            key = (tensor.device, storage.data_ptr())
            if key not in self._copies:
                self._copies[key] = (storage, spilled(storage))  # Holding the original keeps its address unique.
            storage = self._copies[key][1]
        view = (tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))
        owner = hollow.get(storage, storage)
        return _core.LiveTensor(name, dtype_name(tensor.dtype), *view, storage.data_ptr(), storage.nbytes(), owner)

    def lend(self, value: Any, name: str = "") -> Any:
        """A quantized tensor becomes a tuple of its integers and their parameters; a packed weight's state a list."""
        if isinstance(value, list | tuple):
            return [self.lend(item) for item in value]
        if not isinstance(value, torch.Tensor):
            return value
        with torch._C.DisableTorchFunction():
            live = self._live(name, _dense(name, value))
        if not value.is_quantized:
            return live
        if value.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
            return live, value.q_scale(), value.q_zero_point()
        parameters = self.lend([value.q_per_channel_scales(), value.q_per_channel_zero_points()])
        return live, *parameters, value.q_per_channel_axis()


def _fingerprint(storage: torch.UntypedStorage) -> tuple[int, int]:
    """Samples of the contents notice what goes through `data`, which counts no version."""
    address, size = storage.data_ptr(), storage.nbytes()
    if size <= _WINDOW * _WINDOWS:
        return address, zlib.crc32(ctypes.string_at(address, size)) if size else 0
    starts = range(0, size - _WINDOW, (size - _WINDOW) // _WINDOWS)
    return address, zlib.crc32(b"".join(ctypes.string_at(address + start, _WINDOW) for start in starts))


class Fingerprints:
    """The compiler has folded some weights and reads the others late, so none may change in between."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        self._tensors = [tensor for tensor in tensors if tensor.is_cpu and tensor.layout == torch.strided]
        self._storages = [tensor.untyped_storage() for tensor in self._tensors]
        self._taken = self._take()

    def _take(self) -> list[Any]:
        versions = [0 if tensor.is_inference() else tensor._version for tensor in self._tensors]
        return [*versions, *map(_fingerprint, self._storages)]

    def require_unchanged(self) -> None:
        if self._take() != self._taken:
            raise bad_argument(
                "the model's weights have changed or moved since it was exported",
                "export it again, or save the program before the model is trained or moved",
            )
