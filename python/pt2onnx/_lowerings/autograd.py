"""`torch.autograd.Function`s during a capture.

One with a `symbolic` method becomes a call of an operator made for it, which either capture keeps whole.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.autograd.function import FunctionCtx, _SingleLevelFunction
from torch.utils import _pytree as pytree

from pt2onnx import _core
from pt2onnx._capture.context import attribute_set, exporting
from pt2onnx._capture.trees import tensors_in
from pt2onnx._errors import unsupported
from pt2onnx._lowerings import calls
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._lowerings.result_types import probe
from pt2onnx._tensors import dtype_name, dtype_named

#: Takes a Function that has a symbolic method and its arguments, and gives its results.
Handler = Callable[[Any, tuple[Any, ...]], Any]
_serial_numbers = itertools.count(1_000_000)  # Apart from those of the recorder, which begin again in each run.


def _forward(function: Any, args: tuple[Any, ...]) -> Any:
    forward = getattr(function.forward, "without_interception", function.forward)
    if function.setup_context is not _SingleLevelFunction.setup_context:
        return forward(*args)
    context = FunctionCtx()
    context.needs_input_grad = (False,) * len(args)  # type: ignore[attr-defined]
    return forward(context, *args)


class SymbolicCall:
    """One call of a Function. Its tensors are the operator's one argument, and all else is fixed."""

    def __init__(self, function: Any, args: tuple[Any, ...], number: int) -> None:
        self._function = function
        leaves, self._structure = pytree.tree_flatten(args)
        if any(isinstance(leaf, torch.SymInt | torch.SymFloat) for leaf in leaves):
            raise unsupported(
                f"`{function.__name__}` has a symbolic method, so dynamic sizes have to reach it as tensors"
            )
        self._leaves = [torch.Tensor if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        self.returns_tuple = False
        self.name = "pt2onnx::" + re.sub(r"\W", "_", f"autograd_{function.__name__}_{number}", flags=re.ASCII)

    def _arguments(self, tensors: list[Any]) -> Any:
        rest = iter(tensors)
        leaves = [next(rest) if leaf is torch.Tensor else leaf for leaf in self._leaves]
        return pytree.tree_unflatten(leaves, self._structure)

    def run(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        with torch.no_grad():
            result = _forward(self._function, self._arguments([tensor.detach() for tensor in tensors]))
        self.returns_tuple = isinstance(result, tuple)
        return [tensor.clone() for tensor in tensors_in(result)]

    def run_fake(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        try:
            return self.run(tensors)
        except Exception:
            if not isinstance(tensors[0], torch._subclasses.FakeTensor):
                raise
        return self._guess(tensors)

    def _guess(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """For a forward that leaves PyTorch, say for NumPy."""
        from torch._subclasses.fake_tensor import unset_fake_temporarily
        from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

        sizes = {str(size): size for tensor in tensors for size in tensor.shape}
        types = [
            _core.TensorType(dtype_name(tensor.dtype), [n if isinstance(n, int) else str(n) for n in tensor.shape])
            for tensor in tensors
        ]
        with unset_fake_temporarily(), disable_proxy_modes_tracing():
            results = probe(lambda make: self.run([make(type) for type in types]))

        def size_of(size: int | str) -> Any:
            return (
                size if isinstance(size, int) else sizes[size] if size else torch.library.get_ctx().new_dynamic_size()
            )

        return [tensors[0].new_empty(list(map(size_of, type.shape)), dtype=dtype_named(type.dtype)) for type in results]

    def lower(self, call: _core.Call) -> _core.Fragment:
        from pt2onnx._lowerings.symbolic import SymbolicGraph

        with exporting(call.opset):
            graph = SymbolicGraph(call)
            tensors = [graph.input(item) for item in calls.python_value(call.arguments[0])]
            return graph.fragment(self._function.symbolic(graph.g, *self._arguments(tensors)), returns_list=True)


@functools.cache
def _library() -> torch.library.Library:
    return torch.library.Library("pt2onnx", "FRAGMENT")


def as_operators(lowerings: Lowerings) -> Handler:
    """For torch.export, which keeps only registered operators whole."""

    def handle(function: Any, args: tuple[Any, ...]) -> Any:
        call = SymbolicCall(function, args, next(_serial_numbers))
        name = call.name.removeprefix("pt2onnx::")
        _library().define(f"{name}(Tensor[] tensors) -> Tensor[]")
        _library().impl(name, call.run, "CompositeExplicitAutograd")
        torch.library.register_fake(call.name, call.run_fake, lib=_library())
        lowerings.add(call.name, 1, call.lower)
        results = getattr(torch.ops.pt2onnx, name)(tensors_in(args))
        return tuple(results) if call.returns_tuple else results[0]

    return handle


def _subclasses(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)


@contextlib.contextmanager
def intercepted(handler: Handler, *, inlining: bool) -> Iterator[None]:
    """Takes over the `forward` of each Function. Its `apply` may be PyTorch's C++, and may have been bound earlier."""
    thread, depth = threading.get_ident(), [0]

    def taken_over(function: Any, original: Callable[..., Any]) -> Any:
        skipped = int(function.setup_context is _SingleLevelFunction.setup_context)

        @functools.wraps(original)
        def forward(*args: Any, **kwargs: Any) -> Any:
            if depth[0] or threading.get_ident() != thread:
                return original(*args, **kwargs)
            kind = getattr(args[0], "_forward_cls", function) if skipped else function
            if not hasattr(kind, "symbolic") or not tensors_in(args[skipped:]):
                if not inlining:
                    raise unsupported(f"`{kind.__name__}` has no symbolic method, and autograd_inlining is False")
                return original(*args, **kwargs)
            depth[0] += 1
            try:
                return handler(kind, args[skipped:])
            finally:
                depth[0] -= 1

        forward.without_interception = original  # type: ignore[attr-defined]
        return staticmethod(forward)

    def is_concerned(function: Any) -> bool:
        is_pytorchs = function.__module__.startswith("torch.")
        has_symbolic = any(hasattr(kind, "symbolic") for kind in (function, *_subclasses(function)))
        return "forward" in vars(function) and (has_symbolic or not (inlining or is_pytorchs))

    with contextlib.ExitStack() as stack:
        for function in filter(is_concerned, set(_subclasses(torch.autograd.Function))):
            stack.enter_context(attribute_set(function, "forward", taken_over(function, function.forward)))  # type: ignore[attr-defined]
        yield
