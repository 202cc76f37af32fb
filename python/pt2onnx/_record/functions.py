"""The mode that sees each call of a function of PyTorch, and decides how to record it."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from pt2onnx._record import constructors, escapes, indexing, packed_int4, queries
from pt2onnx._record.binding import Binding, Overload, bind, overload_of
from pt2onnx._record.gradients import chain
from pt2onnx._record.operands import Unrecorded, pinned
from pt2onnx._record.operators import Operators, is_wrapper, refuse_escape
from pt2onnx._record.plan import Unfollowable
from pt2onnx._record.tape import Tape

_C: Any = torch._C
Handler = Callable[[Operators, Any, Any, dict[str, Any]], Any]

_OPERATORS = {f"__{name}__": name for name in "add sub mul div eq ne lt le gt ge matmul pow".split()} | {
    "__radd__": "add",
    "__rmul__": "mul",
    "__iadd__": "add_",
    "__isub__": "sub_",
    "__imul__": "mul_",
    "__idiv__": "div_",
    "__truediv__": "div",
    "__floordiv__": "floor_divide",
    "__ifloordiv__": "floor_divide_",
    "__mod__": "remainder",
    "__imod__": "remainder_",
    "__rand__": "__and__",
    "__ror__": "__or__",
    "__rxor__": "__xor__",
    "__invert__": "bitwise_not",
    "spmm": "mm",
    "dsmm": "mm",
    "_sparse_mm": "mm",
    "T": "numpy_T",
    "H": "matrix_H",
    "data": "detach",
    **{name: name for name in ("mT", "mH", "real", "imag")},
}
#: Methods written in Python that only pass their arguments on, to the operator of the same name.
_WRAPPERS = {"unflatten", "pow", "pow_"}


def _escape(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    refuse_escape(operators.tape, args[0], f"`{function.__name__}`")
    return queries.answer(operators, function, args, kwargs)


def _deep_copy(operators: Operators, function: Any, args: Any, _: Any) -> Any:
    twin = operators.call("clone", args[0])
    return twin if type(args[0]) is not torch.nn.Parameter else torch.nn.Parameter(twin, args[0].requires_grad)


def _set_data(operators: Operators, function: Any, args: Any, _: Any) -> None:
    tape = operators.tape
    target, source = tape.traced(args[0]), tape.traced(args[1])
    with Unrecorded():
        tape.journal.before_write(args[0], changes_view=True)
        function(*args)
    tape.emit("aten::set_data", [target.variable, source.variable])
    target.epoch, target.level = None, max(target.level, tape.level_of(args[1], source))


def _pack(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """An operator that packs weights. Its result stands for its own state wherever it is used."""
    for tensor in args:
        if isinstance(tensor, torch.Tensor):
            refuse_escape(operators.tape, tensor, "a packed weight")
    return queries.answer(operators, function, args, kwargs)


def _nonzero(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    rest = {key: value for key, value in kwargs.items() if key != "as_tuple"}
    if kwargs.get("as_tuple"):
        return tuple(operators.call("nonzero_numpy", *args, **rest))
    return _by_name("aten::nonzero", is_method=False)(operators, function, args, rest)


def _refuse(_: Operators, function: Any, __: Any, ___: Any) -> Any:
    raise Unfollowable(f"the recorder cannot follow `{getattr(function, '__name__', function)}`")


_SPECIAL: dict[str, Handler] = {}
for _handler, _names in (
    (indexing.get_item, "__getitem__"),
    (indexing.set_item, "__setitem__"),
    (queries.size, "size shape"),
    (queries.length, "__len__"),
    (queries.numel, "numel nelement"),
    (queries.byte_count, "nbytes"),
    (queries.rank, "dim ndim ndimension"),
    (queries.layout_query, "stride storage_offset"),
    (queries.is_contiguous, "is_contiguous"),
    (escapes.memory_query, "data_ptr const_data_ptr untyped_storage _is_view is_set_to"),
    (queries.item, "item"),
    (queries.truth, "__bool__ __nonzero__ is_nonzero"),
    (queries.plain_number, "__int__ __long__ __float__ __complex__ __index__"),
    (queries.to_list, "tolist"),
    (queries.text, "__repr__ __format__"),
    (constructors.tensor_of_data, "tensor as_tensor asarray new_tensor"),
    (constructors.cast, " ".join(constructors.CASTS)),
    (constructors.to, "to type cpu cuda xpu"),
    (constructors.new, "new"),
    (chain.grad, "grad"),
    (chain.backward, "backward"),
    (_nonzero, "nonzero"),
    (_escape, "numpy __array__ __dlpack__ __reduce_ex__ apply_ map_ map2_ storage _typed_storage"),
    (_deep_copy, "__deepcopy__"),
    (
        queries.answer,
        """is_floating_point is_complex is_signed is_conj is_neg is_inference is_pinned is_shared
        is_coalesced _is_zerotensor element_size get_device
        result_type can_cast promote_types requires_grad_ retain_grad register_hook __hash__ __dir__ has_names qscheme
        dim_order _parse_to _has_compatible_shallow_copy_type _use_cudnn_rnn_flatten_weight cudnn_is_acceptable""",
    ),
):
    _SPECIAL |= dict.fromkeys(_names.split(), _handler)


class Functions(TorchFunctionMode):
    def __init__(self, tape: Tape, on_operator: Callable[[Overload, dict[str, Any]], None]) -> None:
        super().__init__()
        self.operators = Operators(tape, self, on_operator)
        self._handlers: dict[Any, Handler] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for kind in types:
            if kind is not torch.Tensor and _has_own_functions(kind):
                return NotImplemented  # The class goes first, and what it calls comes back here.
        handler = self._handlers.get(func)
        if handler is None:
            handler = self._handlers[func] = _handler_of(func)
        if _C._functorch.peek_interpreter_stack() is not None:
            # Within `vmap` and its kin a call is about one sample, and only the tripwire sees the whole batch.
            return func(*pinned(args), **pinned(kwargs or {}))
        return handler(self.operators, func, args, kwargs or {})


def _has_own_functions(kind: Any) -> bool:
    own = kind.__torch_function__
    return own is not _C._disabled_torch_function_impl and _C._is_torch_function_enabled()


def _by_name(name: str, *, is_method: bool) -> Handler:
    def handle(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        wants_gradient = False
        if kwargs and not kwargs.keys().isdisjoint(("out", "requires_grad", "names")):
            wants_gradient = kwargs.get("requires_grad", False)
            kwargs = {key: value for key, value in kwargs.items() if key != "requires_grad" and value is not None}
        if binding := bind(name, args, kwargs, is_method=is_method):
            result = operators.record(binding, function, args, kwargs)
        else:
            result = operators.opaque(function, args, kwargs)
        return result.requires_grad_() if wants_gradient else result

    return handle


def _enter(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """A function written in Python is followed as the model's own are."""
    caller = sys._getframe(2)
    if caller.f_code is function.__code__:  # It has called its namesake in C++, which reports as the function itself.
        return _by_name(f"aten::{function.__name__}", is_method=True)(operators, function, args, kwargs)
    with operators.following():
        return torch.overrides.redispatch_function(function, (), args, kwargs)


def _overload(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    overload = overload_of(function)
    if overload.name in ("aten::sym_size", "aten::sym_numel"):
        return (queries.size if overload.name == "aten::sym_size" else queries.numel)(operators, function, args, kwargs)
    return operators.record(
        Binding(overload, (*list(overload.parameters)[: len(args)], *kwargs), None), function, args, kwargs
    )


def _only_dense(handler: Handler) -> Handler:
    def handle(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if args and is_wrapper(args[0]):
            return operators.opaque(function, args, kwargs)
        return handler(operators, function, args, kwargs)

    return handle


def _handler_of(function: Any) -> Handler:
    if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        is_one = isinstance(function, torch._ops.OpOverload)
        packet: Any = function.overloadpacket if is_one else function
        qualified: str = packet._qualified_op_name
        if qualified.startswith("profiler::"):
            return queries.answer
        if qualified == "aten::_weight_int4pack_mm_for_cpu" and hasattr(torch.ops.torchao, "dequantize_affine"):
            return packed_int4.multiply
        if "prepack" in qualified or "unpack" in qualified.partition("quantized::")[2]:
            return _pack
        return _overload if is_one else _by_name(qualified, is_method=False)
    if isinstance(function, torch._ops.OperatorBase):
        return _refuse
    name = getattr(function, "__name__", "")
    module = getattr(function, "__module__", None) or "torch"
    if name in ("__get__", "__set__", "__delete__"):
        attribute = getattr(function.__self__, "__name__", "")
        if name != "__get__":
            return _set_data if attribute == "data" else queries.answer
        if attribute in _OPERATORS:
            return _only_dense(lambda operators, _, args, __: operators.call(_OPERATORS[attribute], args[0]))
        return _SPECIAL[attribute] if attribute in ("shape", "ndim", "nbytes") else lambda _, get, args, __: get(*args)
    if name in _SPECIAL and module in ("torch", "torch._tensor", "torch.autograd"):
        special = _SPECIAL[name]
        return _only_dense(special) if special.__module__ in (indexing.__name__, constructors.__name__) else special
    if isinstance(function, types.FunctionType) and not (module == "torch._tensor" and name in _WRAPPERS):
        return _enter
    is_method = not isinstance(function, types.BuiltinFunctionType)
    return _by_name(f"aten::{_OPERATORS.get(name, name)}", is_method=is_method)
