"""Runs a package in ONNX Runtime, and holds it against the model as transformers loads it."""

from __future__ import annotations

import contextlib
import gc
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch

from pt2onnx._errors import Diagnostic, VerificationError
from pt2onnx._pretrained.graphs import Exportable, Runner, Tensors
from pt2onnx._pretrained.problems import summary
from pt2onnx._runtime import Session
from pt2onnx._verify.compare import Difference, compare

_TOLERANCE = 1e-3
_ADVICE = "the package has not been written"


@dataclass(frozen=True)
class Outcome:
    inputs: str  #: In words.
    differences: dict[str, Difference]
    text: str
    #: For generated tokens: how many there were, how many PyTorch also chooses, and the mean KL divergence in nats.
    tokens: int = 0
    same_tokens: int = 0
    divergence: float = 0.0

    def __str__(self) -> str:
        lines = [f"compared with PyTorch on {self.inputs}:"]
        lines += [f"  {name}: {difference}" for name, difference in self.differences.items()]
        if self.tokens:
            choices = f"PyTorch chooses {self.same_tokens} of the {self.tokens} tokens too"
            lines.append(f"  {choices}; KL divergence {self.divergence:.2g}")
        return "\n".join(lines + [f"  generated: {self.text!r}"] * bool(self.text))


def fits_in_memory(model: torch.nn.Module) -> bool:
    """Either runtime needs about twice the weights while it loads them."""
    available = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # A container's limit.
        available = min(
            available, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss
        )
    return bool(2 * sum(weight.nbytes for weight in model.parameters()) + 2**29 < available)


def _runner(path: Path, is_exact: bool) -> Runner:
    session = Session(os.fspath(path), packs_weights=not is_exact)

    def run(inputs: Tensors) -> Tensors:
        outputs = zip(session.output_names, session.run((), inputs), strict=True)
        return {name: x.float() if x.is_floating_point() else x for name, x in outputs}

    return run


def check(exportable: Exportable, files: Mapping[str, Path], load: Callable[[], Any], *, is_exact: bool) -> Outcome:
    """Only one of the two is in memory at a time. A package that is not exact only has to give numbers."""
    try:
        trial = exportable.trial({name: _runner(path, is_exact) for name, path in files.items()})
    except Exception as error:
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        message = f"ONNX Runtime cannot run the package: {summary(error)}"
        raise VerificationError([Diagnostic("error", "not-runnable", message, _ADVICE)]) from error
    gc.collect()
    expected = trial.expected(load())
    differences = {name: compare(actual, expected[name], _TOLERANCE) for name, actual in trial.actual.items()}
    for name, difference in differences.items():
        if not (difference.agrees if is_exact else math.isfinite(difference.absolute)):
            message = f"on {trial.inputs}, `{name}` differs from PyTorch's: {difference}"
            raise VerificationError([Diagnostic("error", "mismatch", message, _ADVICE)])
    if trial.text is None:
        return Outcome(trial.inputs, differences, "")
    ours, theirs = (x["logits"].flatten(0, -2).double().log_softmax(-1) for x in (trial.actual, expected))
    same = int((ours.argmax(-1) == theirs.argmax(-1)).sum())
    divergence = float((theirs.exp() * (theirs - ours)).nansum(-1).mean())
    return Outcome(trial.inputs, differences, trial.text, len(ours), same, max(divergence, 0.0))
