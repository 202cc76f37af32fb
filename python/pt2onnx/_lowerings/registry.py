"""Collects the lowerings of one conversion. It imports torch only if one of them needs it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from pt2onnx import _core
from pt2onnx._errors import bad_argument

Lower = Callable[[_core.Call], _core.Fragment]

_TORCH_REGISTRIES = ("torch.onnx._internal.torchscript_exporter.registration", "torch.onnx._internal.registration")
_symbolics: dict[tuple[str, int], Callable[..., Any]] = {}


def _qualified(name: str) -> str:
    if "::" not in name:
        raise bad_argument(f"`{name}` is not an operator's name, such as `mylib::op` or `aten::add.Tensor`")
    return f"aten{name}" if name.startswith("::") else name


def register_custom_op_symbolic(symbolic_name: str, symbolic_fn: Callable[..., Any], opset_version: int) -> None:
    """Lowers an operator by `symbolic_fn(g, *arguments)`, from this opset up to the next one that has a lowering.

    What `torch.onnx.register_custom_op_symbolic` was given is used too; at the same opset, this wins.
    """
    _symbolics[_qualified(symbolic_name), opset_version] = symbolic_fn


def unregister_custom_op_symbolic(symbolic_name: str, opset_version: int) -> None:
    _symbolics.pop((_qualified(symbolic_name), opset_version), None)


def _registered_with_torch() -> Iterator[tuple[tuple[str, int], Callable[..., Any]]]:
    for module in filter(None, map(sys.modules.get, _TORCH_REGISTRIES)):
        for name, group in module.registry._registry.items():
            for opset, function in group._functions._overrides.items():
                # torchvision registers some when it is imported. Its operators have lowerings of ours.
                if not (getattr(function, "__module__", None) or "").startswith("torchvision."):
                    yield (name, opset), function


class Lowerings:
    """Adds lowerings to the options, and keeps the first exception that one of them raises."""

    def __init__(self, options: _core.Options) -> None:
        self._options = options
        self._failures: list[BaseException] = []

    def add(self, name: str, since_opset: int, lower: Lower) -> None:
        failures = self._failures  # The options must not refer back to `self`: no collector sees through them.

        def guarded(call: _core.Call) -> _core.Fragment | str:
            try:
                return lower(call)
            except BaseException as error:
                failures.append(error)
                return f"{type(error).__name__}: {error}"

        self._options.add_lowering(name, since_opset, guarded)

    def add_for_this_call(self, name: str, lower: Lower) -> None:
        """It wins over all that is registered."""
        self.add(name, self._options.written_opset, lower)

    def add_registered(self) -> None:
        for (name, opset), function in [*_registered_with_torch(), *_symbolics.items()]:
            from pt2onnx._lowerings.symbolic import lower_operator

            self.add(name, opset, functools.partial(lower_operator, function))

    def take_failure(self) -> BaseException | None:
        """The cause of a failed conversion. An interrupt is raised again."""
        failures, self._failures[:] = list(self._failures), []
        for failure in failures:
            if not isinstance(failure, Exception):
                raise failure
        return failures[0] if failures else None
