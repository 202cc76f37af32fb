"""One run of a model, with the recorder or without it."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx._capture import context
from pt2onnx._capture.axes import Axis
from pt2onnx._capture.captured import Task
from pt2onnx._capture.snapshot import Snapshot, set_slot
from pt2onnx._capture.trees import cloned, leaves_with_paths, output_name, tensors_in
from pt2onnx._lowerings import autograd, onnx_ops
from pt2onnx._record import foreign, patches, state
from pt2onnx._record.flow import forks, runtime
from pt2onnx._record.flow.rewriting import Rewriting
from pt2onnx._record.flow.trial import replan_if_poisoned
from pt2onnx._record.functions import Functions
from pt2onnx._record.numbers import is_live
from pt2onnx._record.operands import Operands, Rows, Unrecorded, plain, stand_in
from pt2onnx._record.plan import Plan, Unfollowable
from pt2onnx._record.program import Input, Output, Variable, drop_unused_copies, mapped, rename
from pt2onnx._record.tape import DATA, Tape
from pt2onnx._tensors import dtype_name

_NO_BOUND = 2**63 - 1


@dataclass
class Recording:
    tape: Tape
    results: list[Any]
    #: The slots that it assigned to, and those of them that it left values of the inputs in.
    assigned: set[str]
    holds_data: set[str]
    written: list[torch.Tensor]  #: The tensors that were there before it, and that it wrote to.
    passable: list[state.Slot]  #: The slots that it assigned to, and that could be state as they are.


class _Flag:
    """A bool that is state, until the run has decided it."""

    def __init__(self, variable: Variable, value: bool) -> None:
        self.variable, self.value = variable, value


def results_in(result: Any) -> list[Any]:
    """The tensors and numbers."""
    leaves = (plain(leaf) for _, leaf in leaves_with_paths(result))
    parts = itertools.chain.from_iterable(leaf if type(leaf) is list else [leaf] for leaf in leaves)
    return [part for part in parts if isinstance(part, torch.Tensor | int | float)]


class Recorder:
    def __init__(self, task: Task, is_input: list[bool], dynamic: dict[int, dict[int, Axis]]) -> None:
        """`dynamic` has the axes of each input by its position."""
        self.task, self.is_input, self.dynamic = task, is_input, dynamic
        self.plan = Plan(has_symbolic_sizes=any(dynamic.values()), uses_declarations=task.axes.are_binding)
        self.state: list[state.Slot] = []
        self.written: list[torch.Tensor] = []
        self.scripts = foreign.Scripts(task.folder)
        model, example = task.model, task.example
        self.snapshot = Snapshot([("", model), *example.by_name().items()])
        given = {id(tensor) for tensor in example.tensors()}
        self.snapshot.tensors = {key: item for key, item in self.snapshot.tensors.items() if key not in given}
        self.names = {key: name for key, (name, _) in self.snapshot.tensors.items()}
        self._paths = {id(module): path for path, module in model.named_modules()}
        self.names |= {id(tensor): name for name, tensor in (*model.named_buffers(), *model.named_parameters())}
        for name, tensor in model.named_parameters():  # Such as the integers and the scales of a quantized weight.
            parts = getattr(tensor, "__tensor_flatten__", lambda: ((), None))()[0]
            self.names |= {id(getattr(tensor, part)): f"{name}.{part}" for part in parts}
        self._input_names = list(itertools.compress(example.leaf_names(), is_input))
        self._rewriting = Rewriting(runtime)

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        with context.exporting(self.task.compiler.options.written_opset), context.uncompiled(), patches.announced():
            with context.random_state_kept(), torch.no_grad(), warnings.catch_warnings():
                warnings.filterwarnings("ignore", module=r"torch\.")
                yield

    @contextlib.contextmanager
    def session(self) -> Iterator[None]:
        """For plain runs."""
        with context.left_as_it_was(self.snapshot, written=self.written), self._running():
            yield

    def call(self, inputs: list[Any]) -> list[Any]:
        """Within a session."""
        result = self.task.example.with_inputs(self.is_input, cloned(inputs)).call(self.task.model)
        return list(cloned(results_in(result)))

    def run_plainly(self, inputs: list[Any]) -> list[Any]:
        with (
            self.session(),
            state.installed(self.state, lambda _, leaf: cloned(leaf) if id(leaf) not in self.names else leaf),
        ):
            return self.call(inputs)

    def _input(self, tape: Tape, position: int, value: Any) -> Any:
        name, program = self._input_names[position], tape.program
        if not isinstance(value, torch.Tensor):
            program.inputs.append(Input(variable := tape.new_variable(type(value).__name__), name, {}))
            return stand_in(tape, value, variable, DATA)
        if value.is_quantized or value.is_nested or value.layout != torch.strided:
            raise Unfollowable(f"the input `{name}` is not a plain dense tensor")
        tensor = value.detach().clone().requires_grad_(value.requires_grad)
        variable = tape.new_variable((dtype_name(tensor.dtype), tuple(tensor.shape), _strides(tensor)))
        axes = {}
        for index, axis in self.dynamic.get(position, {}).items():
            is_tied = self.plan.uses_declarations and axis.is_declared
            axes[index] = (symbol := axis.name if is_tied else f"{position}.{index}", axis.name)
            if self.plan.uses_declarations and axis.range:
                program.ranges[symbol] = (axis.range[0], _NO_BOUND if axis.range[1] is None else axis.range[1])
            if not axis.name:
                given = self.task.input_names[position : position + 1]
                axes[index] = (symbol, f"{(given or [name])[0]}_dim{index}")
        program.inputs.append(Input(variable, name, axes))
        tape.dynamic_axes[variable] = set(axes)
        tape.bind(tensor, variable, DATA)
        return tensor

    def _state_leaf(self, tape: Tape, name: str, leaf: Any) -> Any:
        if type(leaf) is bool and any(slot.name == name for slot in self.state):
            return _Flag(tape.add_constant(leaf, name), leaf)
        if not isinstance(leaf, torch.Tensor):
            return stand_in(tape, leaf, tape.add_constant(leaf, name), DATA)
        tape.name_state(leaf, name)
        return leaf

    def _forward(self, tape: Tape, example: Any) -> Any:
        unset = [slot for slot in self.state if slot.starts_as_none]
        flags = [(slot, flag) for slot in self.state if type(flag := slot.now()) is _Flag]
        if not unset and not flags:
            return example.call(self.task.model)
        model = self.task.model

        def body() -> Any:
            if unset and forks.is_zero(tape, tensors_in(unset[0].now())[0].shape[0]):
                for slot in unset:
                    slot.unset()
            for slot, flag in flags:
                set_slot(slot.holder, slot.key, forks.is_set(tape, flag.variable, flag.value))
            result = example.call(model)
            for slot, _ in flags:  # Python's two bools cannot be merged.
                set_slot(slot.holder, slot.key, runtime.flag(slot.now()))
            return "return", result

        return forks.whole_run(tape, body)

    def _add_outputs(self, tape: Tape, result: Any, initial: dict[str, Any]) -> None:
        taken = Operands(tape)
        for path, leaf in leaves_with_paths(result):
            if isinstance(leaf, torch.Tensor | int | float | Rows):
                tape.program.outputs.append(Output(output_name(path), taken.of(leaf)))
            elif hasattr(leaf, "__array_interface__"):
                raise Unfollowable(
                    f"the model returns a {type(leaf).__name__}", "return tensors, or objects that hold them"
                )
        for slot in self.state:
            leaves = dict(slot.leaves(slot.now()))
            if leaves.keys() != dict(slot.leaves(slot.value)).keys():
                raise Unfollowable(f"the model leaves another kind of value in `{slot.name}` than it found there")
            if type(slot.value) is bool:
                truth = tape.emit("operator::ne", [taken.of(slot.now()), 0], tape.new_variable("bool"))
                tape.program.outputs.append(Output(slot.name, truth, True))
                continue
            changed = {name: leaf for name, leaf in leaves.items() if leaf is not initial[name] or type(leaf) is bool}
            tape.program.outputs += [Output(name, taken.of(leaf), True) for name, leaf in changed.items()]

    def _record(self, tape: Tape, inputs: list[Any]) -> Recording:
        task = self.task
        functions = Functions(tape, lambda overload, given: onnx_ops.note(task.compiler, overload.name, given))
        interception = autograd.intercepted(foreign.call_symbolic, inlining=task.inlines_functions)
        example = task.example.with_inputs(self.is_input, [self._input(tape, *item) for item in enumerate(inputs)])
        for tensor in self.written:
            tape.name_state(tensor, self.names[id(tensor)])
        with state.installed(self.state, lambda name, leaf: self._state_leaf(tape, name, leaf)):
            initial = {name: leaf for slot in self.state for name, leaf in slot.leaves(slot.now())}
            with interception, self.scripts.followed(), patches.following(self.plan, self._paths):
                with functions.operators.tripwire, functions:
                    result = self._forward(tape, example)
        with Unrecorded():
            self._add_outputs(tape, result, initial)
        slots = state.slots_in(self.snapshot.changes())
        storages = tape.journal.written()
        constants = (item.value for item in tape.program.constants if isinstance(item.value, torch.Tensor))
        written = [
            t for t in constants if storages and t.layout == torch.strided and id(t.untyped_storage()) in storages
        ]
        holds_data = {slot.name for slot in slots if _holds_data(tape, slot.after)}
        passable = [slot for slot in slots if slot.key is not None and slot.is_filled and slot.can_be_passed()]
        assigned = {slot.name for slot in slots}
        return Recording(tape, cloned(results_in(result)), assigned, holds_data, written, passable)

    def record(self, inputs: list[Any]) -> Recording:
        options = self.task.compiler.options
        tape = Tape(self.plan, self.names, has_opaque_weights=options.no_params or options.keep_initializers_as_inputs)
        tape.lasting_generators = {id(generator) for generator, _ in self.snapshot.generators}
        try:
            with self._running(), self._rewriting.applied(self.plan), tape:
                recording = self._record(tape, inputs)
        except NameError as error:
            replan_if_poisoned(tape, error)
            raise
        finally:
            tape.journal.undo()
            self.snapshot.restore()
        tape.require_borrowed_unchanged()
        program = tape.program
        program.scripts, program.state = self.scripts.paths, state.sizes_of(self.state)
        program.trusts_axes = self.task.axes.are_binding
        if tape.aliases:
            rename(program.body, tape.resolve)
            for output in program.outputs:
                output.value = mapped(output.value, tape.resolve)
        if self.plan.regions or self.plan.loops or self.state:
            drop_unused_copies(program)
        return recording


def _strides(tensor: torch.Tensor) -> tuple[int, ...]:
    return () if tensor.is_contiguous() else tensor.stride()


def _holds_data(tape: Tape, value: Any) -> bool:
    for _, leaf in leaves_with_paths(value):
        traced = tape.find(leaf) if isinstance(leaf, torch.Tensor) else None
        if (traced and tape.level_of(leaf, traced) is DATA) or (is_live(leaf) and leaf.level is DATA):
            return True
    return False
