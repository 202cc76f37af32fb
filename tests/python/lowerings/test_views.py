"""Reshapes, permutations, slices and their inverses, copies, and reinterpreted bits."""

import math

import torch
import torch.nn.functional as F

from harness import boolean, c64, case, convert, f16, f32, f64, i32, i64, refusal, table, u8

SMALL = {"n": (5, 8, 1, 0)}


def reshapes(x):
    return x.view(-1, 6), x.flatten(), x.flatten(-2), x.unflatten(2, (-1, 1)), x.ravel().view_as(x), x.unsqueeze(-2)


def rank_zero(x):
    views = x.flatten(), x.squeeze(0), x.transpose(0, -1), x.flip(0), x.movedim(0, 0), x.roll(1), x.unfold(0, 1, 1)
    return *views, *torch.atleast_3d(x, x[None], x[None, None]), torch.atleast_2d(x)


def broadcasts(x, y):
    grids = torch.meshgrid(x[:, 0], y, y[0], indexing="xy")
    return x.expand(2, -1, y.size(0)), *torch.broadcast_tensors(x, y), *grids


def permutations(x):
    return x.permute(-1, 0, 1), x.mT, x[0].t(), x.movedim((0, -1), (1, 0)), x.flip(0, -1), x.fliplr(), x.swapaxes(0, 2)


def shuffles(x):
    return F.pixel_shuffle(x, 2), F.pixel_shuffle(x[0], 2), F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2)


def windows(x):
    return x.unfold(0, 3, 2), x.unfold(1, 2, 2), x.unfold(-1, 0, 3), x.narrow(0, -3, 2), x[-2], x[1:-1:2]


def written_slices(x):
    bounds = [(None, 2), (1, -1), (-3, None), (-2, 3), (4, 2), (2, 100)]
    return [x.slice_scatter(-x[start:end], 0, start, end) for start, end in bounds]


def written_parts(x, y):
    return (
        x.slice_scatter(-x[:, 1::2], 1, 1, None, 2),
        x.select_scatter(y, 1, -1),
        x.select_scatter(y, -1, 2),
        x.select_scatter(-x[0], 0, y.size(0) - 2),
    )


def strided(x):
    y = x * 2
    return y.as_strided((2, 3), (1, 2), 1), y.as_strided((2, 3), (3, 1), 4), y.as_strided_scatter(x[:2], (2, 4), (1, 3))


def conversions(x, y):
    return x.long(), x.bool(), x.type_as(y), y.to(x), x.clone().copy_(y), x.clone().fill_(y[0]), x.clone().zero_()


def integer_bits(x):
    return [x.view(dtype) for dtype in (torch.int64, torch.int16, torch.uint8)] + [x.long().view(torch.int32)]


def float_bits(x):
    bits = x.view(torch.int32)
    return bits, (bits ^ 1).view(torch.float32), x.half().view(torch.int16), x.view(torch.uint8)


EDGES = torch.tensor([0.0, -0.0, 1.0, -2.0, 1 - 2**-24, 1e-45, 1e-38, 3e38, math.inf, -math.inf, 0.1])

test_views = table(
    case("reshapes", reshapes, f32("n", 2, 3), sizes=SMALL, opsets=(9, 20)),
    case("rank_zero", rank_zero, f32()),
    case("squeeze", lambda x: (x.squeeze(), x.squeeze(2), x.squeeze((0, -1))), i64(1, 1, 3, 1)),
    case("broadcasts", broadcasts, f32("n", 1), f32("m"), opsets=(8, 20)),
    case("permutations", permutations, f32("n", 2, 3)),
    case("adjoint", lambda x: (x.mH * 1, x.flip(0)[1:]), c64("n", 3)),
    case(
        "roll",
        lambda x: (x.roll(7, 0), x.roll((-1, 4), (0, -1)), x.roll(-2)),
        f32("n", 3),
        sizes=SMALL,
        routes=("traced",),
    ),
    case("rot90", lambda x: [x.rot90(k, (2, 0)) for k in range(-1, 3)], boolean("n", 2, 3)),
    case("shuffles", shuffles, f32("n", 8, 2, 4), opsets=(9, 20)),
    case("windows", windows, f32("n", 5), opsets=(10, 20)),
    case("written_slices", written_slices, f32("n", 2), sizes={"n": (6, 9, 1, 0)}, routes=("traced",)),
    case("written_static_slices", written_slices, f32(6, 2), opsets=(7, 20)),
    case("written_parts", written_parts, f32("n", 5), f32("n")),
    case("strided", strided, f32(3, 4)),
    case("conversions", conversions, f32("n", 3), i32(3)),
    case("integer_bits", integer_bits, i32("n", 4, low=-(2**31), high=2**31), routes=("pt2",)),
    case("float_bits", float_bits, EDGES, routes=("pt2",), rtol=0, atol=0),
    case("half_from_bytes", lambda x: x.view(torch.float16), u8(3, 8, high=120), routes=("pt2",), rtol=0, atol=0),
    case("complex_bits", lambda x: x.view(torch.complex64).view(torch.float32), f32(3, 4), routes=("pt2",)),
)


def test_squeeze_of_a_dynamic_size_stops_where_the_rank_would_differ():
    written = convert(lambda x: x.squeeze() * 2, f16("n", 1), route="traced")
    assert written.run(torch.ones(3, 1).half())[0].shape == (3,)
    assert "n != 1" in written.stop(torch.ones(1, 1).half())


def test_the_bits_of_float64_are_refused():
    assert "float64" in refusal(lambda x: x.view(torch.int64), f64(3))


def test_writing_a_slice_is_a_concat():
    assert convert(lambda x, y: x.slice_scatter(y, 1, 2), f32("n", 5), f32("n", 3)).op_types == ["Slice", "Concat"]
