"""Python's `if`, on sizes and on values, in a model that is left as it is written."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn, ones, randn

import pt2onnx
from harness.api import agrees, exported, stops

ROWS = [{0: "n"}]


def pad_to_four(x):
    if x.shape[0] % 4:
        x = F.pad(x, (0, 4 - x.shape[0] % 4))
    return x.mean()


def centre_if_several(x):
    return x - x.mean(0) if len(x) > 1 else x


def three_ways(x):
    if x.shape[0] > 5:
        return x[:5] * 2
    elif x.shape[0] % 2 == 0 and x.shape[0] != 4:
        return x.flip(0)
    return -x


def count_in_python(x):
    steps = 0
    if x.shape[0] > 2:
        steps += 1
    if x.shape[0] > 4:
        steps += 2
    return x * steps


def write_on_one_side(x):
    y = x.clone()
    head = y[:1]
    if x.shape[0] > 3:
        head.mul_(5)
    return y


def look_a_size_up(x):
    return x * {3: 2.0, 4: 3.0}.get(x.shape[0], 7.0)


@pytest.mark.parametrize(
    "model", [pad_to_four, centre_if_several, three_ways, count_in_python, write_on_one_side, look_a_size_up]
)
@pytest.mark.parametrize("example", [1, 4])
def test_branches_on_sizes(model, example):
    assert not agrees(model, randn(example), *map(randn, range(1, 9)), axes=ROWS).report.checks


def test_a_branch_on_values():
    def model(x):
        return x.relu() if x.sum() > 0 else x * 3

    assert agrees(model, ones(3), -ones(3)).report.nodes["If"] == 1


def test_sides_that_compute_the_same_need_nothing():
    def pad_if_needed(x):
        missing = -x.shape[0] % 4
        if missing > 0:
            x = F.pad(x, (0, missing))
        return x * 2

    def pad_either_side(x):
        height, width = x.shape
        if height % 4 or width % 4:
            x = F.pad(x, (0, 4 - width % 4, 0, 4 - height % 4))
        return x * 2

    def resize_if_needed(x, y):
        if x.shape[2:] != y.shape[2:]:
            x = F.interpolate(x, size=y.shape[2:], mode="linear")
        return x + y

    def return_early(x):
        kept = x[x > 0]
        if kept.numel() == 0:
            return kept
        return kept * 2

    programs = [
        agrees(pad_if_needed, *map(randn, (4, 5, 7, 8)), axes=ROWS),
        agrees(
            resize_if_needed,
            (randn(1, 2, 4), randn(1, 2, 4)),
            (randn(1, 2, 3), randn(1, 2, 7)),
            axes=[{2: "a"}, {2: "b"}],
        ),
        agrees(return_early, torch.tensor([1.0, -1.0]), -ones(2)),
        agrees(pad_to_four, *map(randn, (4, 5, 7, 8)), axes=ROWS),
        agrees(pad_either_side, randn(4, 4), randn(4, 5), randn(3, 8), randn(2, 7), axes=[{0: "h", 1: "w"}]),
    ]
    assert [(program.report.nodes.get("If"), program.report.checks) for program in programs] == [(None, ())] * 5


def test_a_side_that_would_fail_on_the_others_inputs_keeps_its_if():
    def model(x):
        kept = x[x > 0]
        return kept - kept.max() if len(kept) else kept

    assert agrees(model, ones(2), -ones(2)).report.nodes["If"] == 1


def test_a_side_that_only_raises_costs_nothing():
    def model(x):
        if x.shape[0] % 2:
            raise ValueError("the length has to be even")
        assert x.shape[0] < 100
        return x.relu()

    assert agrees(model, randn(4), randn(6), axes=ROWS).report.nodes == {"Relu": 1}


def test_branches_cost_their_number_and_not_their_combinations():
    calls = []

    def model(x):
        calls.append(None)
        for limit in range(12):
            if x[limit] > 0:
                x = x.roll(1) - 0.1
        return x

    program = agrees(model, *randn(6, 12))
    assert program.report.nodes["If"] == 12 and len(calls) < 20


def test_equal_conditions_are_decided_once():
    def model(x):
        if x.shape[0] > 2:
            return x.sin() if x.shape[0] > 2 else x.cos()
        return x

    nodes = agrees(model, randn(4), randn(2), axes=ROWS).report.nodes
    assert nodes["If"] == 1 and "Cos" not in nodes


def pick_far(x):
    return x[10] + x[11] if x.shape[0] > 11 else x[0]


def test_a_side_that_cannot_be_found_stays_a_check():
    program = agrees(pick_far, randn(3), randn(11), axes=ROWS)
    assert "test_branches.py" in stops(program, randn(12))
    assert not agrees(pick_far, randn(3), randn(15), axes=ROWS, examples=[(randn(12),)]).report.checks


def test_sides_of_unlike_rank_stay_a_check():
    program = agrees(lambda x: x.sum() if x.shape[0] > 2 else x, randn(3), randn(5), axes=ROWS)
    stops(program, randn(2))


def test_cond_and_while_loop():
    def model(x):
        y = torch.cond(x.sum() > 0, lambda x: x * 2, lambda x: x - 1, (x,))
        return torch.while_loop(lambda y: y.abs().sum() < 50, lambda y: (y * 2,), (y,))[0]

    program = exported(model, ones(2))
    assert [program(x)[0].tolist() for x in (ones(2), -6 * ones(2))] == [[32, 32], [-28, -28]]


def test_a_cache_that_grows_is_not_state():
    class Positions(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.arange(4.0).sin()

        def forward(self, x):
            if x.shape[0] > len(self.table):
                self.table = torch.arange(x.shape[0], dtype=torch.float32).sin()
            return x + self.table[: x.shape[0]]

    for example in (3, 6):
        model = Positions()
        assert len(agrees(model, randn(example), randn(2), randn(9), axes=ROWS).report.inputs) == 1
        assert len(model.table) == 4


def test_a_size_that_leaves_python_pins_its_axis():
    def model(x):
        return x * len("a" * x.shape[0])

    with pytest.raises(pt2onnx.CaptureError, match="`n` cannot be dynamic") as caught:
        exported(model, randn(3), axes=ROWS)
    assert caught.value.diagnostics[0].line == model.__code__.co_firstlineno + 1


def many_branches(x):
    for limit in range(20):
        if x.sum() > limit:
            x = x.sin() + limit
    return x.relu()


def test_the_checker_sees_past_many_branches():
    agrees(many_branches, torch.ones(3), -torch.ones(3))
    with pytest.raises(pt2onnx.ConversionError, match="invalid-custom-node"):
        exported(many_branches, torch.ones(3), map_op={"aten::relu": "Det"})
