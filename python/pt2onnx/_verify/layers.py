"""Checks a model operator by operator.

The model is compiled again with each operator's arguments and results as outputs. PyTorch then repeats each call on
the very arguments that ONNX Runtime had, so an error shows where it is made, and not in all that follows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._lowerings import calls
from pt2onnx._report import read_report
from pt2onnx._runtime import open_session
from pt2onnx._verify.compare import Difference, compare, flattened, tolerance_for

#: Among equal values, their indices may be any.
_FREE_TO_BREAK_TIES = {f"aten::{name}" for name in ("topk", "sort", "kthvalue", "median", "nanmedian", "mode")}


@dataclass(frozen=True)
class Layer:
    operator: str
    file: str
    line: int
    module: str
    is_custom: bool
    difference: Difference


def _has_no_fixed_result(call: _core.Call) -> bool:
    if "empty" in call.name:
        return True
    arguments = calls.arguments_of(call)
    is_switched_off = arguments.get("train") is False or arguments.get("dropout_p") == 0
    return torch.Tag.nondeterministic_seeded in calls.operator_of(call).tags and not is_switched_off


def _check(watched: _core.WatchedCall, values: Mapping[str, torch.Tensor]) -> Difference | None:
    """None if PyTorch cannot repeat the call."""
    used: list[torch.Tensor] = []

    def fetch(symbolic: calls.Symbolic) -> Any:
        used.append(value := values[symbolic.name].clone())
        if symbolic.type.dtype.startswith("complex"):
            return torch.view_as_complex(value)
        return value if symbolic.is_tensor else value.item()

    try:
        if _has_no_fixed_result(watched.call):
            return None
        expected = flattened(calls.run(watched.call, fetch))
    except Exception:
        return None
    actual = flattened(calls.replace_symbolic(calls.python_value(watched.result), fetch))
    tolerance = tolerance_for(used)
    # A lowering may leave out results, and an in-place form's is cast when it is stored.
    if len(actual) != len(expected) or not actual:
        return None
    if watched.call.name in _FREE_TO_BREAK_TIES:
        actual, expected = actual[:1], expected[:1]
    if watched.call.name.endswith("_"):
        actual = [a.to(b.dtype) for a, b in zip(actual, expected, strict=True)]
    differences = [compare(a, b, tolerance) for a, b in zip(actual, expected, strict=True) if b.numel()]
    return max(differences, key=lambda item: (not item.agrees, item.relative), default=None)


def check_layers(compiled: _core.Compiled, inputs: Sequence[Any], weights: Mapping[str, torch.Tensor]) -> list[Layer]:
    session = open_session(lambda path: read_report(compiled.save(path, False)))
    values = dict(zip(session.output_names, session.run(inputs, weights), strict=True))
    layers = []
    with torch.no_grad():
        for watched in compiled.watched:
            if difference := _check(watched, values):
                name = ".".join(filter(None, (watched.call.name, watched.call.overload)))
                layers.append(
                    Layer(name, watched.file, watched.line, watched.module_path, watched.is_custom, difference)
                )
    return layers
