"""Cuts of an nn.Module. The run ends after the last module to stop after, so what follows need not be capturable."""

from __future__ import annotations

import contextlib
import difflib
import functools
import inspect
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from pt2onnx._capture.trees import leaves_with_paths
from pt2onnx._errors import ConversionError, Diagnostic, bad_argument


class _Stopped(BaseException):
    """No `except Exception` of the model's catches it."""


def _tape() -> Any:
    recorder = sys.modules.get("pt2onnx._record.tape")
    return recorder and recorder.current_tape()


def _module_at(model: torch.nn.Module, path: str, keyword: str) -> torch.nn.Module:
    modules: dict[str, torch.nn.Module] = dict(model.named_modules(remove_duplicate=False))
    del modules[""]
    if path not in modules:
        nearest = [name for name in modules if name.endswith(f".{path}")][:3]
        nearest = nearest or difflib.get_close_matches(path, modules, 3, cutoff=0)
        advice = "the nearest are " + ", ".join(f"`{name}`" for name in nearest) if nearest else ""
        raise bad_argument(f"{keyword}: the model has no module `{path}`", advice)
    if isinstance(modules[path], torch.jit.ScriptModule):
        raise bad_argument(
            f"{keyword}: `{path}` is TorchScript, whose calls cannot be watched", "name a module around it"
        )
    return modules[path]


def _mark_entry(path: str, module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Tells the recorder's program what the arguments are. For another capture, the compiler works them out."""
    if (tape := _tape()) is None:
        return
    from pt2onnx._record.operands import Operands, Unrecorded
    from pt2onnx._record.program import Call

    try:
        named = dict(inspect.signature(module.forward).bind_partial(*args, **kwargs).arguments)
    except (TypeError, ValueError):
        named = {**{str(position): value for position, value in enumerate(args)}, **kwargs}
    operands: dict[str, Any] = {"": path}
    with Unrecorded():
        for name, value in named.items():
            tensors = [leaf for _, leaf in leaves_with_paths(value) if isinstance(leaf, torch.Tensor)]
            for position, tensor in enumerate(tensors):
                operands[name if len(tensors) == 1 else f"{name}_{position}"] = Operands(tape).of(tensor)
    tape.block.append(Call("prim::EnterModule", None, list(operands.values()), tuple(operands), None, tape.position()))


class _Stops:
    def __init__(self, model: torch.nn.Module, paths: Sequence[str]) -> None:
        self._call: Any = model._call_impl
        self._paths = list(dict.fromkeys(paths))
        self._results: dict[str, Any] = {}

    def note(self, path: str, _module: torch.nn.Module, _args: Any, result: Any) -> None:
        if path in self._results:
            return
        if (tape := _tape()) is not None and (tape.fork is not None or tape.loop_depth):
            message = f"the model cannot be cut at `{path}`, which runs in a branch or a loop"
            raise ConversionError([Diagnostic("error", "bad-cut", message, "name a module before or after that")])
        self._results[path] = result
        if len(self._results) == len(self._paths):
            raise _Stopped
        self._results[path] = pytree.tree_map_only(torch.Tensor, torch.clone, result)  # What follows may write to it.

    def run(self, *args: Any, **kwargs: Any) -> Any:
        try:
            self._call(*args, **kwargs)
        except _Stopped:
            results = tuple(self._results[path] for path in self._paths)
            return results if len(results) > 1 else results[0]
        else:
            missed = next(path for path in self._paths if path not in self._results)
            raise bad_argument(f"stop_after: the model never calls `{missed}`", "for a list of modules, name its item")
        finally:
            self._results = {}


@contextlib.contextmanager
def cut(model: Any, start_at: Sequence[str], stop_after: Sequence[str]) -> Iterator[None]:
    """Within it, calling the model gives the results of the modules to stop after."""
    with contextlib.ExitStack() as stack:
        for path in start_at:
            module = _module_at(model, path, "start_at")
            stack.enter_context(
                module.register_forward_pre_hook(functools.partial(_mark_entry, path), with_kwargs=True)
            )
        if stop_after:
            stops = _Stops(model, stop_after)
            for path in stop_after:
                hook = functools.partial(stops.note, path)
                stack.enter_context(_module_at(model, path, "stop_after").register_forward_hook(hook))
            vars(model)["_call_impl"] = lambda *args, **kwargs: stops.run(*args, **kwargs)
            stack.callback(vars(model).pop, "_call_impl")
        yield
