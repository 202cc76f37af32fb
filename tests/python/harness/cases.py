"""Cases, and the pytest tests that tables of them become."""

import copy
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import torch

from .capture import record, save
from .command import run_cli
from .inputs import dims_in, draw_arguments
from .written import Written, assert_same

ALL_ROUTES = ("pt2", "traced", "scripted")


@dataclass
class Case:
    name: str
    model: Callable
    inputs: tuple
    #: Of ALL_ROUTES and "decomposed" (a .pt2 after run_decompositions). "scripted" needs a def or a module.
    #: A table also runs each row that has no flags through the recorder, as the route "recorded".
    routes: tuple = ("pt2", "traced")
    opsets: tuple = (20,)
    #: For a dynamic axis, the size to capture with and then those to try: {"n": (4, 1, 9)}.
    sizes: dict = field(default_factory=dict)
    #: Further arguments for `pt2onnx convert`.
    flags: tuple = ()
    #: Whether some of the sizes lie outside those that torch.export says its program holds for.
    leaves_exported_sizes: bool = False
    #: What the recorder says, for a program that only TorchScript can express.
    recorder_refuses: str = ""
    rtol: float | None = None
    atol: float | None = None
    #: False compares only shapes and dtypes, for random results.
    values: bool = True
    #: Leaves the case to `make sweep`.
    sweep: bool = False

    @contextmanager
    def _saved(self, route):
        """Captures once, and gives a function that converts the capture at an opset."""
        example = draw_arguments(self.inputs, self.sizes)[0]
        with tempfile.TemporaryDirectory() as folder:
            path, dims = Path(folder, "model.onnx"), dims_in(self.inputs)
            if route == "recorded":
                yield lambda opset: (path, record(self.model, example, dims, path, opset))
                return
            arguments = save(route, self.model, example, dims, Path(folder))
            flags = self.flags + ("--no-checks",) * (self.leaves_exported_sizes and route == "pt2")

            def convert_at(opset, status=0):
                return path, run_cli("convert", *arguments, "-o", path, "--opset", opset, *flags, status=status).stderr

            yield convert_at

    def check(self, route="pt2"):
        """Converts at each opset, and compares with eager PyTorch. Returns the last file."""
        trials = draw_arguments(self.inputs, self.sizes)
        with torch.no_grad():
            expected = [copy.deepcopy(self.model)(*copy.deepcopy(args)) for args in trials]
        with self._saved(route) as convert_at:
            for opset in self.opsets:
                try:
                    written = Written(*convert_at(opset))
                    assert written.opset == opset
                    for args, results in zip(trials, expected, strict=True):
                        assert_same(written.run(*args), results, self.rtol, self.atol, self.values)
                except Exception as error:
                    raise AssertionError(f"{self.name}, {route}, opset {opset}: {error}") from error
        return written

    def refusal(self, route="pt2", status=1):
        with self._saved(route) as convert_at:
            path, errors = convert_at(self.opsets[0], status)
            assert not path.exists()
        return errors


def case(name, model, *inputs, training=False, **options):
    """One row of a table. `model` is a function or a module; `options` are the fields of Case."""
    if isinstance(model, torch.nn.Module):
        model.train(training)
    return Case(name, model, inputs, **options)


def table(*cases):
    """A pytest test that checks each case on each of its routes. Assign it to a name that starts with `test_`."""
    rows = [
        pytest.param(row, route, id=f"{row.name}-{route}", marks=[pytest.mark.sweep] * row.sweep)
        for row in cases
        for route in (*row.routes, *["recorded"] * (not row.flags and "recorded" not in row.routes))
    ]

    @pytest.mark.parametrize(("row", "route"), rows)
    def test(row, route):
        if route == "recorded" and row.recorder_refuses:
            with pytest.raises(AssertionError, match=row.recorder_refuses):
                row.check(route)
        else:
            row.check(route)

    return test


def convert(model, *inputs, route="pt2", opset=20, **options):
    """Checks one model as a table would, and returns the Written file for a look at its graph or its warnings."""
    return case("model", model, *inputs, opsets=(opset,), **options).check(route)


def refusal(model, *inputs, route="pt2", opset=20, status=1, **options):
    """The diagnostics of a conversion that must fail and write nothing."""
    return case("model", model, *inputs, opsets=(opset,), **options).refusal(route, status)
