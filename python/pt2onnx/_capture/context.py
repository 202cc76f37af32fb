"""The state that a model and PyTorch are in during a capture, and their way back from it."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

import torch

from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._errors import CaptureError, Diagnostic, bad_argument

#: A capture changes PyTorch for the whole process, so a second one waits.
one_at_a_time = threading.RLock()


@contextlib.contextmanager
def attribute_set(owner: object, name: str, value: object) -> Iterator[None]:
    previous = vars(owner).get(name, owner) if isinstance(owner, type) else getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        delattr(owner, name) if previous is owner else setattr(owner, name, previous)


@functools.cache
def _forwarding_code(cell_count: int) -> CodeType:
    """A function's code has to have as many free variables as the function has cells."""
    cells = ", ".join(f"cell{index}" for index in range(cell_count))
    body = f"[{cells}] if 0 else 0; return 'target'.__call__(*args, **kwargs)"
    code = compile(f"def outer({cells}):\n def inner(*args, **kwargs): {body}", __file__, "exec")
    for _ in range(2):
        code = next(item for item in code.co_consts if isinstance(item, CodeType))
    return code


@contextlib.contextmanager
def replaced(function: Any, replacement: Any) -> Iterator[None]:
    """Changes what a Python function does, so also for those who have imported it by name."""
    inner = _forwarding_code(len(function.__closure__ or ()))
    code = inner.replace(co_consts=tuple(replacement if item == "target" else item for item in inner.co_consts))
    with attribute_set(function, "__code__", code):
        yield


@contextlib.contextmanager
def exporting(opset: int) -> Iterator[None]:
    """Makes `torch.onnx.is_in_onnx_export()` true, and tells PyTorch's symbolic helpers the opset."""
    from torch.onnx._internal.torchscript_exporter._globals import GLOBALS

    with attribute_set(GLOBALS, "_in_onnx_export", True), attribute_set(GLOBALS, "_export_onnx_opset_version", opset):
        yield


@contextlib.contextmanager
def without_full_collections() -> Iterator[None]:
    """One over all that a large library has imported takes longer than a recording."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 20_000), thresholds[1], 1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextlib.contextmanager
def gradients_kept(parameters: list[torch.nn.Parameter]) -> Iterator[None]:
    """A `backward` in the model's forward pass would add to them."""
    before = [(parameter, parameter.grad) for parameter in parameters]
    try:
        for parameter in (parameter for parameter, gradient in before if gradient is not None):
            parameter.grad = None
        yield
    finally:
        for parameter, gradient in before:
            if parameter.grad is not gradient:
                parameter.grad = gradient


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Has what `torch.compile` wraps run as it is written."""
    with torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else contextlib.nullcontext():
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
            if module.training != mode:
                module.training = mode


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices=devices):
        yield


@contextlib.contextmanager
def left_as_it_was(snapshot: Snapshot, *, written: Iterable[torch.Tensor] = ()) -> Iterator[None]:
    """Undoes what runs do to the objects, and to all of their tensors but the parameters that are not `written`."""
    tensors = [tensor for _, tensor in snapshot.tensors.values() if type(tensor) is torch.Tensor]
    saved = [
        (tensor, tensor.detach(), tensor.detach().clone())
        for tensor in (*tensors, *written)
        if tensor.layout == torch.strided and not tensor.is_meta and not tensor.is_nested and not tensor.is_quantized
    ]
    try:
        yield
    finally:
        snapshot.restore()
        # Batch norm updates its statistics without counting a new version, so values have to be compared.
        for tensor, view, values in saved:
            with torch.inference_mode(tensor.is_inference()):
                if not tensor.is_set_to(view):
                    tensor.data = view
                if not torch.equal(tensor, values):
                    tensor.data.copy_(values)


def place_of(error: BaseException) -> tuple[str, int]:
    """The innermost line of the model that the error went through."""
    libraries = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep)
    lines = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename, line) for frame, line in lines]
    own = [place for place in places if not place[0].startswith((*libraries, "<frozen", "<eval", contextlib.__file__))]
    return own[-1] if own else ("", 0)


def capture_error(message: str, advice: str, place: tuple[str, int] = ("", 0)) -> CaptureError:
    return CaptureError([Diagnostic("error", "capture-failed", message, advice, file=place[0], line=place[1])])


def capture_failed(what: str, error: Exception, advice: str) -> CaptureError:
    summary = "\n".join(str(error).strip().splitlines()[:8])
    return capture_error(f"{what}: {type(error).__name__}: {summary}", advice, place_of(error))
