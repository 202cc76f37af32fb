"""The state that a model and PyTorch are in during a capture, and their way back from it."""

from __future__ import annotations

import contextlib
import importlib
import os
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

from pt2onnx._errors import CaptureError, Diagnostic, bad_argument


def legacy_module(name: str) -> ModuleType:
    """A part of PyTorch's TorchScript exporter, which moved in 2.9."""
    for package in ("torch.onnx._internal.torchscript_exporter", "torch.onnx._internal", "torch.onnx"):
        with contextlib.suppress(ModuleNotFoundError):
            return importlib.import_module(f"{package}.{name}")
    raise ModuleNotFoundError(f"this PyTorch has no `{name}` in torch.onnx")


@contextlib.contextmanager
def attribute_set(owner: object, name: str, value: object) -> Iterator[None]:
    previous = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous)


@contextlib.contextmanager
def exporting(opset: int) -> Iterator[None]:
    """Makes `torch.onnx.is_in_onnx_export()` true, and tells PyTorch's symbolic helpers the opset."""
    flags = legacy_module("_globals").GLOBALS
    with attribute_set(flags, "_in_onnx_export", True), attribute_set(flags, "_export_onnx_opset_version", opset):
        yield


def training_flag(training: object, *, default: bool | None) -> bool | None:
    """The mode to capture in, or None for the one that each module is in."""
    if training is None or isinstance(training, bool):
        return default if training is None else training
    modes = {"EVAL": False, "TRAINING": True, "PRESERVE": None}
    if getattr(training, "name", None) not in modes:
        raise bad_argument(f"`training` has to be a torch.onnx.TrainingMode, not {training!r}")
    return modes[training.name]  # type: ignore[attr-defined]


@contextlib.contextmanager
def in_mode(model: object, training: bool | None) -> Iterator[None]:
    if training is None or not isinstance(model, torch.nn.Module):
        yield
        return
    # A frozen ScriptModule has no mode.
    modes = [(module, module.training) for module in model.modules() if hasattr(module, "training")]
    try:
        if any(mode != training for _, mode in modes):
            model.train(training)
        yield
    finally:
        for module, mode in modes:
            module.training = mode


@contextlib.contextmanager
def left_as_it_was(model: object, *, runs: bool) -> Iterator[None]:
    """Undoes what a forward pass assigns to attributes and, if it `runs` on real tensors, writes to buffers."""
    modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    tables: list[dict[str, Any]] = []
    for module in modules:
        if not isinstance(module, torch.jit.ScriptModule):
            tables += [vars(module), module._buffers, module._parameters, module._modules]
    contents = [dict(table) for table in tables]
    tensors = [tensor for module in modules for tensor in (*module.buffers(recurse=False), *vars(module).values())]
    saved = [
        (tensor, tensor.detach().clone())
        for tensor in tensors
        if runs and type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_meta
    ]
    try:
        yield
    finally:
        for table, content in zip(tables, contents, strict=True):
            table.clear()
            table.update(content)
        # Batch norm updates its statistics without counting a new version, so values have to be compared.
        for tensor, values in saved:
            if tensor.shape == values.shape and not torch.equal(tensor, values):
                with torch.inference_mode(tensor.is_inference()):
                    tensor.detach().copy_(values)


def capture_failed(tool: str, error: Exception, advice: str) -> CaptureError:
    summary = "\n".join(str(error).strip().splitlines()[:8])
    libraries: tuple[str, ...] = (
        os.path.dirname(torch.__file__) + os.sep,
        os.path.dirname(os.path.dirname(__file__)) + os.sep,
        "<",
    )
    libraries += (contextlib.__file__,)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(libraries)]
    file, line = (frames[-1].filename, frames[-1].lineno or 0) if frames else ("", 0)
    message = f"{tool} could not capture the model: {type(error).__name__}: {summary}"
    return CaptureError([Diagnostic("error", "capture-failed", message, advice, file=file, line=line)])
