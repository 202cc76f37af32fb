"""Runs one operator, and writes it down."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import _pop_mode, _push_mode
from torch.utils._python_dispatch import TorchDispatchMode

from pt2onnx._record.binding import Binding, Overload, bind, overload_of
from pt2onnx._record.dynamic_forms import FORMS, NoFormError
from pt2onnx._record.flow import source
from pt2onnx._record.gradients import writes
from pt2onnx._record.numbers import new_number
from pt2onnx._record.operands import Operands, Rows, Unrecorded, c10_number, pinned, plain
from pt2onnx._record.plan import Site, Unfollowable
from pt2onnx._record.program import Call
from pt2onnx._record.tape import DATA, SIZES, Level, Tape

_C: Any = torch._C
#: They may return their argument at one size and a copy at another.
_MAY_COPY = {"aten::contiguous", "aten::to"}
#: How many tensors they give may depend on a size.
_CUTS = {"aten::unbind", "aten::split", "aten::chunk", "aten::unsafe_split", "aten::unsafe_chunk"}
_CUTS |= {"aten::tensor_split", "aten::hsplit", "aten::vsplit", "aten::dsplit"}
#: Below Python's functions they are the same at every size.
_ALIASES = {"aten::detach", "aten::alias", "aten::set_.source_Tensor", "aten::clone", "aten::_to_copy"}
_NEED_ITEMS = {f"aten::{name}" for name in "max min amax amin aminmax argmax argmin stack cat".split()}
_BIRTHS = {"aten::lift_fresh", "aten::lift_fresh_copy"}
_PLAIN_DISPATCH = torch.Tensor.__torch_dispatch__


def is_wrapper(value: Any) -> bool:
    """Whether it is a tensor whose class computes with other tensors in its place."""
    return isinstance(value, torch.Tensor) and type(value).__torch_dispatch__ is not _PLAIN_DISPATCH


def _twin_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view_as(tensor) if tensor.requires_grad else tensor.detach()


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in plain(value) if type(value) is Rows else value:
            yield from _tensors(item)


class _Tripwire(TorchDispatchMode):
    """Sees the operators that run outside any recorded call. There, sizes are plain numbers."""

    def __init__(self, operators: Operators) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._operators = operators

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first call would import Dynamo, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind.__torch_dispatch__ is not _PLAIN_DISPATCH for kind in types):
            return NotImplemented
        with _C.DisableTorchFunction():
            return self._operators.at_example_sizes(func, args, kwargs or {})


class Operators:
    """Its methods are for code in which the function mode is off, as it is within that mode's handler."""

    def __init__(self, tape: Tape, functions: Any, on_operator: Callable[[Overload, dict[str, Any]], None]) -> None:
        """`on_operator` is told of the calls outside ATen."""
        self.tape = tape
        self.tripwire = _Tripwire(self)
        self._functions = functions
        self._on_operator = on_operator

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Within it, calls of PyTorch are recorded again."""
        _push_mode(self._functions)
        try:
            yield
        finally:
            _pop_mode()

    def call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        binding = bind(f"aten::{name}", args, kwargs)
        assert binding, f"no overload of {name} takes these arguments"
        return self.record(binding, None, args, kwargs)

    def record(self, binding: Binding, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Without a `function`, the overload itself is run."""
        overload, tape = binding.overload, self.tape
        gathers_from = binding.gathers_from
        values = [*args] if gathers_from is None else [*args[:gathers_from], args[gathers_from:]]
        given = dict(zip(binding.names, [*values, *kwargs.values()], strict=True))
        if overload.full_name in tape.plan.decomposed:
            return self._decomposed(overload, given)
        position = tape.position()
        if overload.name in _NEED_ITEMS and tape.plan.has_symbolic_sizes:
            self._raise_if_empty_and_caught(given)
        if overload.name == "aten::squeeze" and tape.plan.has_symbolic_sizes:
            if tape.has_open_result():
                return self._squeezed(given["self"], given.get("dim"))
            position = tape.new_guard(None, None, "squeeze").position
        if tape.plan.reformed and (overload.full_name, *tape.program.places[position][:2]) in tape.plan.reformed:
            with contextlib.suppress(NoFormError), self.following():
                return FORMS[overload.full_name](**given)
        if tape.plan.pinned and (overload.full_name, *tape.program.places[position][:2]) in tape.plan.pinned:
            given = pinned(given)
        taken = Operands(tape)
        operands = self._operands(overload, given, taken)
        if operands is None:
            return self.opaque(function or overload.function, args, kwargs)
        if taken.has_numbers or function is None:
            args = [plain(arg) for arg in args]
            kwargs = {key: plain(value) for key, value in kwargs.items()}
        if function is None:
            function, args, kwargs = overload.function, (), {name: plain(value) for name, value in given.items()}
        if overload.written and torch.is_grad_enabled():
            writes.note(tape, overload, given, lambda tensor: self.call("clone", tensor))
        written = self._before_writes(overload, given) if overload.written or overload.updates_statistics else ()
        mode = _C._pop_torch_dispatch_stack(None)
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            if not taken.level:
                tape.certain_failure = error
            raise
        else:
            call = Call(overload.name, overload.overload, [*operands.values()], tuple(operands), None, position)
            return self._finish(overload, call, given, taken, written, result)
        finally:
            _C._push_on_torch_dispatch_stack(mode)

    def _raise_if_empty_and_caught(self, given: dict[str, Any]) -> None:
        """A model that catches the error goes on, where a runtime may give a result."""
        items = given.get("self", given.get("tensors"))
        may_be_empty = type(items) is Rows or (isinstance(items, torch.Tensor) and "other" not in given)
        if may_be_empty and source.is_caught(self.tape.stack()):
            with self.following():
                if not (items.count_now() if type(items) is Rows else items.numel()):  # type: ignore[union-attr]
                    raise RuntimeError("the operator needs at least one element")

    def _squeezed(self, tensor: torch.Tensor, axes: Any) -> torch.Tensor:
        """With a branch on each size, for a result whose rank has been found to matter."""
        rank = tensor.dim()
        axes = range(rank) if axes is None else axes if isinstance(axes, list | tuple) else [axes]
        with self.following():
            for axis in sorted({axis % rank for axis in axes}, reverse=True):
                tensor = tensor.select(axis, 0) if tensor.shape[axis] == 1 else tensor
        return tensor

    def _operands(self, overload: Overload, given: dict[str, Any], taken: Operands) -> dict[str, Any] | None:
        """None if an argument is of a class that does the operator itself."""
        operands = {}
        for name, value in given.items():
            parameter = overload.parameters[name]
            if isinstance(value, torch.Tensor):
                if type(value).__torch_dispatch__ is not _PLAIN_DISPATCH:
                    return None
                if parameter.takes_numbers:
                    value = given[name] = self.call("item", value)
            elif parameter.is_list and isinstance(value, list | tuple) and type(value) is not Rows:
                if parameter.takes_numbers:
                    value = given[name] = [self.call("item", v) if isinstance(v, torch.Tensor) else v for v in value]
                elif any(map(is_wrapper, value)):
                    return None
            elif value is None and not parameter.is_optional:
                continue
            elif parameter.base == "Device":
                value = "cpu"
            operands[name] = taken.of(value)
        return operands

    def _before_writes(self, overload: Overload, given: dict[str, Any]) -> list[torch.Tensor]:
        names = overload.written
        if overload.updates_statistics and (given.get("training") or given.get("use_input_stats")):
            names = ["running_mean", "running_var"]
        tensors = [tensor for name in names for tensor in _tensors(given.get(name))]
        with Unrecorded():
            for tensor in tensors:
                if overload.changes_view:
                    self.tape.journal.before_write(tensor, changes_view=True)
                    self.tape.traced(tensor).epoch = None
                if torch.Tag.inplace_view not in overload.function.tags:
                    self.tape.journal.before_write(tensor)
        return tensors

    def _finish(
        self, overload: Overload, call: Call, given: dict[str, Any], taken: Operands, written: Any, result: Any
    ) -> Any:
        tape, level = self.tape, taken.level
        if level is DATA and (overload.short_name.startswith("new_") or overload.short_name.endswith("_like")):
            rest = Operands(tape)  # Only the sizes and the dtype of `self` count.
            rest.of([value for name, value in given.items() if name != "self"])
            level = max(rest.level, SIZES)
        if overload.is_random:
            is_off = given.get("train") is False or (
                overload.short_name.endswith("attention") and not given.get("dropout_p")
            )
            generator = given.get("generator")
            if not is_off and (tape.is_seeded if generator is None else id(generator) not in tape.lasting_generators):
                return self._seeded(overload, given, result)
            level = level if is_off else DATA
        if not overload.name.startswith("aten::"):
            if not given and isinstance(result, int | str) and not overload.written:  # Such as a library's version.
                return result
            self._on_operator(overload, given)
        if overload.is_factory and given.get("dtype") is None and "self" not in given and torch.is_tensor(result):
            if "dtype" not in call.keywords:
                call.keywords, call.arguments = (*call.keywords, "dtype"), [*call.arguments, None]
            call.arguments[call.keywords.index("dtype")] = c10_number(result.dtype)
        for tensor in written:
            tape.note_write(tensor, level)
            traced = tape.traced(tensor)
            traced.level = level if overload.changes_view and level > traced.level else traced.level
        if _C._is_any_autocast_enabled():
            with self._autocast(given):
                tape.block.append(call)
        else:
            tape.block.append(call)
        if overload.written and (result is None or any(result is tensor for tensor in written)):
            return result
        if isinstance(result, torch.Tensor):
            result = self._tensor_result(overload, call, given, result, taken, level)
        elif overload.name in _CUTS and level and tape.plan.has_symbolic_sizes and _has_open_count(given):
            result = self._pieces(call, result, level)
        else:
            call.targets, result = self._results(result, level, written)
            if isinstance(result, bool) and level:
                return tape.decide(call.targets, result, level)
        if torch.is_grad_enabled() and not any(result is value for value in given.values()):
            tape.history.append((overload, given, result))
        return result

    def _seeded(self, overload: Overload, given: dict[str, Any], result: Any) -> Any:
        """The model draws the same numbers in each call, and no runtime would draw those."""
        tape, tensors = self.tape, list(_tensors([*given.values()]))
        reads_values = not overload.short_name.endswith("_like") and any(tape.traced(item).level for item in tensors)
        if reads_values or overload.written or not isinstance(result, torch.Tensor):
            advice = "draw them with a function such as torch.randn, or keep them in a buffer"
            raise Unfollowable("the model applies random numbers from a seed of its own", advice, is_final=True)
        self.pin_sizes(tensors)
        pinned(given)
        return self.born(result)

    def _pieces(self, call: Call, pieces: Any, level: Level) -> Any:
        tape = self.tape
        if tape.has_open_result():
            call.targets = tape.new_variable()
            rows = Rows(tape, call.targets, list(pieces))
            own = tuple(itertools.dropwhile(_only_passes_on, tape.stack()))
            is_unpacked = source.unpacks_call(own, call.operator.removeprefix("aten::"))
            return tuple(rows[index] for index in range(len(pieces))) if is_unpacked else rows
        # The compiler checks a count that it is given, at the statement's own position.
        call.position = tape.new_guard(None, None, "count").position
        call.targets, pieces = self._results(pieces, level, ())
        return pieces

    def _tensor_result(
        self, overload: Overload, call: Call, given: dict[str, Any], result: Any, taken: Operands, level: Level
    ) -> Any:
        tape = self.tape
        if tape.find(result) is not None:  # It returns an argument.
            may_copy = overload.name in _MAY_COPY and level and tape.plan.has_symbolic_sizes
            if not may_copy or (overload.name == "aten::to" and "memory_format" not in given):
                if result is given.get("self", given.get("input")) and not _C._is_any_autocast_enabled():
                    tape.block.pop()
                    return result
            result = _twin_of(result)
        call.targets = tape.new_variable(tape.type_of(result))
        traced = tape.bind(result, call.targets, level)
        traced.doubts_rank = taken.doubts_rank or (overload.short_name == "squeeze" and level > 0)
        return result

    def _results(self, result: Any, level: Level, written: Any) -> tuple[Any, Any]:
        """The targets for a result, and what Python gets for it."""
        tape = self.tape
        if isinstance(result, torch.Tensor):
            variable = tape.new_variable(tape.type_of(result))
            if not any(result is tensor for tensor in written):
                result = _twin_of(result) if tape.find(result) else result
                tape.bind(result, variable, level)
            return variable, result
        if isinstance(result, list | tuple):
            pairs = [self._results(item, level, written) for item in result]
            return [target for target, _ in pairs], type(result)([value for _, value in pairs])
        if type(result) in (int, float) and level:
            number = new_number(tape, result, level)
            return number.variable, number
        variable = tape.new_variable()
        if type(result) is complex and level:
            tape.pin(variable, result)
        return variable, result

    @contextlib.contextmanager
    def _autocast(self, given: dict[str, Any]) -> Iterator[None]:
        device = next((tensor.device.type for tensor in _tensors(list(given.values()))), "cpu")
        is_on = torch.is_autocast_enabled(device)
        self.tape.emit("prim::Autocast", [c10_number(torch.get_autocast_dtype(device)) if is_on else None])
        yield
        self.tape.emit("prim::Autocast", [None])

    def _decomposed(self, overload: Overload, given: dict[str, Any]) -> Any:
        from torch._decomp import decomposition_table

        args = [
            given.get(item.name, item.default_value)
            for item in overload.function._schema.arguments
            if not item.kwarg_only
        ]
        kwargs = {name: value for name, value in given.items() if overload.parameters[name].is_keyword_only}
        if decomposition := decomposition_table.get(overload.function):
            with self.following():
                return decomposition(*args, **kwargs)
        return self.opaque(overload.function, args, kwargs)

    def opaque(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Runs a function that we do not know. The tripwire records the operators that it is made of."""
        self.pin_sizes(list(args) + list(kwargs.values()))
        return function(*pinned(list(args)), **pinned(kwargs))

    def pin_sizes(self, value: Any) -> None:
        tape = self.tape
        for tensor in _tensors(value):
            traced = tape.find(tensor)
            if traced is not None and traced.level and not traced.is_preexisting and not tensor.is_nested:
                sizes = tape.emit("aten::size", [traced.variable], tape.new_variable())
                tape.pin(sizes, list(tensor.shape), "final")

    def at_example_sizes(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """For the tripwire. Whatever called the operator may have decided anything by the sizes that it saw."""
        overload, tape = overload_of(function), self.tape
        if overload.name in _BIRTHS:
            return self.born(function(*args, **kwargs))
        given = dict(zip(overload.parameters, args, strict=False)) | kwargs
        is_alias = overload.name in _ALIASES or overload.full_name in _ALIASES
        if not is_alias:
            self.pin_sizes(list(given.values()))
        if overload.full_name in tape.plan.decomposed:
            from torch._decomp import decomposition_table

            if decomposition := decomposition_table.get(function):
                with self.tripwire:
                    return decomposition(*args, **kwargs)
        taken = Operands(tape)
        operands = {name: taken.of(value) for name, value in given.items()}
        written = self._before_writes(overload, given)
        call = Call(overload.name, overload.overload, [*operands.values()], tuple(operands), None, tape.position())
        result = self._finish(overload, call, given, taken, written, function(*args, **kwargs))
        if not is_alias:
            self.pin_sizes(result := pinned(result))
        return result

    def born(self, tensor: torch.Tensor) -> torch.Tensor:
        """A tensor that the model has just made of Python's or NumPy's numbers, and may go on to write to."""
        tape = self.tape
        if tape.find(tensor) is None:
            with Unrecorded():
                constant = tape.add_constant(tensor.detach().clone())
                tape.note_if_borrowed(tensor)
            variable = tape.new_variable()
            tape.block.append(Call("aten::clone", "", [constant], (), variable, tape.position()))
            tape.bind(tensor, variable, Level.CONSTANT)
        return tensor


def _only_passes_on(site: Site) -> bool:
    return site.file in (torch._tensor.__file__, torch.functional.__file__)


def _has_open_count(given: dict[str, Any]) -> bool:
    """A list of lengths or of positions gives the count."""
    return not any(isinstance(value, list | tuple) for value in given.values())


def refuse_escape(tape: Tape, tensor: torch.Tensor, where: str) -> None:
    if tape.level_of(tensor, tape.traced(tensor)):
        raise Unfollowable(
            f"values that depend on the inputs leave PyTorch through {where}",
            "use PyTorch's operators instead, or wrap that part in an autograd.Function with a `symbolic` method",
        )
