"""Reductions, cumulative operators, order statistics and histograms."""

from math import inf, nan

import torch
import torch.nn.functional as F

from harness import boolean, case, convert, f16, f32, f64, i32, i64, refusal, table, u8

ROWS = torch.tensor([[1, nan, 3, nan], [inf, 2, nan, 0], [-inf, inf, 5, 5], [-inf] * 4, [2, 7, 7, 2], [nan] * 4])
MAY_BE_EMPTY = {"n": (4, 0, 1, 7)}
LENGTHS = {"n": (5, 1, 2, 8, 37)}


def sums(x):
    return x.sum(), x.sum(0), x.prod(0), x.any(0), x.all(0, True), x.count_nonzero(0), x.cumsum(0), x.cumprod(0)


def moments(x):
    return x.mean(0), x.nanmean(0), x.nansum(0), x.var(0), x.std(0, correction=0), x.logsumexp(0)


def extrema(x):
    return (
        x.max(),
        x.amin(-1),
        *x.max(-1),
        *x.min(0, True),
        x.argmax(),
        x.argmin(keepdim=True),
        *x.cummax(-1),
        *x.cummin(0),
    )


def norms(x):
    return [torch.linalg.vector_norm(x, p, -1) for p in (0, 1, 2, 3, 0.5, -1, inf, -inf)]


test_reductions = table(
    case(
        "any_count",
        lambda x: (sums(x), moments(x)),
        f32("n", 3),
        sizes=MAY_BE_EMPTY,
        routes=("traced",),
        opsets=(11, 20),
    ),
    case("scalar", lambda x: (sums(x), moments(x), extrema(x), norms(x)), f32()),
    case("non_finite", lambda x: (moments(x.T), extrema(x), norms(x), x.logcumsumexp(1)), ROWS, opsets=(9, 20)),
    case(
        "integers",
        lambda x, b, u: (sums(x), extrema(x), sums(b), b.amax(1), u.any(), u.sum()),
        i32("n", 3),
        boolean("n", 2),
        u8(4),
    ),
    case("large_integers", lambda x: (x.sum(), x.prod()), i64(6, low=2**58, high=2**59)),
    case("float16_does_not_overflow", lambda x: (x.mean(), x.norm(), x.std()), f16("n", 500, low=200, high=300)),
    case(
        "dtype_argument",
        lambda x: (x.sum(dtype=torch.int32), x.mean(dtype=torch.float64), x.sum_to_size(1, 3)),
        f32(2, 4, 3),
    ),
    case(
        "distances",
        lambda a, b: (
            torch.cdist(a, b),
            torch.cdist(a, b, 1),
            F.pdist(a),
            F.cosine_similarity(a[:, None], b, -1),
            a.renorm(2, 0, 1),
        ),
        f32("n", 3),
        f32(4, 3),
        leaves_exported_sizes=True,
        sizes={"n": (5, 30)},
        atol=1e-4,
    ),
)

test_cumulative = table(
    case("any_length", lambda x: (x.cumprod(1), x.logcumsumexp(1), *x.cummax(1)), f32(2, "n"), sizes=LENGTHS),
    case(
        "differences",
        lambda x, b: (x.diff(2, 0, x[:1]), b.diff(), torch.trapezoid(x, dx=2), torch.cumulative_trapezoid(x, x[0])),
        f32("n", 4),
        boolean(5),
    ),
    case(
        "gradient",
        lambda y, x: (*torch.gradient(y), *torch.gradient(y, spacing=(x.cumsum(0),), dim=1, edge_order=2)),
        f64(4, 5),
        f64(5, low=0.5),
    ),
)


def uniques(x):
    both = {"return_inverse": True, "return_counts": True}
    return (
        torch.unique(x, **both),
        torch.unique_consecutive(x, **both),
        x.unique(dim=0, **both),
        x.unique_consecutive(dim=0, **both),
    )


def searches(edges, x):
    edges = edges.sort().values
    return torch.searchsorted(edges, x), torch.bucketize(x, edges[0], right=True, out_int32=True), torch.isin(x, edges)


QUANTILES = torch.tensor([0, 0.3, 0.5, 1])

test_order = table(
    case(
        "nan_is_greatest",
        lambda x: (
            *x.sort(stable=True),
            x.argsort(descending=True, stable=True),
            *x.median(1),
            *x[:-1].nanmedian(1),
            x[-1].nanmedian(),
        ),
        torch.cat([ROWS.flip(1)[:2], ROWS]),
        opsets=(9, 10, 20),
    ),
    case(
        "statistics", lambda x: (*x.topk(2, 0, False), *x.kthvalue(2, 0), x.median(), *x.median(0, True)), f32("n", 3)
    ),
    case("mode", lambda x: x.mode(1).values, i64(6, "n", low=0, high=4), sizes=LENGTHS),
    case(
        "quantiles",
        lambda x, q: [
            f(x, q, 1, interpolation=how) for f in (torch.quantile, torch.nanquantile) for how in ("linear", "nearest")
        ],
        ROWS.nan_to_num(nan, 9, -9),
        QUANTILES,
    ),
    case("few_edges", searches, i64(2, 5), i64(2, "n"), opsets=(11, 20)),
    case("any_edges", searches, i64(2, "n"), i64(2, 30), sizes={"n": (5, 0, 1, 16, 45)}, routes=("traced",)),
    case("unique_integers", uniques, i64("n", 2, low=0, high=3), routes=("traced",)),
    case("unique_floats", lambda x: uniques(x.round()), f32("n", 2), routes=("traced",)),
    case("unique_keeps_each_nan", lambda x: torch.unique(x), ROWS),
)

test_histograms = table(
    case("bincount", lambda x, w: (x.bincount(), x.bincount(w, 12)), i64("n", low=0), f32("n")),
    case("histc", lambda x: (x.histc(5), x.histc(4, -1, 1)), f32("n", 9)),
    case(
        "histogram",
        lambda x: (*x.histogram(4, density=True), *torch.histogramdd(x, [2, 3], range=[-1, 1, -2, 2])),
        f32(40, 2),
    ),
)


def test_reductions_are_lean():
    assert convert(lambda x: x.mean((1, 2)), f32("n", 3, 4)).op_types == ["ReduceMean"]
    assert convert(lambda x: x.amax(1), i64("n", 3)).op_types == ["ReduceMax"]
    assert sorted(convert(lambda x: x.amax(1), f32("n", 3)).op_types) == ["Min", "ReduceL1", "ReduceMax"]


def test_refuses_runs_whose_sizes_the_export_got_wrong():
    assert "negative axis" in refusal(lambda x: x.unique_consecutive(dim=-1), i64(3, 4))
