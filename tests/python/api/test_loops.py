"""Python's loops over sizes and values."""

import pytest
import torch
from torch import nn, randn

from harness.api import agrees

ROWS = [{0: "n"}]


def recur(x):
    hidden, states = torch.zeros(2), []
    for step in range(x.shape[0]):
        hidden = (hidden + x[step]).tanh()
        states.append(hidden)
    return torch.stack(states)


def fill(x):
    result = torch.zeros_like(x)
    for index, row in enumerate(x):
        result[index] = row * index
    return result


def backwards(x):
    total = 0
    for step in reversed(range(len(x))):
        total = total * 0.5 + x[step]
    return total


def comprehension(x):
    return torch.cat([part.cumsum(0) for part in x.split(2)])


def leave_early(x):
    total = torch.zeros(2)
    for row in x:
        if total.abs().sum() > 2:
            break
        total = total + row
    return total


def return_early(x):
    for row in x:
        if row.sum() > 1:
            return row * 2
    return x.sum(0)


def nested(x):
    total = torch.zeros(2)
    for i in range(x.shape[0]):
        for j in range(i):
            total = total + x[i] * x[j]
    return total


def over_nonzero(x):
    total = torch.zeros(2)
    for index in (x[:, 0] > 0).nonzero():
        total = total + x[index[0]]
    return total


def halve(x):
    steps = 0
    while x.abs().max() > 0.1:
        x, steps = x / 2, steps + 1
    return x * steps


def keep_some(x):
    kept = [x[0]]
    for row in x:
        if row.sum() > 0:
            kept.append(row * 2)
    return torch.stack(kept)


def pairs(x):
    found = [x[0]]
    for row in x:
        for other in x:
            found.append(row - other)
    return torch.stack(found)


def leave_from_nested_branches(x):
    total = torch.zeros(2)
    for row in x:
        if row[0] > -1:
            total = total + row
            if total.sum() > 1:
                break
    return total


MODELS = [recur, fill, backwards, comprehension, leave_early, return_early, nested, over_nonzero, halve]


@pytest.mark.parametrize("model", [*MODELS, keep_some, pairs, leave_from_nested_branches])
def test_loops(model):
    torch.manual_seed(0)
    report = agrees(model, *(randn(rows, 2) for rows in (3, 1, 2, 7, 12)), axes=ROWS).report
    assert "Loop" in report.nodes


def test_a_fixed_count_is_unrolled():
    assert "Loop" not in agrees(recur, randn(3, 2)).report.nodes


def test_experts_that_were_hit():
    class Experts(nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = nn.Parameter(randn(4, 2, 2))

        def forward(self, x, choice):
            result = torch.zeros_like(x)
            for expert in choice.unique():
                rows = (choice == expert).nonzero()[:, 0]
                result.index_add_(0, rows, x[rows] @ self.weights[expert])
            return result

    sets = [(randn(len(choice), 2), torch.tensor(choice)) for choice in ([0, 2, 0], [3], [1, 3, 0, 2, 1])]
    agrees(Experts(), *sets, axes=ROWS * 2)
