"""What a model keeps from one call to the next."""

import copy

import pytest
import torch
from torch import nn, randn

import pt2onnx
from harness import Written, assert_same
from harness.api import agrees, each_capture, exported


class Queue(nn.Module):
    def __init__(self, as_buffer):
        super().__init__()
        if as_buffer:
            self.register_buffer("recent", torch.zeros(6))
        else:
            self.recent = torch.zeros(6)

    def forward(self, x):
        self.recent = torch.cat([self.recent, x])[-6:]
        return self.recent * 2


class InPlace(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x):
        return self.total.add_(x) * 2


class Lazy(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(0)

    def forward(self, x):
        if len(self.total) == 0:
            self.total = torch.zeros(x.shape[0])
        self.total = self.total + x
        return self.total * 2


class FromNone(nn.Module):
    previous = None

    def forward(self, x):
        change = x if self.previous is None else x - self.previous
        self.previous = x * 1
        return change


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


def streams(model, first_state, path, reference=None, **keywords):
    reference = reference or copy.deepcopy(model)
    pt2onnx.export(model, (randn(2),), path, **keywords)
    written, state = Written(path), first_state
    for x in randn(4, 2):
        result, state = written.run(x, state)
        assert_same([result], reference(x))


@each_capture
def test_a_buffer_is_an_input_and_an_output(way, tmp_path):
    streams(Queue(as_buffer=True), torch.zeros(6), tmp_path / "queue.onnx", **way)
    streams(InPlace(), torch.zeros(2), tmp_path / "in_place.onnx", **way)


@pytest.mark.parametrize(
    ("model", "first_state"),
    [
        (Queue(False), torch.zeros(6)),
        (Lazy(), torch.zeros(0)),
        (FromNone(), torch.zeros(0)),
        (Counter(), torch.tensor(0)),
    ],
    ids=["attribute", "placeholder", "none", "number"],
)
def test_attributes_are_too(model, first_state, tmp_path):
    before = dict(vars(model))
    streams(model, first_state, tmp_path / "model.onnx")
    assert vars(model).keys() == before.keys() and all(vars(model)[key] is before[key] for key in before)


def test_a_placeholder_in_torchscript(tmp_path):
    streams(torch.jit.script(Lazy()), torch.zeros(0), tmp_path / "model.onnx", reference=Lazy())


@pytest.mark.parametrize("first", [None, torch.zeros(2)], ids=["none", "tensor"])
def test_state_that_reaches_no_result_needs_nothing(first):
    class Logs(Counter):
        def __init__(self):
            super().__init__()
            self.last = first

        def forward(self, x):
            self.calls, self.last = self.calls + 1, x
            return x.relu()

    report = agrees(Logs(), randn(2)).report
    assert (len(report.inputs), len(report.outputs), report.diagnostics) == (1, 1, ())


def test_dropped_state():
    model = InPlace()
    with pytest.warns(pt2onnx.ConversionWarning, match="total"):
        assert len(exported(model, randn(2), state_as_io=False).report.inputs) == 1
    assert not model.total.any()


class OnlySometimes(nn.Module):
    def __init__(self):
        super().__init__()
        self.kept = torch.zeros(2)

    def forward(self, x):
        if x.sum() > 5:
            self.kept = x * 1
        return x + self.kept


class Flagged(OnlySometimes):
    def __init__(self):
        super().__init__()
        self.is_first = True

    def forward(self, x):
        if self.is_first:
            self.kept, self.is_first = x * 1, False
        return x - self.kept


class Absent(nn.Module):
    def forward(self, x):
        if not hasattr(self, "kept"):
            self.kept = x * 1
        return x - self.kept


@pytest.mark.parametrize(
    ("model", "state"),
    [
        (OnlySometimes(), [torch.zeros(2)]),
        (Flagged(), [torch.zeros(2), torch.tensor(True)]),
        (Absent(), [torch.zeros(0)]),
    ],
    ids=["sometimes", "flag", "absent"],
)
def test_state_under_a_condition(model, state, tmp_path):
    pt2onnx.export(model, (torch.zeros(2),), tmp_path / "model.onnx")
    written = Written(tmp_path / "model.onnx")
    for x in torch.tensor([[1.0, 2], [4, 5], [0, 1], [2, 1]]):
        result, *state = written.run(x, *state)
        assert_same([result], model(x))


def test_a_list_that_matters_once_it_is_longer():
    class Late(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen = []

        def forward(self, x):
            self.seen.append(1)
            return x * 2 if len(self.seen) > 3 else x

    with pytest.raises(pt2onnx.ConversionError, match="`seen`"):
        exported(Late(), randn(2))
