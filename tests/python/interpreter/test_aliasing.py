"""Writes reach exactly the tensors that they reach in PyTorch."""

import torch

from harness import ALL_ROUTES, c64, case, convert, f32, i64, refusal, table


def copies_or_views(x):
    a = x * 1
    copied, viewed = a.t().reshape(-1), a.reshape(-1)
    kept, converted = a.to(torch.float32), a.to(torch.float64)
    copied += 1
    viewed += 10
    kept *= 2
    converted -= 5
    return a, copied, converted, a.contiguous().neg_()


def layout_is_inherited(x):
    a = x.t() + 1
    a.t().reshape(-1).mul_(2)
    a.reshape(-1).zero_()
    return a


def size_that_is_at_most_one(x):
    a = x.unsqueeze(2) * 1
    flat = a.diagonal(0, 0, 2).flatten(1)
    a.fill_(5)
    return flat


def shape_changes(x):
    a = x * 1
    b = a.view(-1)
    a.unsqueeze_(0).transpose_(1, 2)
    a[0, 0].fill_(7)
    return a, b


def storage_positions(x):
    a = x * 1
    a[1:].as_strided([2, 2], [1, 4]).mul_(3)
    return a, a.t().as_strided([3], [2], 1), a[1:, 2].storage_offset() + a.t().stride(1) + a[0]


def out_arguments(x):
    a, empty = torch.zeros(2, 3, 4), torch.empty(0)
    torch.add(x, 1, out=a[1])
    torch.mul(x, 2, out=empty)
    return a, empty


def evaluation_dropout(x):
    a = x * 1
    torch.dropout(a, 0.5, False).add_(1)
    return a


def complex_parts(z):
    a = z * 1
    a.real.mul_(2)
    a[0].imag.zero_()
    return a


def keeps_dtype(x, y):
    a = x.to(torch.int32)
    a += y
    a &= 6
    return a


def dynamic_pieces(x):
    a = x * 1
    top, bottom = a.chunk(2)
    top.sigmoid_()
    for row in a.unbind(0):
        row.mul_(row.sum())
    a.split(2)[-1].neg_()
    return a, bottom


class SharedMemory(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("whole", torch.arange(6.0))
        self.register_buffer("part", self.whole[2:5])

    def forward(self, x):
        self.part.add_(x)
        return self.whole * 1, self.part * 2


test_writes = table(
    case("copies_or_views", copies_or_views, f32(3, 4), routes=ALL_ROUTES),
    case("layout_is_inherited", layout_is_inherited, f32(3, 4), routes=ALL_ROUTES),
    case("shape_changes", shape_changes, f32("n", 4), routes=ALL_ROUTES),
    case("storage_positions", storage_positions, f32(3, 4), routes=("pt2", "scripted")),
    case("out_arguments", out_arguments, f32(3, 4), routes=ALL_ROUTES),
    case("evaluation_dropout", evaluation_dropout, f32(3)),
    case("complex_parts", complex_parts, c64(2, 3)),
    case("keeps_dtype", keeps_dtype, i64(4), i64(4), routes=ALL_ROUTES),
    case("shared_memory", SharedMemory(), f32(3), routes=("scripted",), flags=("--drop-state",)),
    case("size_that_is_at_most_one", size_that_is_at_most_one, f32("n", 3, 4), routes=("scripted",)),
    case("dynamic_pieces", dynamic_pieces, f32("n", 2), routes=("scripted",)),
)


def one_or_the_other(x):
    a, b = x + 1, x - 1
    chosen = a if x.sum() > 0 else b
    chosen.mul_(2)
    return chosen, a


def only_the_chosen(x):
    chosen = x + 1 if x.sum() > 0 else x
    return chosen.mul_(2)


def test_unknown_aliasing_is_refused_only_where_it_matters():
    assert "unknown-aliasing" in refusal(one_or_the_other, f32(3), route="scripted")
    convert(only_the_chosen, f32(3), route="scripted")


def test_stops_where_a_size_of_one_would_alias():
    written = convert(copies_or_views, f32("n", 4), route="scripted")
    assert "n != 1" in written.stop(torch.ones(1, 4))
