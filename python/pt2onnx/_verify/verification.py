"""Runs both models on several inputs, and says where they part."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._errors import BadInputError, Diagnostic, VerificationError, bad_argument, warn
from pt2onnx._report import Port
from pt2onnx._runtime import Session
from pt2onnx._verify.compare import Difference, compare, flattened, tolerance_for
from pt2onnx._verify.inputs import other_sizes, same_sizes
from pt2onnx._verify.layers import Layer, check_layers

_CHECK = "pt2onnx check: "


@dataclass
class Subject:
    reference: Callable[[list[Any]], Any]  #: Runs the model in PyTorch on the ONNX model's inputs.
    example: list[Any]
    ports: Sequence[Port]
    weights: Mapping[str, torch.Tensor]
    open_session: Callable[[], Session]
    compile_watched: Callable[[], _core.Compiled]
    conditions: Sequence[str] = ()  #: Those that the file checks or branches on.
    more_examples: Sequence[list[Any]] = ()
    tolerance: float | None = None
    narrowed: torch.dtype | None = None  #: The dtype that the conversion gave the model.


@dataclass
class Trial:
    label: str
    outputs: dict[str, Difference]
    is_stopped: bool = False

    @property
    def agrees(self) -> bool:
        return all(difference.agrees for difference in self.outputs.values())


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


@dataclass
class Verification:
    trials: list[Trial] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return all(item.severity != "error" for item in self.diagnostics)

    def table(self) -> str:
        width = max((len(printable(name)) for trial in self.trials for name in trial.outputs), default=0)
        lines = []
        for trial in self.trials:
            lines.append(f"{printable(trial.label)}:")
            for name, difference in trial.outputs.items():
                verdict = "ok     " if difference.agrees else "DIFFERS"
                lines.append(f"  {printable(name):{width}}  {verdict}  {printable(str(difference))}")
        return "\n".join(lines)

    def conclude(self, *, must_agree: bool) -> None:
        for diagnostic in self.diagnostics:
            if diagnostic.severity == "warning" or not must_agree:
                warn(dataclasses.replace(diagnostic, severity="warning"))
        if must_agree and not self.agrees:
            raise VerificationError(self.diagnostics)


def _groups(subject: Subject) -> Iterator[tuple[int, Iterable[tuple[str, list[Any]]]]]:
    yield 1, [("other values", same_sizes(subject.ports, subject.example))]
    yield from ((1, [(f"example {number}", inputs)]) for number, inputs in enumerate(subject.more_examples, 2))
    yield from other_sizes(subject.ports, subject.example, subject.conditions)


def _trials(subject: Subject, session: Session) -> Iterator[tuple[Trial, list[Any]]]:
    """On inputs that PyTorch accepts. One that a check of the file stops does not count towards its group."""
    try:
        expected = flattened(subject.reference(subject.example))
    except Exception as error:
        raise bad_argument(f"PyTorch cannot run the model on the example: {type(error).__name__}: {error}") from error
    yield Trial("the example", _trial(subject, session, subject.example, expected)), subject.example
    for wanted, candidates in _groups(subject):
        for label, inputs in candidates:
            try:
                expected = flattened(subject.reference(inputs))
            except Exception:
                continue
            outputs = _trial(subject, session, inputs, expected)
            _, is_stopped, rest = outputs.get("(all)", Difference(True)).note.partition(_CHECK)
            if is_stopped:
                outputs = {"(all)": Difference(True, note="stopped by the check: " + rest.partition("' Status")[0])}
            yield Trial(label, outputs, bool(is_stopped)), inputs
            wanted -= not is_stopped
            if not wanted:
                break


def _trial(
    subject: Subject, session: Session, inputs: list[Any], expected: list[torch.Tensor]
) -> dict[str, Difference]:
    try:
        results = session.run(inputs, subject.weights)
    except BadInputError:
        raise
    except Exception as error:
        return {"(all)": Difference(False, note=f"ONNX Runtime fails: {error}")}
    actual: dict[str, torch.Tensor] = {}
    for name, result in zip(session.output_names, results, strict=True):
        actual |= (
            {f"{name}[{i}]": item for i, item in enumerate(result)} if isinstance(result, list) else {name: result}
        )
    # With state_as_io, the new state follows the results.
    if len(actual) < len(expected) or (len(actual) > len(expected) and len(actual) != len(results)):
        return {"(all)": Difference(False, note=f"{len(actual)} tensors, where PyTorch gives {len(expected)}")}
    narrowest = [torch.empty(0, dtype=subject.narrowed)] if subject.narrowed else []
    tolerance = subject.tolerance or tolerance_for([*inputs, *expected, *subject.weights.values(), *narrowest])
    for (name, a), b in zip(list(actual.items()), expected, strict=False):
        if a.dtype == subject.narrowed and b.is_floating_point():
            actual[name] = a.to(b.dtype)
    pairs = list(zip(actual.items(), expected, strict=False))
    outputs = {name: compare(a, b, tolerance) for (name, a), b in pairs}
    if not all(difference.agrees for difference in outputs.values()):
        for ((name, a), b), again in zip(pairs, flattened(subject.reference(inputs)), strict=False):
            if not compare(again, b, 0).agrees:
                outputs[name] = compare(a, b, tolerance, is_random=True)
    return outputs


def _explain(trial: Trial, layers: Sequence[Layer], example_agrees: bool) -> Diagnostic:
    name, difference = next(item for item in trial.outputs.items() if not item[1].agrees)
    symptom = f"`{name}` differs from PyTorch's on {trial.label}: {difference}"
    culprit = next((layer for layer in layers if not layer.difference.agrees), None)
    if culprit:
        advice = "check its custom lowering" if culprit.is_custom else "please report this, with the operator's name"
        message = f"{symptom}\nthe first operator to diverge is `{culprit.operator}`: {culprit.difference}"
        return Diagnostic(
            "error", "mismatch", message, advice, 1, culprit.file, culprit.line, culprit.module, culprit.operator
        )
    if example_agrees:
        advice = (
            "rounding errors may add up, or the capture took a value or a size from the example for a constant: look "
            "for NumPy, or for what the model keeps outside itself"
        )
    else:
        advice = "the ONNX file may be from another model or other weights, or rounding errors may add up"
    return Diagnostic("error", "mismatch", symptom + "\nno single operator diverges" * bool(layers), advice)


def _layers(subject: Subject, inputs: list[Any], notes: list[Diagnostic]) -> list[Layer]:
    try:
        return check_layers(subject.compile_watched(), inputs, subject.weights)
    except Exception as error:
        notes.append(Diagnostic("warning", "not-verified", f"the operators could not be checked one by one: {error}"))
        return []


def verify_subject(subject: Subject, *, with_layers: bool) -> Verification:
    verification = Verification()
    notes = verification.diagnostics
    try:
        session = subject.open_session()
    except BadInputError:
        raise
    except Exception as error:
        notes.append(Diagnostic("error", "not-runnable", f"ONNX Runtime cannot load the model: {error}"))
        return verification
    failure: tuple[Trial, list[Any]] | None = None
    with torch.random.fork_rng(devices=[]):
        for trial, inputs in _trials(subject, session):
            verification.trials.append(trial)
            failure = failure or (None if trial.agrees else (trial, inputs))
        del session
        if failure or with_layers:
            verification.layers = _layers(subject, failure[1] if failure else subject.example, notes)
    compared = [trial.label for trial in verification.trials if not trial.is_stopped]
    is_dynamic = any(isinstance(size, str) for port in subject.ports[: len(subject.example)] for size in port.shape)
    for what, is_missing in (
        ("values", len(compared) < 2),
        ("sizes", is_dynamic and not any("=" in c for c in compared)),
    ):
        if is_missing:
            message = f"PyTorch or the file's checks rejected all inputs with other {what} that were tried"
            notes.append(Diagnostic("warning", "not-verified", message))
    if failure:
        notes.append(_explain(failure[0], verification.layers, verification.trials[0].agrees))
    return verification
