"""State in globals, classes and functions, which first shows after more calls than an export makes."""

import itertools
import types

import pytest
import torch
from torch import nn

import pt2onnx
from harness import Written, assert_same
from harness.api import exported

LATE = 40
calls, table, box = 0, {"calls": 0}, types.SimpleNamespace(calls=0)


def tick():
    global calls
    calls += 1
    return calls


def in_table():
    table["calls"] += 1
    return table["calls"]


def in_object():
    box.calls += 1
    return box.calls


def in_function():
    in_function.calls += 1
    return in_function.calls


def in_default(count=[0]):  # noqa: B006
    count[0] += 1
    return count[0]


class Clock:
    calls = 0

    @classmethod
    def advance(cls):
        cls.calls += 1
        return cls.calls


in_function.calls = 0


class WarmsUp(nn.Module):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def forward(self, x):
        return x * 2 if self.count() > LATE else x


class CountsInItsClass(nn.Module):
    calls = 0

    def forward(self, x):
        type(self).calls += 1
        return x * 2 if self.calls > LATE else x


class CountsLongInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        if len(x) > 7:
            self.calls += 1
        return x * 2 if self.calls > LATE else x


MODELS = {
    **{count.__name__: WarmsUp(count) for count in (tick, in_table, in_object, in_function, in_default)},
    "other_class": WarmsUp(lambda: Clock.advance()),
    "own_class": CountsInItsClass(),
    "under_a_condition": CountsLongInputs(),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_counter_is_an_input_and_an_output(name, tmp_path):
    model, x = MODELS[name], torch.ones(9)
    exported(model, x[:2], axes=[{0: "length"}]).save(path := tmp_path / "model.onnx")
    file, count = Written(path), torch.tensor(0)
    for _ in range(LATE + 2):
        result, count = file.run(x, count)
        assert_same([result], model(x))
    assert result[0] == 2


def test_a_counter_that_reaches_no_result_needs_nothing():
    before = calls
    program = exported(lambda x: (tick(), x.sin())[1], torch.ones(2))
    assert len(program.report.inputs) == 1
    assert calls == before


@pytest.mark.parametrize(
    "iterator",
    [itertools.count(), iter(range(99)), itertools.cycle(range(99)), (step for step in range(99))],
    ids=["count", "range", "cycle", "generator"],
)
def test_an_iterator_is_refused(iterator):
    with pytest.raises(pt2onnx.ConversionError, match="advances the iterator"):
        exported(WarmsUp(lambda: next(iterator)), torch.ones(2))
