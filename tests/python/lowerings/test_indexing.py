"""Reading and writing by tensors of positions and by masks."""

import math

import pytest
import torch
import torch.nn.functional as F

from harness import boolean, c64, case, convert, f32, i32, i64, table

MAY_BE_EMPTY = {"k": (6, 9, 1, 0)}


def positions(*dims):
    return i64(*dims, low=-3, high=3)


def natural(*dims):
    return i64(*dims, low=0, high=3)


def reads(x, i, j):
    return x[i], x[:, j], x[i, j], x[:, i, j], x[i, :, j], x[..., i, j], x[:, i, :, j], x[[0, -1], [-2, 1]]


def masked_reads(x, mask):
    first = mask.nonzero()[:, 1]
    return (
        x[mask],
        x[:, mask[0]],
        x[mask.any(1), 1:],
        x[mask, first],
        x.masked_select(mask[..., None]),
        *torch.where(mask),
    )


def writes(x, value):
    i, j = torch.tensor([[0], [-1]]), torch.tensor([-2, 0])
    results = []
    for index in [(i,), (slice(None), j), (i, j), (i, slice(None), j), (..., i, j), (slice(None), i, slice(None), j)]:
        y = x.clone()
        y[index] = value * x[index]
        results.append(y)
    return results


def coordinate_writes(x, order):
    y, rows = x.clone(), order.argsort()
    y[rows, :, rows % 3 - 2] = order[:, None]
    return y


def masked_writes(x, mask, row):
    a, b, c = x.clone(), x.clone(), x.clone()
    a[mask] = row
    b[mask] = -x[mask]
    c[:, mask[0]] = x[:, :1]
    return a, b, c, x.index_put([mask], row[0], accumulate=True), x.masked_scatter(mask[..., None], -x)


def accumulations(x, i, values):
    added = x.index_put([i], values, True), x.index_put([i, i.flip(0)], values[:, 0], True)
    return *added, x.put(i, values[:, 1], True), x.index_add(0, i.abs() % 3, values, alpha=2)


def gathers(x, i):
    along = torch.take_along_dim(x[:1], i, 1), torch.take_along_dim(x, i)
    return x.gather(1, i), x.gather(0, i[:, :2]), x.take(i - 2), x.index_select(-1, i[0]), *along, F.one_hot(i, 4)


def rank_zero(x, i):
    read = x.gather(0, i), x.gather(0, i[None]), x.index_select(0, i), x.take(i), x.nonzero(), (x * 0).nonzero()
    return *read, x.scatter(0, i, 2.0), x.index_add(0, i, x), x.index_fill(0, i, 3.0), x.scatter_add(0, i, x)


def scatters(x, source):
    order = source.argsort(1)[:3, :2]
    sliced = (
        x.index_copy(1, order[0], source[:, :2]),
        x.index_fill(0, order[0], 9),
        x.index_fill(-1, order[0] - 4, x[0, 0]),
    )
    return x.scatter(1, order, source), x.scatter(-1, order, 0.5), x.scatter(1, order, 2, reduce="multiply"), *sliced


def reductions(x, i, source):
    names = ("sum", "prod", "mean", "amax", "amin")
    spread = i[:, None].expand_as(source)
    scattered = [x.scatter_reduce(0, spread, source, name, include_self=own) for name in names for own in (True, False)]
    return *scattered, x.index_reduce(0, i, source, "mean", include_self=False)


def segments(x):
    lengths, offsets = torch.tensor([2, 0, 3]), torch.tensor([[1, 1, 2], [0, 1, 1]] * 2 + [[0, 1, 2]])
    names = ("sum", "prod", "mean", "max", "min")
    by_length = [torch.segment_reduce(x, name, lengths=lengths, initial=start) for name in names for start in (None, 2)]
    return *by_length, torch.segment_reduce(x, "mean", offsets=offsets, axis=1, initial=1)


WITH_NAN = torch.tensor([[math.nan, 1.0], [2.0, math.inf], [3.0, math.nan], [0.0, -math.inf]])

test_indexing = table(
    case("reads", reads, f32("n", 3, 4, 3), positions("k", 1), positions(2), sizes=MAY_BE_EMPTY, opsets=(11, 20)),
    case("masked_reads", masked_reads, f32("n", 3, 4), boolean("n", 3), opsets=(9, 20)),
    case("nothing_selected", lambda x: (x[x > 99], x[:, x[0] > 99], (x > 99).nonzero()), f32("n", 3)),
    case("writes", writes, f32("n", 3, 4, 3), f32(), opsets=(11, 20)),
    case("coordinate_writes", coordinate_writes, f32("n", 2, 3), f32("n")),
    case("masked_writes", masked_writes, f32("n", 3, 2), boolean("n", 3), f32(2), opsets=(11, 20)),
    case("accumulations", accumulations, f32(4, 3), positions("k"), f32("k", 3), sizes=MAY_BE_EMPTY, opsets=(11, 20)),
    case("complex", lambda x, i: (x[i, i], x.index_put([i], x[0], True)), c64(3, 3), positions("k")),
    case("gathers", gathers, f32("n", 4), natural("n", 3), opsets=(9, 20), routes=("traced",)),
    case("rank_zero", rank_zero, f32(), torch.tensor(0)),
    case("nonzero_static", lambda x: [x.nonzero_static(size=n, fill_value=-2) for n in (0, 2, 9)], boolean(2, 3)),
    case("scatters", scatters, f32("n", 4), f32("n", 4), opsets=(11, 20)),
    case("reductions", reductions, f32(4, 2), natural("k"), f32("k", 2), opsets=(11, 20)),
    case("integer_reductions", reductions, i32(4, 2), natural(5), i32(5, 2), routes=("pt2",)),
    case("segments", segments, f32(5, 2), routes=("traced",)),
    case("reductions_of_nan", reductions, WITH_NAN.flip(0), torch.tensor([1, 1, 2, 2]), WITH_NAN, routes=("pt2",)),
)


def fill_masked(x, mask):
    y = x.clone()
    y[mask] = 0.5
    return y


@pytest.mark.parametrize(
    ("model", "index", "op_type"),
    [(lambda x, i: x[:, i], positions("k", 2), "Gather"), (fill_masked, boolean("n", 3), "Where")],
)
def test_common_forms_are_one_node(model, index, op_type):
    # The program's guard that both inputs have n rows is no part of the form.
    assert convert(model, f32("n", 3), index, flags=("--no-checks",)).op_types == [op_type]
