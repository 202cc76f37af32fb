"""Joining, splitting, repeating and padding."""

import torch
import torch.nn.functional as F

from harness import ALL_ROUTES, boolean, case, convert, f32, f64, i32, i64, table


def joins(x, y):
    empty = torch.empty(0, dtype=torch.float64)
    return torch.cat([x, y], -2), torch.cat([empty, x, x[:, :0]], 1), torch.stack([y, y.float()], -1)


def numpy_stacks(x):
    row = x[0]
    joined = [join([row, row]) for join in (torch.hstack, torch.vstack, torch.dstack)]
    return (
        *joined,
        torch.column_stack([x, x[:, 0]]),
        torch.block_diag(x, row, row[0]),
        torch.cartesian_prod(row, x[:, 1]),
    )


def splits(x):
    cuts = x.tensor_split([1, 5, 3, -1], 1)
    return *x.split(3, 1), *x.chunk(5, -1), *x.tensor_split(3), *cuts, *x[:2].unbind(), *x.hsplit([2])


def halves(x):
    first, second = x.chunk(2)
    return second, first


def counted_at_run_time(x):
    pieces, chunks = x.split(3), x.chunk(4)
    return pieces[-1] * len(pieces), chunks[-1] * len(chunks), torch.cat(pieces)


def rows_as_columns(x):
    rows = x.unbind(0)
    return torch.stack(rows, -1), rows[-2]


def repeats(x):
    return x.repeat(2, 1, 3), x[:1].repeat(x.size(0), 1), x.tile(2), x.repeat(0, 2), x.repeat_interleave(2, 0)


def repeats_by_tensor(x, counts):
    return x.repeat_interleave(counts, 0), torch.repeat_interleave(counts), x.repeat_interleave(counts[:1])


def combinations(x):
    return [torch.combinations(x, r, replace) for r in (0, 1, 3, 5) for replace in (False, True)]


def paddings(x):
    modes = ("constant", "reflect", "replicate", "circular")
    return [F.pad(x, amounts, mode) for mode in modes for amounts in ((1, 2, 2, 0), (-1, 2, 1, -2))]


def pad_to_length(x):
    return F.pad(x, (0, 6 - x.size(1)), value=3), F.pad(x, (0, -x.size(1) % 4)), F.pad(x[:0], (1, 1, 2, 0), value=7)


test_lists = table(
    case("joins", joins, f32("n", 2), i64("m", 2)),
    case("numpy_stacks", numpy_stacks, f32("n", 3)),
    case("splits", splits, f32("n", 8), leaves_exported_sizes=True),
    case("halves", halves, f32("n", 2), sizes={"n": (6, 9, 2)}, routes=ALL_ROUTES, leaves_exported_sizes=True),
    case("run_time_count", counted_at_run_time, f32("n", 2), sizes={"n": (8, 5, 9, 1, 0)}, routes=("scripted",)),
    case("rows", rows_as_columns, f32("n", 2), routes=("scripted",)),
    case("repeats", repeats, i32("n", 2), opsets=(8, 20)),
    case("repeats_by_tensor", repeats_by_tensor, f32("n", 2), i64("n", low=0, high=3), opsets=(11, 20)),
    case("combinations", combinations, f64(4), routes=("traced",)),
    case("paddings", paddings, f32("n", 2, 4, "w"), sizes={"n": (3, 2, 0)}, routes=("traced",), opsets=(11, 20)),
    case("pad_bool", lambda x: F.pad(x, (1, 0, 0, 2), value=True), boolean("n", 2)),
    case("pad_to_length", pad_to_length, i64(2, "n"), sizes={"n": (5, 8, 6)}, routes=("traced",)),
)


def test_unpacked_chunks_need_no_sequence():
    op_types = convert(halves, f32("n", 2), route="traced").op_types
    assert not [op_type for op_type in op_types if "Sequence" in op_type]
