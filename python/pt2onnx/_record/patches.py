"""What is changed in Python and PyTorch while a model runs for its export."""

from __future__ import annotations

import builtins
import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch

from pt2onnx._capture.context import attribute_set, replaced
from pt2onnx._record import escapes, numbers, plain_python, transforms
from pt2onnx._record.operands import Rows, Unrecorded, plain
from pt2onnx._record.plan import Plan, Unfollowable
from pt2onnx._record.queries import TOLD_SIZES
from pt2onnx._record.tape import current_tape

_length = len


def _is_in_encoder() -> bool:
    """nn.TransformerEncoder zeroes padded positions only on its fast path, which a plain run has to take."""
    return current_tape() is None and bool(sys._getframe(3).f_code is torch.nn.TransformerEncoder.forward.__code__)


def _as_script(original: Callable[..., Any]) -> Callable[..., Any]:
    """Told of an export, TorchScript would run the Python that it was made from."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with replaced(torch.compiler.is_exporting, lambda: False):
            return original(*args, **kwargs)

    return call


@contextlib.contextmanager
def announced() -> Iterator[None]:
    """Tells libraries that an export is running, so that they take the paths that hold for all inputs."""
    with contextlib.ExitStack() as stack:
        for kind in (torch.ScriptMethod, torch.jit.ScriptFunction):
            stack.enter_context(attribute_set(kind, "__call__", _as_script(kind.__call__)))
        stack.enter_context(replaced(torch.compiler.is_compiling, lambda: not _is_in_encoder()))
        stack.enter_context(replaced(torch.compiler.is_exporting, lambda: True))
        # Eagerly, these would have Dynamo compile their arguments.
        stack.enter_context(replaced(torch.cond, plain_python.cond))
        stack.enter_context(replaced(torch.while_loop, plain_python.while_loop))
        yield


def _len(item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        return item.__len__()
    return item.count_now() if type(item) is Rows and item.tape is current_tape() else _length(item)


def _is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0, original: Any = math.isclose) -> bool:
    if not numbers.is_live(a) and not numbers.is_live(b):
        return bool(original(a, b, rel_tol=rel_tol, abs_tol=abs_tol))
    return bool(a == b or abs(a - b) <= min(max(rel_tol * max(abs(a), abs(b)), abs_tol), sys.float_info.max))


def _iterate(original: Callable[..., Any]) -> Callable[..., Any]:
    def iterate(tensor: torch.Tensor) -> Any:
        if current_tape() is None or not tensor.dim():
            return original(tensor)
        return iter([tensor[index] for index in range(tensor.shape[0])])

    return iterate


def _aliasing(original: Callable[..., Any], position: int) -> Callable[..., Any]:
    """For the functions that give a tensor another class, which no mode sees."""

    def convert(*args: Any, **kwargs: Any) -> Any:
        tape = current_tape()
        if tape is None or tape.find(args[position]) is None:
            return original(*args, **kwargs)
        with Unrecorded():
            result, source = original(*args, **kwargs), tape.traced(args[position])
            tape.bind(result, source.variable, tape.level_of(args[position], source))
        return result

    return convert


def _in_module(paths: dict[int, str]) -> Callable[..., Any]:
    original: Callable[..., Any] = torch.nn.Module._call_impl

    def call(module: Any, *args: Any, **kwargs: Any) -> Any:
        tape = current_tape()
        if tape is None:
            return original(module, *args, **kwargs)
        outer, tape.module = tape.module, paths.get(id(module), tape.module)
        try:
            return original(module, *args, **kwargs)
        finally:
            tape.module = outer

    return call


def _wrapping(make: Callable[..., Any]) -> Callable[..., Any]:
    """A tensor that only wraps others is told its sizes, and gives them back as they were told."""

    def call(kind: Any, *args: Any, **kwargs: Any) -> Any:
        if not args or "strides" in kwargs or len(args) > 1:
            return make(kind, *args, **kwargs)
        wrapper = make(kind, [plain(size) for size in args[0]], **kwargs)
        if any(isinstance(size, numbers.Size) for size in args[0]):
            setattr(wrapper, TOLD_SIZES, args[0])
        return wrapper

    return call


def _unfollowable(name: str) -> Callable[..., Any]:
    def refuse(*_: Any, **__: Any) -> Any:
        raise Unfollowable(f"the recorder cannot follow `{name}`")

    return refuse


def _replacements(plan: Plan) -> Iterator[tuple[Any, Any]]:
    yield torch.broadcast_shapes, plain_python.broadcast_shapes
    for name in ("scan", "associative_scan", "map"):
        if module := sys.modules.get(f"torch._higher_order_ops.{name}"):
            yield getattr(module, name), _unfollowable(name)
    if module := sys.modules.get("torch.nn.attention.flex_attention"):
        yield module.flex_attention, plain_python.flex_attention
    if module := sys.modules.get("torch._functorch.eager_transforms"):
        yield module.grad_and_value_impl, transforms.grad_and_value
        yield module._vjp_with_argnums, transforms.vjp
        yield module._jvp_with_argnums, transforms.jvp
    if plan.loops_over_vmap:
        yield sys.modules["torch._functorch.vmap"].vmap_impl, transforms.vmap


@contextlib.contextmanager
def following(plan: Plan, paths: dict[int, str]) -> Iterator[None]:
    """Covers what the modes do not see. `paths` has those of the modules, by their ids."""
    tensor: Any = torch.Tensor
    encoder: Any = torch.nn.TransformerEncoder
    attributes = [
        (builtins, "len", _len),
        (torch.nn.Module, "_call_impl", _in_module(paths)),
        (tensor, "__iter__", _iterate(tensor.__iter__)),
        (tensor, "as_subclass", _aliasing(tensor.as_subclass, 0)),
        (tensor, "_make_subclass", staticmethod(_aliasing(tensor._make_subclass, 1))),
        (tensor, "_make_wrapper_subclass", staticmethod(_wrapping(tensor._make_wrapper_subclass))),
        (encoder, "forward", functools.partialmethod(plain_python.encode, encoder.forward)),
        (math, "isclose", _is_close),
        (torch, "sym_max", functools.partial(numbers.extreme, "max")),
        (torch, "sym_min", functools.partial(numbers.extreme, "min")),
        (torch, "sym_float", numbers.as_float),
        (torch, "sym_int", math.trunc),
        (torch, "sym_sqrt", numbers.STAND_INS[math.sqrt]),
    ]
    owners = [owner for owner in (torch._C, torch.nn.functional) if hasattr(owner, "_infer_size")]
    attributes += [(owner, "_infer_size", plain_python.broadcast_shapes) for owner in owners]
    attributes += escapes.attributes()
    for function, stand_in in numbers.STAND_INS.items():
        attributes.append((sys.modules[function.__module__], function.__name__, stand_in))
    with contextlib.ExitStack() as stack:
        for function, replacement in _replacements(plan):
            stack.enter_context(replaced(function, replacement))
        for owner, name, value in attributes:
            stack.enter_context(attribute_set(owner, name, value))
        yield
