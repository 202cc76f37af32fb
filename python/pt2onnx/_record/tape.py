"""The state of one recording: which variable each tensor and number is, and the statements so far."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from enum import IntEnum
from types import CodeType, FrameType
from typing import Any

import torch

from pt2onnx._capture.journal import Journal
from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._capture.weights import is_hollow
from pt2onnx._record.plan import Plan, Replan, Site, Unfollowable
from pt2onnx._record.program import COPY, GUARD, Call, Constant, Place, Program, Statement, Type, Variable
from pt2onnx._tensors import dtype_name

_MOST_STATEMENTS = 2_000_000
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
#: Our own Python that is followed as the model's is.
_FOLLOWED = [
    os.path.join(_PACKAGE, "_record", f"{name}.py") for name in ("plain_python", "dynamic_forms", "transforms")
]
#: The files of PyTorch that only pass calls on.
_PLUMBING = [
    os.path.join(_TORCH, *name.split("/"))
    for name in ("overrides.py", "nn/modules/container.py", "nn/modules/module.py", "utils/_contextlib.py", "_ops.py")
] + [contextlib.__file__]


class Level(IntEnum):
    """What a value depends on."""

    CONSTANT = 0
    SIZES = 1
    DATA = 2


CONSTANT, SIZES, DATA = Level


class Traced:
    """What the tape knows of a tensor."""

    __slots__ = ("doubts_rank", "epoch", "is_preexisting", "level", "reference", "sizes", "variable")

    def __init__(self, tensor: torch.Tensor, variable: Variable, level: Level) -> None:
        self.reference = weakref.ref(tensor)
        self.variable = variable
        self.level = level
        self.sizes: Any = None  #: As Python was last given them, which holds within `epoch`.
        self.epoch: object = None
        self.is_preexisting = False
        self.doubts_rank = False  #: It comes from a `squeeze` of a dynamic axis.


@dataclass
class Guard:
    """Why a guard is there, for the day that the compiler cannot prove it."""

    #: "branch", "pin", "text", "count", "squeeze", "sizes", "unexplored", or "final" if nothing more can be tried.
    kind: str
    stack: tuple[Site, ...]  #: Innermost first.
    is_on_float: bool = False  #: Hardly any input but the example would pass it.


class _Origins(dict[CodeType, int]):
    """Whose code it is: 0 ours, 1 PyTorch's, 2 the model's."""

    def __missing__(self, code: CodeType) -> int:
        file = code.co_filename
        is_ours = (
            (file.startswith(_PACKAGE) and file not in _FOLLOWED) or file in _PLUMBING or file.startswith("<frozen")
        )
        is_ours |= f"{os.sep}numpy{os.sep}" in file  # What it does with a size is best told at the model's own line.
        self[code] = origin = 0 if is_ours else 1 if file.startswith((_TORCH, _PACKAGE)) else 2
        return origin


def _place_of(tensor: torch.Tensor) -> Any:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def is_pytorchs(site: Site) -> bool:
    return site.file.startswith(_TORCH)


_current = threading.local()


def current_tape() -> Tape | None:
    return getattr(_current, "tape", None)


class Tape:
    def __init__(self, plan: Plan, names: dict[int, str], *, has_opaque_weights: bool) -> None:
        """`names` has those of the model's tensors, by their ids."""
        self.plan = plan
        self.program = Program()
        self.block: list[Statement] = self.program.body
        self.journal = Journal()
        self.guards: dict[int, Guard] = {}  #: By position.
        self.scopes: list[tuple[Site, ...]] = []  #: By position: the regions and loops around the statement.
        self.scope: tuple[Site, ...] = ()
        self.module = ""
        self.root: FrameType | None = None
        #: Sizes that were read in one epoch are not visible in the next. Branches and loops begin and end epochs.
        self.epoch = object()
        self.fork: Any = None  #: The innermost region being run.
        self.loop_depth = 0
        self.open_loop: Site | None = None  #: The innermost loop that is being recorded as one.
        self.trial_rounds: list[Snapshot] = []  #: From before each loop that is still finding what its body changes.
        self.pending_break: Any = None  #: How its round was left, where that is symbolic.
        self.is_forced = False  #: Whether the run is on a side that the example does not take.
        self.certain_failure: Exception | None = None  #: The latest of an operator whose arguments no input reaches.
        self.limit = _MOST_STATEMENTS
        self.aliases: dict[Variable, Variable] = {}
        self.poisoned: dict[str, Callable[[], None]] = {}  #: Unbound variables, each with what to do if it is missed.
        self.counts: dict[tuple[int, Any], Any] = {}  #: What forced sides leave in slots, by their holders' ids.
        self.has_forgotten = False  #: Whether a merge has left out entries of `stored`.
        self.stored: list[tuple[Any, Any, Any]] = []  #: Entries of dicts whose keys are symbolic.
        self._written: weakref.WeakKeyDictionary[Any, Level] = weakref.WeakKeyDictionary()  #: By storage.
        self.lowerings: dict[str, Any] = {}
        self.is_seeded = False  #: Whether the model has seeded PyTorch's global generator.
        self.lasting_generators: Container[int] = ()  #: The ids of those that the model keeps from call to call.
        self._borrowed: list[tuple[torch.Tensor, torch.Tensor]] = []  #: In another library's memory; each with a copy.
        self.dynamic_axes: dict[Variable, set[int]] = {}  #: Of the inputs and the state, whose other sizes are fixed.
        self.history: list[Any] = []  #: The calls that gradients may go back through.
        self.merged: dict[int, torch.Tensor] = {}  #: By id: those that stand for several, and so have no one history.
        self._names = names
        self._weight_level = DATA if has_opaque_weights else CONSTANT
        self._tensors: dict[int, Traced] = {}
        self._types: dict[Any, Type] = {}
        self._positions: dict[Any, int] = {}
        self._origins = _Origins()

    def __enter__(self) -> Tape:
        self.root = sys._getframe(1)
        _current.tape = self
        return self

    def __exit__(self, *_: object) -> None:
        _current.tape = self.root = None
        self.history.clear()
        self.merged.clear()

    # Places

    def _frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and frame is not self.root:
            if self._origins[frame.f_code]:
                yield frame
            frame = frame.f_back

    def stack(self) -> tuple[Site, ...]:
        """A site for each function that is running. Regions and comprehensions count as part of theirs."""
        sites: list[Site] = []
        inner: FrameType | None = None
        for frame in self._frames():
            inner = inner or frame
            name = frame.f_code.co_name
            if name in ("<region>", "<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"):
                continue
            sites.append(Site(inner.f_code.co_filename, inner.f_lineno, name == "<lambda>"))
            inner = None
        return tuple(sites)

    def position(self, *, is_shared: bool = True) -> int:
        """Of the innermost line that is the model's own, or else of the innermost that is PyTorch's."""
        frame: Any = sys._getframe(1)
        best, origins, root = None, self._origins, self.root
        while frame is not None and frame is not root:
            origin = origins[frame.f_code]
            if origin == 2:
                best = frame
                break
            if origin and best is None:
                best = frame
            frame = frame.f_back
        key = (best and best.f_code.co_filename, best and best.f_lineno, self.module, self.scope)
        position = self._positions.get(key) if is_shared else None
        if position is None:
            position = len(self.scopes)
            self.program.places.append(Place(key[0] or "", key[1] or 0, self.module))
            self.scopes.append(self.scope)
            if is_shared:
                self._positions[key] = position
        return position

    # Statements

    def new_variable(self, type: Type = None) -> Variable:
        types = self.program.types
        types.append(type)
        count = types.__len__()
        if count > self.limit:
            raise Unfollowable(f"the model runs more than {_MOST_STATEMENTS:,} operators, or a path that never ends")
        return (count - 1,)

    def resolve(self, variable: Variable) -> Variable:
        while variable in self.aliases:
            variable = self.aliases[variable]
        return variable

    def emit(self, operator: str, arguments: list[Any], targets: Any = None) -> Any:
        """For operators on numbers and lists, whose arguments select the overload."""
        self.block.append(Call(operator, None, arguments, (), targets, self.position()))
        return targets

    def copy(self, operand: Any, target: Variable) -> Call:
        return Call(COPY, None, [operand], (), target, self.position())

    def new_guard(self, operand: Any, expected: Any, kind: str, stack: tuple[Site, ...] | None = None) -> Call:
        position = self.position(is_shared=False)
        self.guards[position] = Guard(kind, self.stack() if stack is None else stack, type(expected) is float)
        return Call(GUARD, None, [operand, expected], (), None, position)

    def pin(self, operand: Any, value: Any, kind: str = "pin") -> None:
        self.block.append(self.new_guard(operand, value, kind))

    def require_stand_ins(self) -> None:
        """Starts again, unless the line that is running has them."""
        if sites := {site._replace(is_in_lambda=False) for site in self.stack()[:1]} - self.plan.replaced:
            self.plan.replaced |= sites
            raise Replan

    def has_open_result(self) -> bool:
        """Whether the length of a list that is made here, or the rank of a tensor, has been found to vary."""
        return bool(self.plan.open_results) and self.stack() in self.plan.open_results

    def decide(self, condition: Variable, truth: bool, level: Level) -> bool:
        """What Python is told of a condition, which in the example is `truth`."""
        stack = self.stack()
        if self.fork is not None and stack and (self.fork.takes_all or stack[0] in self.plan.forked):
            return bool(self.fork.decide(condition, truth, level, stack))
        self.block.append(self.new_guard(condition, truth, "branch", stack))
        return truth

    # Tensors

    def type_of(self, tensor: torch.Tensor) -> Type:
        if tensor.is_quantized or tensor.is_nested:
            return None
        shape = tensor.shape
        # Where a size is 1, the example's strides do not tell the order of the axes at other sizes.
        if tensor.layout != torch.strided:
            raise Unfollowable(
                "an operator gives a sparse tensor", "only a weight may be sparse; make the others dense"
            )
        key = (tensor.dtype, shape, () if self.plan.has_symbolic_sizes and 1 in shape else tensor.stride())
        type = self._types.get(key)
        if type is None:
            type = self._types[key] = (dtype_name(tensor.dtype), tuple(shape), key[2])
        return type

    def bind(self, tensor: torch.Tensor, variable: Variable, level: Level) -> Traced:
        traced = self._tensors[id(tensor)] = Traced(tensor, variable, level)
        return traced

    def find(self, tensor: torch.Tensor) -> Traced | None:
        traced = self._tensors.get(id(tensor))
        return traced if traced is not None and traced.reference() is tensor else None

    def traced(self, tensor: torch.Tensor) -> Traced:
        traced = self._tensors.get(id(tensor))
        return traced if traced is not None and traced.reference() is tensor else self._adopt(tensor)

    def level_of(self, tensor: torch.Tensor, traced: Traced) -> Level:
        level = traced.level
        if level is DATA or (self.loop_depth and not traced.is_preexisting):
            return DATA  # In a loop, it may be written after this and read again in the next round.
        if tensor.layout == torch.strided and self._written:
            written = self._written.get(tensor.untyped_storage(), CONSTANT)
            return written if written > level else level
        return level

    def note_write(self, tensor: torch.Tensor, level: Level) -> None:
        storage = tensor.untyped_storage()
        if level and any(storage is other.untyped_storage() for other, _ in self._borrowed):
            message = "values that depend on the inputs are written to memory that NumPy shares"
            raise Unfollowable(message, "clone() the tensor first", is_final=True)
        before = self._written.get(storage, CONSTANT)
        is_conditional = self.loop_depth or self.fork is not None
        if is_conditional or level > before:
            self._written[storage] = DATA if is_conditional else level

    def add_constant(self, value: Any, name: str = "") -> Variable:
        variable = self.new_variable()
        self.program.constants.append(Constant(variable, name, value))
        return variable

    def name_state(self, tensor: torch.Tensor, name: str) -> None:
        """Its values are inputs, and so may its sizes be."""
        if self.find(tensor) is None:
            self.bind(tensor, self.add_constant(tensor, name), DATA)
            self.journal.watch(tensor)

    def _adopt(self, tensor: torch.Tensor) -> Traced:
        """A tensor that no recorded operator has made."""
        name = self._names.get(id(tensor), "")
        if (
            not name
            and tensor.layout == torch.strided
            and tensor.numel()
            and (other := self._sharer(tensor)) is not None
        ):
            if _place_of(other) == _place_of(tensor):  # As autograd hands out a result that it has saved.
                source = self.traced(other)
                return self.bind(tensor, source.variable, source.level)
            raise Unfollowable(
                "a tensor shares the memory of a computed one, but was not made by an operator of PyTorch",
                "use the computed tensor itself, or its detach() or clone()",
            )
        # What is computed from a hollow weight is not the true value, so Python may not take it for a constant.
        level = DATA if is_hollow(tensor) else self._weight_level if name else CONSTANT
        traced = self.bind(tensor, self.add_constant(tensor, name), level)
        traced.is_preexisting = True
        if not name:
            self.note_if_borrowed(tensor)
        self.journal.watch(tensor)
        return traced

    def note_if_borrowed(self, tensor: torch.Tensor) -> None:
        if tensor.layout == torch.strided and not tensor.untyped_storage().resizable():
            self.journal.watch(tensor)
            with torch._C._DisableTorchDispatch():
                self._borrowed.append((tensor, tensor.clone()))

    def require_borrowed_unchanged(self) -> None:
        """Once the recorded writes are undone."""
        if not all(torch.equal(tensor.nan_to_num(), copy.nan_to_num()) for tensor, copy in self._borrowed):
            message = "NumPy changes an array while a tensor shares its memory"
            raise Unfollowable(message, "make the tensor with torch.tensor, which copies", is_final=True)

    def _sharer(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """A computed tensor in the same memory, if possible in the very same place."""
        address, found = tensor.data_ptr(), None
        for traced in list(self._tensors.values()):
            other = None if traced.is_preexisting or not traced.level else traced.reference()
            if other is not None and other.layout == torch.strided and not other.is_nested:
                storage = other.untyped_storage()
                if 0 <= address - storage.data_ptr() < storage.nbytes() and not self.journal.watches(other):
                    found = other if found is None or _place_of(other) == _place_of(tensor) else found
        return found
