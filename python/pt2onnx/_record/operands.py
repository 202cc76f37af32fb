"""Python's values as the operands of statements, and the results of operators as Python's values."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Iterator
from typing import Any, SupportsIndex

import torch

from pt2onnx._record.numbers import Number, Real, Size, is_live, new_number
from pt2onnx._record.plan import Unfollowable
from pt2onnx._record.program import Variable
from pt2onnx._record.tape import CONSTANT, DATA, Level, Tape, current_tape
from pt2onnx._tensors import C10_NUMBERS

_LITERALS = {type(None), bool, int, float, complex, str}


class Unrecorded:
    """Within it, PyTorch runs as if there were no recorder."""

    def __enter__(self) -> None:
        self._functions = torch._C.DisableTorchFunction()
        self._operators = torch._C._DisableTorchDispatch()
        self._functions.__enter__()
        self._operators.__enter__()

    def __exit__(self, *details: Any) -> None:
        self._operators.__exit__(*details)
        self._functions.__exit__(*details)


class Rows(list[Any]):
    """A list of tensors or numbers whose length depends on the inputs. It holds the example's items."""

    is_one_value = True

    def __init__(self, tape: Tape, variable: Variable, items: list[Any]) -> None:
        super().__init__(items)
        self.tape, self.variable = tape, variable
        self.blank: int | float | None = None  #: An item of its kind, if that is known without one.
        self.whole: torch.Tensor | None = None  #: Its items as one tensor, for as long as they are unchanged.

    def count_now(self) -> Any:
        count = new_number(self.tape, list.__len__(self), DATA)
        self.tape.emit("aten::len", [self.variable], count.variable)
        return count

    def __len__(self) -> int:
        return int(self.count_now()) if self.tape is current_tape() else list.__len__(self)

    def __bool__(self) -> bool:
        return bool(self.count_now() > 0) if self.tape is current_tape() else list.__len__(self) > 0

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(self.__len__()))

    def __reversed__(self) -> Iterator[Any]:
        return iter([*self][::-1])

    def __getitem__(self, index: Any) -> Any:
        if self.tape is not current_tape():
            return list.__getitem__(self, index)
        if isinstance(index, torch.Tensor):
            index = index.item()
        parts = [index.start, index.stop, index.step] if isinstance(index, slice) else [index]
        taken = Operands(self.tape)
        operands, values = zip(*map(taken.both, parts), strict=True)
        if isinstance(index, slice):
            bounds = [*operands[:2], operands[2] or 1]
            variable = self.tape.emit("aten::slice", [self.variable, *bounds], self.tape.new_variable())
            return Rows(self.tape, variable, list.__getitem__(self, slice(*values)))
        # A loop's body is recorded even if the example has no numbers for it.
        has_stand_in = self.tape.is_forced and self.blank is not None and not list.__len__(self)
        item = self.blank if has_stand_in else list.__getitem__(self, values[0])
        variable = self.tape.emit("aten::__getitem__", [self.variable, operands[0]], self.tape.new_variable())
        return stand_in(self.tape, item, variable, DATA)

    def _edit(self, operator: str, *args: Any) -> Any:
        """Records the change, and gives the example's arguments to make it with."""
        self.whole = None
        if self.tape is current_tape():
            if not all(isinstance(arg, torch.Tensor | int | float) for arg in args):
                raise Unfollowable("a list whose length depends on the inputs can hold only tensors or numbers")
            if any(is_kept_apart(arg) for arg in args):
                raise Unfollowable("a gradient goes back through a list whose length depends on the inputs")
            self.tape.emit(operator, [self.variable, *Operands(self.tape).both(args)[0]])
        return plain(args)

    def append(self, item: Any) -> None:
        super().append(*self._edit("aten::append", item))

    def insert(self, index: Any, item: Any) -> None:
        super().insert(*self._edit("aten::insert", index, item))

    def __setitem__(self, index: Any, item: Any) -> None:
        super().__setitem__(*self._edit("aten::_set_item", index, item))

    def reverse(self) -> None:
        super().reverse(*self._edit("aten::reverse"))

    def pop(self, index: Any = -1) -> Any:
        item = self[index]
        super().pop(*self._edit("aten::pop", index))
        return item

    def extend(self, items: Any) -> None:
        if type(items) is Rows and items.tape is self.tape is current_tape():
            self.whole = None
            self.tape.emit("aten::extend", [self.variable, items.variable])
            return super().extend(plain(items))
        for item in items:
            self.append(item)

    def __iadd__(self, items: Any) -> Rows:
        self.extend(items)
        return self

    def __add__(self, other: Any) -> Any:
        twin = self[:]
        twin.extend(other)
        return twin

    def __radd__(self, other: Any) -> Any:
        if self.tape is not current_tape() or not all(isinstance(item, torch.Tensor | int | float) for item in other):
            return other + type(other)(self.__iter__())
        variable = self.tape.new_variable()
        self.tape.emit("aten::add", [Operands(self.tape).both(other)[0], self.variable], variable)
        return Rows(self.tape, variable, [*plain(other), *plain(self)])

    def __reduce_ex__(self, _: SupportsIndex) -> Any:
        return list, (list(self.__iter__()),)


def _refuse_on_rows(name: str) -> None:
    def method(self: Rows, *args: Any, **kwargs: Any) -> Any:
        if self.tape is current_tape():
            raise Unfollowable(f"`{name}` is used on a list whose length depends on the inputs")
        return getattr(list, name)(self, *args, **kwargs)

    setattr(Rows, name, method)


_REFUSED = "remove clear sort copy index count __delitem__ __contains__ __mul__ __rmul__ __imul__ __eq__ __ne__"
for _name in _REFUSED.split():
    _refuse_on_rows(_name)


def is_kept_apart(value: Any) -> bool:
    """Whether it is a tensor that no merge or loop may pass on, since a gradient may go back through it."""
    tape = current_tape()
    return bool(
        tape and tape.plan.keeps_gradients_apart and torch.is_grad_enabled() and getattr(value, "requires_grad", 0)
    )


def rows_of(tape: Tape, numbers: torch.Tensor) -> Rows:
    """`numbers.tolist()`, for a vector that nothing will write to."""
    with Unrecorded():
        variable = tape.emit("aten::tolist", [tape.traced(numbers).variable], tape.new_variable())
        rows = Rows(tape, variable, numbers.tolist())
        rows.blank = 0.0 if numbers.is_floating_point() else 0
    rows.whole = numbers if tape.fork is None and not tape.loop_depth else None
    return rows


def stand_in(tape: Tape, value: Any, variable: Variable, level: Level) -> Any:
    """Another object for the same tensor or number, which the tape takes for this variable."""
    if not isinstance(value, torch.Tensor):
        value = value.value if isinstance(value, Number) else value
        if type(value) is bool:
            return tape.decide(variable, value, level)
        return new_number(tape, value, level, variable)
    with Unrecorded():
        twin = value.view_as(value) if value.requires_grad and torch.is_grad_enabled() else value.detach()
        if twin.requires_grad:
            tape.merged[id(twin)] = twin
    tape.bind(twin, variable, level)
    return twin


@functools.cache
def c10_number(dtype: Any) -> int:
    with Unrecorded():
        return int(torch.ops.prim.dtype(torch.empty(0, dtype=dtype, device="meta")))


def plain(value: Any) -> Any:
    """With the example's numbers in place of symbolic ones, unguarded."""
    kind = type(value)
    if kind is Size or kind is Real:
        return value.value
    if kind is Rows:
        return plain(list.copy(value))
    if kind is list or kind is tuple or kind is torch.Size:
        return kind([plain(item) for item in value])
    return slice(plain(value.start), plain(value.stop), plain(value.step)) if kind is slice else value


def pinned(value: Any) -> Any:
    """With plain numbers and lists in place of symbolic ones, which from here on they have to be."""
    kind = type(value)
    if kind is Size or kind is Real:
        return value.pinned()
    if kind is list or kind is tuple or kind is torch.Size or kind is Rows:
        return (list if kind is Rows else kind)([pinned(item) for item in value])
    if kind is dict:
        return {key: pinned(item) for key, item in value.items()}
    return slice(pinned(value.start), pinned(value.stop), pinned(value.step)) if kind is slice else value


def _unpacked(value: Any) -> Any:
    """The state of a packed weight, which may hold further ones."""
    if isinstance(value, torch.ScriptObject):
        return _unpacked(value.__getstate__()[0])  # type: ignore[index]
    return [_unpacked(item) for item in value] if isinstance(value, list | tuple) else value


class Operands:
    """Converts the arguments of one call, and notes what they depend on."""

    __slots__ = ("doubts_rank", "has_numbers", "level", "tape")

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.level = CONSTANT
        self.has_numbers = False  #: Whether any is a symbolic number or list.
        self.doubts_rank = False

    def both(self, value: Any) -> tuple[Any, Any]:
        with Unrecorded():
            return self.of(value), plain(value)

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in _LITERALS:
            return value
        if isinstance(value, torch.Tensor):
            traced = self.tape.traced(value)
            if self.level is not DATA:
                level = self.tape.level_of(value, traced)
                self.level = level if level > self.level else self.level
            self.doubts_rank |= traced.doubts_rank
            return traced.variable
        if kind is Size or kind is Real or kind is Rows:
            self.has_numbers = True
            if kind is Rows and value.tape is self.tape:
                self.level = DATA
            elif is_live(value):
                self.level = value.level if value.level > self.level else self.level
            else:
                return self.of(plain(value))
            return value.variable
        if isinstance(value, list | tuple):
            return [self.of(item) for item in value]
        return self._rare(value)

    def _rare(self, value: Any) -> Any:
        if isinstance(value, torch.dtype | type):
            return c10_number(value)
        if isinstance(value, torch.device):
            return value.type
        if isinstance(value, torch.layout | torch.memory_format):
            return C10_NUMBERS.get(value, 2)
        if isinstance(value, torch.Generator):
            return None
        if isinstance(value, torch.ScriptObject) and value._has_method("__getstate__"):  # type: ignore[attr-defined]
            with Unrecorded():
                return self.tape.add_constant(_unpacked(value))
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, numbers.Number) or type(value).__name__ in ("bool", "bool_"):
            return value.item() if hasattr(value, "item") else int(value) if isinstance(value, int) else float(value)
        raise Unfollowable(f"an operator is given a {type(value).__name__}, which ONNX cannot express")
