"""Calls that are recorded whole, because the compiler gets their meaning from elsewhere."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch

from pt2onnx._capture.context import attribute_set
from pt2onnx._capture.trees import tensors_in
from pt2onnx._lowerings.autograd import SymbolicCall
from pt2onnx._record.operands import Operands, Unrecorded, pinned, plain, stand_in
from pt2onnx._record.plan import Unfollowable
from pt2onnx._record.program import Call, Variable
from pt2onnx._record.tape import DATA, Tape, current_tape


def call_symbolic(function: Any, args: tuple[Any, ...]) -> Any:
    """An `autograd.Function` that has a `symbolic` method."""
    tape = current_tape()
    assert tape is not None
    call = SymbolicCall(function, pinned(args), len(tape.lowerings))
    tape.lowerings[call.name] = call
    with Unrecorded():
        tensors = tensors_in(args)
        operands = Operands(tape).of(tensors)
        results = call.run(tensors)
        targets = [tape.new_variable(tape.type_of(result)) for result in results]
    for result, target in zip(results, targets, strict=True):
        tape.bind(result, target, DATA)
    tape.block.append(Call(call.name, "", [operands], (), targets, tape.position()))
    return tuple(results) if call.returns_tuple else results[0]


def _script_result(tape: Tape, result: Any, variable: Variable) -> Any:
    def part(key: Any) -> Any:
        return _script_result(tape, result[key], tape.emit("aten::__getitem__", [variable, key], tape.new_variable()))

    if isinstance(result, torch.Tensor | int | float):
        return stand_in(tape, result, variable, DATA)
    if isinstance(result, dict):
        return {key: part(key) for key in result}
    if isinstance(result, list | tuple):
        tape.pin(tape.emit("aten::len", [variable], tape.new_variable()), len(result), "final")
        parts = [part(index) for index in range(len(result))]
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
    if result is not None:
        raise Unfollowable(f"a part of the model that is TorchScript returns a {type(result).__name__}")
    tape.pin(tape.emit("aten::__is__", [variable, None], tape.new_variable()), True, "final")
    return None


class Scripts:
    """The TorchScript within a model. Each module or function is saved once, and compiled where it is called."""

    def __init__(self, folder: str) -> None:
        self.paths: list[str] = []
        self._folder = folder
        self._positions: dict[Any, int] = {}

    def _position(self, script: Any) -> int:
        key = script.owner if isinstance(script, torch.ScriptMethod) else script.qualified_name
        if key not in self._positions:
            path = os.path.join(self._folder, f"part{len(self.paths)}.pt")
            try:
                getattr(script, "owner", script).save(path)
            except RuntimeError as error:
                raise Unfollowable(f"PyTorch cannot save a part of the model that is TorchScript: {error}") from None
            self._positions[key] = len(self.paths)
            self.paths.append(path)
        return self._positions[key]

    def _recorded(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def call(script: Any, *args: Any, **kwargs: Any) -> Any:
            tape = current_tape()
            if tape is None:
                return original(script, *args, **kwargs)
            is_method = isinstance(script, torch.ScriptMethod)
            rest = script.schema.arguments[is_method + len(args) :]
            args = (*args, *(kwargs.get(item.name, item.default_value) for item in rest))
            with Unrecorded():
                head = [self._position(script), tape.module, script.name if is_method else "forward"]
                operands = Operands(tape).of(args)
                for tensor in tensors_in(plain(args)):
                    tape.journal.before_write(tensor) if tape.journal.trials else None
                result = original(script, *plain(args))
            return _script_result(tape, result, tape.emit("script::call", head + operands, tape.new_variable()))

        return call

    @contextlib.contextmanager
    def followed(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for kind in (torch.ScriptMethod, torch.jit.ScriptFunction):
                stack.enter_context(attribute_set(kind, "__call__", self._recorded(kind.__call__)))
            yield
