"""For a target without sizes that depend on data, such tensors are padded. What lies in the padding must not show."""

import json
import random

import pytest
import torch
import torch.nn.functional as F

import pt2onnx
from harness import assert_same
from harness.api import exported

torch.manual_seed(0)
ROWS, WEIGHT, KERNEL = torch.randn(6, 4), torch.randn(4, 4), torch.randn(2, 1, 2, 2)
EDGES = torch.tensor([[0, 1, 2, 3, 4, 5], [1, 1, 0, 5, 5, 2]])
MASKS = [torch.tensor(bits).bool() for bits in ([0, 1, 1, 0, 1, 0], [0] * 6, [1] * 6, [0, 0, 0, 0, 0, 1])]


def written_back(x, mask, change):
    y = x.clone()
    y[mask] = change(x[mask])
    return y


def messages(x, mask):
    edges = torch.cat([EDGES[:, mask], torch.arange(6).repeat(2, 1)], 1)
    return torch.zeros_like(x).index_add(0, edges[1], x[edges[0]])


def pairs(x, mask):
    first, second = ((x @ x.T > 0) & mask).nonzero().unbind(1)
    return x.new_zeros(6).scatter_add(0, first, (x[first] - x[second]).square().sum(1))


def twice(x, mask):
    kept = x[mask]
    return kept[kept[:, 0] > 0].sum(0)


def between(x, mask):
    joined = torch.cat([x[mask], x[:1], x[~mask]])
    return joined[1] + joined[-2] + (joined * torch.arange(len(joined))[:, None]).sum(0)


PADDED = {
    "sum": lambda x, mask: x[mask].exp().sum(0),
    "mean": lambda x, mask: x[mask].mean(),
    "product": lambda x, mask: x[mask].prod(0),
    "norm": lambda x, mask: x[mask].norm(dim=0),
    "count": lambda x, mask: x * len(x[mask]),
    "nan_in_the_padding": lambda x, mask: torch.where(mask[:, None], x.abs(), -1)[mask].sqrt().sum(),
    "zero_in_the_padding": lambda x, mask: (100 // (mask * 7)[mask]).sum(),
    "index_in_the_padding": lambda x, mask: x[torch.where(mask, -2, 99)[mask]].sum(0),
    "extremum": lambda x, mask: torch.cat([x[mask], x[2:3] - 9]).amax(0),
    "position": lambda x, mask: torch.cat([x[2:3] + 9, x[mask]]).argmin(0),
    "gram_matrix": lambda x, mask: x[mask].T @ x[mask],
    "layer": lambda x, mask: written_back(x, mask, lambda rows: F.layer_norm(rows @ WEIGHT, (4,)).relu()),
    "softmax": lambda x, mask: written_back(x, mask, lambda rows: rows.softmax(0)),
    "running_sum": lambda x, mask: written_back(x, mask, lambda rows: rows.cumsum(0)),
    "convolution": lambda x, mask: F.conv2d(x[mask].view(-1, 1, 2, 2), KERNEL).sum(0),
    "masked_scatter": lambda x, mask: x.masked_scatter(mask[:, None], x * 2),
    "selection_scattered": lambda x, mask: x.masked_scatter(mask.flip(0)[:, None], x[mask]),
    "nonzero_static": lambda x, mask: torch.nonzero_static(mask[:, None] & (x > 0), size=9),
    "messages": messages,
    "pairs": pairs,
    "twice": twice,
    "between": between,
    "bags": lambda x, mask: F.embedding_bag(EDGES[1], x, (mask.cumsum(0) - mask.long()), mode="max"),
}
LEFT = {
    "output": lambda x, mask: x[mask],
    "reversed": lambda x, mask: written_back(x, mask, lambda rows: rows.flip(0)),
    "sorted": lambda x, mask: written_back(x, mask, lambda rows: rows.sort(0)[0]),
    "columns_in_a_row": lambda x, mask: x.masked_scatter(mask[:, None], x[mask].T),
}


def profile(folder, **keys):
    path = folder / "profile.json"
    path.write_text(json.dumps({"profile_version": 1, "extends": "default", "lacks": ["NonZero", "Compress"], **keys}))
    return path


def agrees_on_all_masks(program, model):
    for mask in MASKS:
        assert_same(program(ROWS, mask), model(ROWS, mask))


@pytest.mark.parametrize("name", PADDED)
def test_at_fixed_sizes(name, tmp_path):
    program = exported(PADDED[name], ROWS, MASKS[0], target=profile(tmp_path, shapes="fixed"))
    agrees_on_all_masks(program, PADDED[name])


@pytest.mark.parametrize("name", ["mean", "layer", "masked_scatter", "twice"])
def test_with_a_dynamic_axis(name, tmp_path):
    model, target = PADDED[name], profile(tmp_path, shapes="from-inputs")
    program = exported(model, ROWS, MASKS[0], target=target, dynamic_shapes=(({0: "rows"}, {0: "rows"}),))
    for count in (0, 1, 5):
        assert_same(program(ROWS[:count], MASKS[0][:count]), model(ROWS[:count], MASKS[0][:count]))


@pytest.mark.parametrize("name", LEFT)
def test_what_cannot_be_padded_is_refused_or_keeps_its_sizes(name, tmp_path):
    with pytest.raises(pt2onnx.ConversionError, match="depends on the data"):
        exported(LEFT[name], ROWS, MASKS[0], target=profile(tmp_path, shapes="fixed"))
    program = exported(LEFT[name], ROWS, MASKS[0], target=profile(tmp_path, quirks={"sizes-on-the-host": True}))
    agrees_on_all_masks(program, LEFT[name])


STEPS = [
    lambda y, other: y.T,
    lambda y, other: y.reshape(-1, 1),
    lambda y, other: y.sin() / y.abs().clamp(min=0.1),
    lambda y, other: torch.cat([y, y * 2]),
    lambda y, other: torch.cat([y.sum(1, True), y], 1),
    lambda y, other: y[1:],
    lambda y, other: y[:2],
    lambda y, other: y[:, :-1],
    lambda y, other: y.softmax(0),
    lambda y, other: y.cumsum(1),
    lambda y, other: y @ y.T,
    lambda y, other: y[y.sum(1) > 0.1],
    lambda y, other: y.sum(1, True) * other.sum(1),
    lambda y, other: y - y.mean(0),
    lambda y, other: torch.stack([y, -y], 1).sum(2),
    lambda y, other: y.repeat(2, 1),
]


@pytest.mark.parametrize("seed", [*range(20), *(pytest.param(n, marks=pytest.mark.sweep) for n in range(20, 400))])
def test_random_steps(seed, tmp_path):
    steps = random.Random(seed).choices(STEPS, k=3)

    def model(x, mask):
        y = x[mask]
        for step in steps:
            y = step(y, x[~mask])
        return (y * torch.arange(y.shape[0])[:, None] * (torch.arange(y.shape[1]) + 2)).sum()

    program = exported(model, ROWS, MASKS[0], target=profile(tmp_path, quirks={"sizes-on-the-host": True}))
    for mask in MASKS:
        assert_same(program(ROWS, mask), model(ROWS, mask), atol=1e-3)
