"""`torch.autograd.Function`s during a capture.

One with a `symbolic` method becomes a call of an operator made for it, which both kinds of capture keep whole.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.autograd.function import FunctionCtx, _SingleLevelFunction
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.utils import _pytree as pytree

from pt2onnx import _core
from pt2onnx._capture.context import exporting
from pt2onnx._errors import unsupported
from pt2onnx._lowerings import calls
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._lowerings.result_types import probe
from pt2onnx._lowerings.symbolic import SymbolicGraph
from pt2onnx._tensors import dtype_name, dtype_named, tensors_in

_library = torch.library.Library("pt2onnx", "FRAGMENT")
_serial_numbers = itertools.count()


def _forward(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function.setup_context is not _SingleLevelFunction.setup_context:
        return function.forward(*args, **kwargs)
    context = FunctionCtx()
    context.needs_input_grad = (False,) * len(args)  # type: ignore[attr-defined]
    return function.forward(context, *args, **kwargs)


class _SymbolicCall:
    """One call of a Function. Its tensors are the operator's one argument, and all else is fixed."""

    def __init__(self, function: Any, args: tuple[Any, ...]) -> None:
        self._function = function
        leaves, self._structure = pytree.tree_flatten(args)
        if any(isinstance(leaf, torch.SymInt | torch.SymFloat) for leaf in leaves):
            raise unsupported(
                f"`{function.__name__}` has a symbolic method, so dynamic sizes have to reach it as tensors"
            )
        self._leaves = [torch.Tensor if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        self.returns_tuple = False
        name = re.sub(r"\W", "_", f"autograd_{function.__name__}_{next(_serial_numbers)}", flags=re.ASCII)
        self.name = f"pt2onnx::{name}"
        _library.define(f"{name}(Tensor[] tensors) -> Tensor[]")
        _library.impl(name, self._run, "CompositeExplicitAutograd")
        torch.library.register_fake(self.name, self._run_fake, lib=_library)
        self.operator = getattr(torch.ops.pt2onnx, name)

    def _arguments(self, tensors: list[Any]) -> Any:
        rest = iter(tensors)
        leaves = [next(rest) if leaf is torch.Tensor else leaf for leaf in self._leaves]
        return pytree.tree_unflatten(leaves, self._structure)

    def _run(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        with torch.no_grad():
            result = _forward(self._function, self._arguments([tensor.detach() for tensor in tensors]), {})
        self.returns_tuple = isinstance(result, tuple)
        return [tensor.clone() for tensor in tensors_in(result)]

    def _run_fake(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        try:
            return self._run(tensors)
        except Exception:
            if not isinstance(tensors[0], torch._subclasses.FakeTensor):
                raise
        return self._guess(tensors)

    def _guess(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """For a forward that leaves PyTorch, say for NumPy."""
        sizes = {str(size): size for tensor in tensors for size in tensor.shape}
        types = [
            _core.TensorType(dtype_name(tensor.dtype), [n if isinstance(n, int) else str(n) for n in tensor.shape])
            for tensor in tensors
        ]
        with unset_fake_temporarily(), disable_proxy_modes_tracing():
            results = probe(self._function.__name__, lambda make: self._run([make(type) for type in types]))

        def size_of(size: int | str) -> Any:
            return (
                size if isinstance(size, int) else sizes[size] if size else torch.library.get_ctx().new_dynamic_size()
            )

        return [tensors[0].new_empty(list(map(size_of, type.shape)), dtype=dtype_named(type.dtype)) for type in results]

    def lower(self, call: _core.Call) -> _core.Fragment:
        with exporting(call.opset):
            graph = SymbolicGraph(call)
            tensors = [graph.input(item) for item in calls.python_value(call.arguments[0])]
            return graph.fragment(self._function.symbolic(graph.g, *self._arguments(tensors)), returns_list=True)


@contextlib.contextmanager
def intercepted(lowerings: Lowerings, *, inlining: bool) -> Iterator[None]:
    """`Function.apply` hands over to its base class, so this also catches an `apply` that was bound earlier."""
    thread = threading.get_ident()

    def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
        is_ours = threading.get_ident() == thread
        if is_ours and hasattr(function, "symbolic") and not kwargs and tensors_in(args):
            call = _SymbolicCall(function, args)
            lowerings.add(call.name, 1, call.lower)
            results = call.operator(tensors_in(args))
            return tuple(results) if call.returns_tuple else results[0]
        if is_ours and not inlining:
            raise unsupported(f"`{function.__name__}` has no symbolic method, and autograd_inlining is False")
        if is_ours and torch._C._is_tracing():
            return _forward(function, args, kwargs)  # The tracer would record a call of Python, which cannot be saved.
        return super(_SingleLevelFunction, function).apply(*args, **kwargs)

    previous = vars(_SingleLevelFunction).get("apply")
    _SingleLevelFunction.apply = classmethod(apply)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        del _SingleLevelFunction.apply  # type: ignore[attr-defined]
        if previous:
            _SingleLevelFunction.apply = previous  # type: ignore[attr-defined]
