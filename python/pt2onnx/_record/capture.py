"""Records a model until the compiler has nothing more to ask for, and holds the result against other runs."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._capture import variation
from pt2onnx._capture.captured import Captured, Conversion, Task
from pt2onnx._capture.context import (
    attribute_set,
    capture_error,
    capture_failed,
    gradients_kept,
    place_of,
    random_state_kept,
    without_full_collections,
)
from pt2onnx._capture.snapshot import set_slot
from pt2onnx._capture.weights import Lender
from pt2onnx._errors import CaptureError, ConversionError, Diagnostic, Error, bad_argument, warn
from pt2onnx._record import escapes, planning, state
from pt2onnx._record.agreement import Comparison, Parting
from pt2onnx._record.flow import source
from pt2onnx._record.plan import Replan, Site, Unfollowable
from pt2onnx._record.program import GUARD, Call, Program, Statement
from pt2onnx._record.recording import Recorder, Recording
from pt2onnx._record.splicing import spliced
from pt2onnx._record.tape import Guard, is_pytorchs
from pt2onnx._verify.compare import all_agree

_MOST_ROUNDS = 60
_RANDOM_TRIALS = 12


class _LostError(CaptureError):
    """The recorder could not follow the model, which another way of capturing still may."""


def _lost(message: str, advice: str, place: tuple[str, int]) -> _LostError:
    return _LostError(capture_error(message, advice, place).diagnostics)


@contextlib.contextmanager
def _without_leftovers() -> Iterator[None]:
    """Has `empty` fill its result, so that two runs agree on it."""
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before[0], warn_only=before[1])


class _Search:
    def __init__(self, task: Task) -> None:
        self._task = task
        leaves = task.example.leaves()
        self._is_input = [
            isinstance(leaf, torch.Tensor)
            or index in task.axes.numbers
            or (task.takes_numbers and isinstance(leaf, int | float))
            for index, leaf in enumerate(leaves)
        ]
        self._inputs = list(itertools.compress(leaves, self._is_input))
        tensors = [position for position, value in enumerate(self._inputs) if isinstance(value, torch.Tensor)]
        dynamic = {tensors[position]: dict(axes) for position, axes in task.axes.inputs.items()}
        self._recorder = Recorder(task, self._is_input, dynamic)
        self._plan = self._recorder.plan
        self._lender = Lender()
        self._needless: set[tuple[Site, ...]] = set()
        self._is_state_known = False
        self._set_slots: set[str] = set()  #: Those that have turned out to be no counters.
        self._first_failure: Error | None = None
        self._cause_of_retreat: Error | None = None  #: Why a branch or a loop has become a check again.

    # Recording

    def _drop_needless(self, recording: Recording) -> None:
        guards = recording.tape.guards

        def is_needed(statement: Statement) -> bool:
            if not isinstance(statement, Call):
                prune(statement.body)
                prune(statement.otherwise)
            elif statement.operator == GUARD:
                guard = guards[statement.position]
                if guard.kind == "text" and source.is_needless(guard.stack, is_text=True):
                    return False
                if guard.kind == "text" and statement.arguments[0] is False:
                    raise _lost("a tensor's values are turned into text", "", guard.stack[0][:2])
                return guard.stack not in self._needless
            return True

        def prune(body: list[Statement]) -> None:
            body[:] = filter(is_needed, body)

        if self._needless or any(guard.kind == "text" for guard in guards.values()):
            prune(recording.tape.program.body)

    def _record_example(self) -> Recording:
        try:
            recording = self._recorder.record(self._inputs)
        except Unfollowable as error:
            raise (capture_error if error.is_final else _lost)(str(error), error.advice, place_of(error)) from None
        except Error:
            raise
        except Exception as error:
            try:
                self._recorder.run_plainly(self._inputs)
            except Exception as own:
                raise capture_failed("the model fails on the example", own, "check that `model(*args)` works") from own
            failure = capture_failed("the model runs, but not while it is recorded", error, "")
            raise _LostError(failure.diagnostics) from error
        self._drop_needless(recording)
        return recording

    def _record_other(self, inputs: list[Any]) -> Recording | None:
        """None if the model does not take these inputs."""
        try:
            with attribute_set(self._plan, "has_other_inputs", True), random_state_kept():
                torch.rand(1)  # What was taken for seeded must not depend on the generator's earlier state.
                recording = self._recorder.record(inputs)
            self._drop_needless(recording)
        except (Exception, Unfollowable):
            return None
        return recording

    def _learn_state(self, recording: Recording) -> bool:
        """Returns whether there is some that the recording did not know of."""
        recorder, as_io = self._recorder, self._task.compiler.options.state_as_io
        if as_io is not False:
            state.refuse_iterators(recorder.snapshot)
        known = {id(tensor) for tensor in recorder.written}
        if written := [tensor for tensor in recording.written if id(tensor) not in known]:
            for tensor in written:
                recorder.names.setdefault(id(tensor), f"state_{len(known)}")
                known.add(id(tensor))
            recorder.written += written
        if self._is_state_known or not recording.assigned:
            return self._learn_rare_state(recording) or bool(written)
        self._is_state_known = True
        if as_io is False:
            if names := ", ".join(f"`{name}`" for name in sorted(recording.holds_data)):
                message = f"the model changes {names}, and the file does not give out the new values"
                warn(Diagnostic("warning", "dropped-change", message, "state_as_io=True makes each an output"))
            return bool(written)
        other = variation.varied(self._inputs, {}, seed=5)
        try:
            recorder.run_plainly(other)
        except Exception:
            other = self._inputs
        runs = (lambda: recorder.call(self._inputs), lambda: recorder.call(other))
        certain = recording.assigned if as_io else recording.holds_data
        try:
            recorder.state = state.find_state(recorder.snapshot, recorder.session, runs, all_agree, certain)
        except Error:
            raise
        except Exception as error:
            raise capture_failed(
                "the model fails when it is called a second time", error, "pass state_as_io=False"
            ) from error
        self._plan.has_symbolic_sizes |= any(-1 in sizes for sizes in state.sizes_of(recorder.state).values())
        return self._learn_rare_state(recording) or bool(written or recorder.state)

    def _has_counter(self, recording: Recording, slots: list[state.Slot]) -> bool:
        """Whether the number that a side leaves in one of them follows from the number that it found there."""
        counts = recording.tape.counts
        slots = [slot for slot in slots if (id(slot.holder), slot.key) in counts and slot.name not in self._set_slots]
        if not slots:
            return False
        for slot in slots:
            set_slot(slot.holder, slot.key, slot.before + 1)
        other = self._record_other(self._inputs)  # It puts the model back.
        if other and any(other.tape.counts.get(place, count) != count for place, count in counts.items()):
            return True
        self._set_slots |= {slot.name for slot in slots}
        return False

    def _learn_rare_state(self, recording: Recording) -> bool:
        """What only a side that the plain runs do not take assigns to."""
        if self._task.compiler.options.state_as_io is False:
            return False
        recorder = self._recorder
        known = {slot.name for slot in recorder.state}
        fresh = [slot for slot in recording.passable if slot.name not in known]
        # With a counter, a cache beside it is state too, or the two could fall out of step.
        if not self._has_counter(recording, fresh):
            fresh = [slot for slot in fresh if slot.name in recording.holds_data]
        if not fresh:
            return False
        recorder.state = [*recorder.state, *(dataclasses.replace(slot, value=slot.before) for slot in fresh)]
        return True

    # Compiling

    def _captured(self, program: Program, recording: Recording) -> Captured:
        for constant in program.constants:
            constant.data = self._lender.lend(constant.value, constant.name)
        compiler = self._task.compiler
        for name, call in recording.tape.lowerings.items():
            compiler.lowerings.add(name, 1, call.lower)
            compiler.functions[name] = call.run
        weights = {item.name: item.value for item in program.constants if item.name}
        for slot in self._recorder.state:  # A first run starts from nothing, not from what was recorded with.
            for name, leaf in slot.leaves(slot.value):
                sizes = program.state[name]
                weights[name] = leaf.new_zeros([max(size, 0) for size in sizes]) if -1 in sizes else leaf
        names: list[Any] = [(name, None, []) for name in self._task.input_names]
        borrowed = [item.value for item in program.constants if isinstance(item.value, torch.Tensor)]
        source_ = _core.Source.recorded(program)
        return Captured(
            source_,
            self._task.example,
            self._is_input,
            names,
            weights=weights,
            written=self._recorder.written,
            borrowed=borrowed,
        )

    def _compile(self, recording: Recording) -> Conversion | None:
        """None if the plan has changed."""
        compiler, tape = self._task.compiler, recording.tape
        while True:
            captured = self._captured(tape.program, recording)
            compiled = compiler.attempt(captured)
            guards = [tape.guards[item.position] for item in compiled.findings.checks if item.position in tape.guards]
            needless = {
                guard.stack
                for guard in guards
                if guard.kind in ("branch", "pin") and guard.stack and source.is_needless(guard.stack, is_text=False)
            }
            if not needless - self._needless:
                break
            self._needless |= needless
            self._drop_needless(recording)
        try:
            conversion = compiler.conclude(captured, compiled)
        except Error as error:
            codes = {item.code for item in error.diagnostics if item.severity == "error"}
            # What a target refuses may only be there for a check, which another recording does without.
            if codes <= {"unenforceable-check", "target-limit", "no-kernel"} and self._replans_for(guards):
                return None
            if codes == {"unenforceable-check"}:
                raise self._cause_of_retreat or error from None
            if planning.work_round(self._plan, [item for item in error.diagnostics if item.severity == "error"]):
                self._first_failure = self._first_failure or error
                return None
            if not isinstance(error, ValueError) and planning.retreat(self._plan, tape, compiled.findings.failures):
                self._cause_of_retreat = error
                return None
            raise self._first_failure or error from error.__cause__
        return None if self._replans_for(guards) else conversion

    def _replans_for(self, guards: list[Guard]) -> bool:
        axes = [axis for named in self._recorder.dynamic.values() for axis in named.values()]
        if guards and not self._plan.uses_declarations and any(axis.is_declared for axis in axes):
            self._plan.uses_declarations = True
            return True
        return planning.follow(self._plan, guards)

    def _refuse_pins(self, conversion: Conversion, recording: Recording) -> bool:
        """Returns whether an axis that may be fixed now is."""
        for check in conversion.compiled.findings.checks:
            if not check.pinned_axis:
                if recording.tape.guards.get(check.position, Guard("", ())).is_on_float:
                    message = "this line needs a plain float, so the file would only take the example's value"
                    advice = "keep it a tensor, or use Python's operators and `math` on it"
                    raise capture_error(message, advice, recording.tape.program.places[check.position][:2])
                continue
            for port, (position, axes) in itertools.product(conversion.report.inputs, self._recorder.dynamic.items()):
                found = [
                    i
                    for i, axis in axes.items()
                    if port is conversion.report.inputs[position] and port.shape[i] == check.pinned_axis
                ]
                if found and axes[found[0]].may_be_static:
                    del axes[found[0]]
                    return True
            if self._first_failure:
                raise self._first_failure
            guard = recording.tape.guards.get(check.position, Guard("final", ()))
            place = recording.tape.program.places[check.position] if check.position >= 0 else ("", 0)
            message = f"the axis `{check.pinned_axis}` cannot be dynamic: this line only holds if {check.condition}"
            advice = (
                "leave the axis fixed, or compute with PyTorch's operators what Python or NumPy does with its size here"
            )
            error = capture_error(message, advice, (place[0], place[1]))
            is_ours = guard.kind == "final" or any(map(is_pytorchs, guard.stack[:1]))
            raise _LostError(error.diagnostics) if is_ours else error
        return False

    # Defences

    def _hold_against_plain_run(self, recording: Recording) -> None:
        before = escapes.foreign_random_state()
        agrees = all_agree(recording.results, self._recorder.run_plainly(self._inputs))
        if escapes.foreign_random_state() != before:  # Many models draw a number that only training would use.
            runs = (self._recorder.run_plainly(self._inputs) for _ in range(_RANDOM_TRIALS))
            if not agrees or not all(all_agree(recording.results, results) for results in runs):
                raise capture_error("the result depends on Python's or NumPy's random numbers", "use torch.rand")
        if agrees:
            return
        with _without_leftovers():
            if all_agree(self._record_example().results, self._recorder.run_plainly(self._inputs)):
                return
        advice = "look for code that asks for a size's type, uses Python's or NumPy's random numbers, or keeps a global"
        raise _lost("the model computes something else when it is recorded than when it is not", advice, ("", 0))

    def _parting(self, first: Recording, second: Recording) -> Parting | None:
        return Comparison(first.tape.program, second.tape.program).whole()

    def _hold_against_other_inputs(self, recording: Recording, has_gaps: bool) -> list[Recording]:
        """Gives the recordings that go where this one has a guard."""
        beyond = []
        for inputs in variation.variations(self._inputs, self._recorder.dynamic):
            if (other := self._record_other(inputs)) is None:
                continue
            parting = self._parting(recording, other)
            if parting and not parting.is_at_guard:  # The first run may only have filled a cache outside the model.
                parting = self._parting(self._record_example(), other)
            if parting is None:
                break
            if not parting.is_at_guard:
                file, line, _ = other.tape.program.places[parting.second.position] if parting.second else ("", 0, "")
                advice = (
                    "look for values or sizes that leave PyTorch, say through NumPy or another thread, and come back"
                )
                raise _lost(
                    "the model runs other operators, or has other constants, for other inputs", advice, (file, line)
                )
            beyond += [other] * has_gaps
        return beyond

    def _with_other_sides(self, conversion: Conversion, recording: Recording, others: list[Recording]) -> Conversion:
        for example in self._task.more_examples:
            inputs = conversion.captured.inputs_of(example)
            if (other := self._record_other(inputs)) is None:
                raise bad_argument("the model fails on one of `examples`, or the recorder cannot follow it there")
            others = [other, *others]
        if not others or not conversion.compiled.findings.checks or recording.tape.lowerings:
            return conversion
        program = spliced(recording.tape.program, [other.tape.program for other in others])
        try:
            return self._task.compiler.compile(self._captured(program, recording))
        except ConversionError:
            return conversion  # The sides give unlike results, so the check stays.

    def _fix_axes_that_cannot_vary(self) -> None:
        """`Dim.AUTO` asks for an axis only if the model takes other sizes there."""
        dynamic = self._recorder.dynamic
        optional = [(p, i) for p, axes in dynamic.items() for i, axis in axes.items() if axis.may_be_static]
        for position, index in optional:
            size = self._inputs[position].shape[index]
            alike = {p: [i for i in axes if self._inputs[p].shape[i] == size] for p, axes in dynamic.items()}
            for axes, change in itertools.product(({position: [index]}, alike), variation.CHANGES[1:3]):
                with contextlib.suppress(Exception):
                    self._recorder.run_plainly(variation.varied(self._inputs, axes, change))
                    break
            else:
                del dynamic[position][index]

    def run(self) -> Conversion:
        self._fix_axes_that_cannot_vary()
        for _ in range(_MOST_ROUNDS):
            with contextlib.suppress(Replan):
                recording = self._record_example()
                conversion = None if self._learn_state(recording) else self._compile(recording)
                if conversion is None or self._refuse_pins(conversion, recording):
                    continue
                self._hold_against_plain_run(recording)
                kinds = {
                    recording.tape.guards.get(c.position, Guard("", ())).kind
                    for c in conversion.compiled.findings.checks
                }
                others = self._hold_against_other_inputs(recording, "unexplored" in kinds)
                return self._with_other_sides(conversion, recording, others)
        raise _lost(f"the model's control flow has not settled after {_MOST_ROUNDS} recordings", "", ("", 0))


def convert(task: Task) -> Conversion:
    try:
        with without_full_collections(), gradients_kept([*task.model.parameters()]):
            return _Search(task).run()
    except _LostError as lost:
        error = CaptureError(lost.diagnostics)
        error._may_be_exportable = True
        raise error from lost.__cause__
