"""Hands the compiler a program's weights where they lie."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from typing import Any, cast

import torch

from pt2onnx import _core
from pt2onnx._errors import bad_argument, unsupported
from pt2onnx._tensors import dtype_name


def spilled(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """A copy in a mapped temporary file, so that a model on a GPU need not fit in main memory."""
    if storage.nbytes() == 0:
        return torch.UntypedStorage(0)
    with tempfile.NamedTemporaryFile(prefix="pt2onnx-") as file:
        copy = torch.UntypedStorage.from_file(file.name, True, storage.nbytes())
    return cast(torch.UntypedStorage, copy.copy_(storage))


def _plain(name: str, tensor: Any) -> torch.Tensor:
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
        raise bad_argument(
            f"the weight `{name}` has sizes but no values: it is a meta or fake tensor",
            "load real weights first: model.load_state_dict(state_dict, assign=True)",
        )
    if is_wrapper or tensor.layout != torch.strided or tensor.is_quantized:
        raise unsupported(
            f"the weight `{name}` is not a plain dense tensor",
            "make it dense; for a quantized model pass dynamo=False, and for a tensor subclass export "
            "`torch.export.export(model, args).run_decompositions()`",
        )
    plain: torch.Tensor = tensor.detach().resolve_conj().resolve_neg()
    return plain


def live_tensors(weights: Mapping[str, Any]) -> list[_core.LiveTensor]:
    copies: dict[tuple[torch.device, int], tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
    tensors = []
    for name, weight in weights.items():
        tensor = _plain(name, weight)
        storage = tensor.untyped_storage()
        if tensor.device.type != "cpu":
            key = (tensor.device, storage.data_ptr())
            if key not in copies:
                copies[key] = (storage, spilled(storage))  # Holding the original keeps its address unique.
            storage = copies[key][1]
        view = (list(tensor.shape), tensor.stride(), int(tensor.storage_offset()))
        tensors.append(
            _core.LiveTensor(name, dtype_name(tensor.dtype), *view, storage.data_ptr(), storage.nbytes(), storage)
        )
    return tensors
