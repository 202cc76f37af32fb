"""Each rule of the legaliser against PyTorch: on both sides of its boundary, and at every opset in a sweep."""

import dataclasses
import math

import torch
import torch.nn.functional as F
from torch import nn
from torchvision import ops as vision

from harness import boolean, case, f32, i32, i64, table, u8

NEWEST = 28  # That ONNX Runtime loads.
SPECIAL = torch.tensor([math.nan, math.inf, -math.inf, 0.0, 0.5, -0.5, 1.5, 2.5, -3.0, 1e30])
HUGE = {"low": -(2**62), "high": 2**62}
BOXES = torch.tensor(
    [[1, 0.6, 1.2, 9.4, 8.2], [0, 3.4, 0.2, 3.9, 0.5], [1, -6.0, 4.4, 30.0, 10.2], [0, 40, 40, 50, 50]]
)


def rule(name, model, *inputs, at, **options):
    return case(name, model, *inputs, opsets=at, routes=("traced",), **options)


def comparisons(a, b):
    return a < b, a <= b, a == b, a > b, a >= b, a != b, torch.maximum(a, b), torch.minimum(a, b), a.clamp(max=b)


def selections(x, index):
    return x.gather(1, index), x[index[:, 0] - 2], x[index[:, 0] - 3, index[:, 1]], torch.where(x > 0, x, x[0])


def slices(x, y):
    n = y.size(0)
    return x[1:n], x[-n:, ::2], x.flip(0, 1), x[:, 1:-1], x.split([n - 1, x.size(0) - n + 1]), x.roll(3, 0)


def paddings(x, y):
    modes = [F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")]
    return modes, F.pad(x, (-1, 2, 1, 0), value=1.5), F.pad(x, (y.size(0), -1)), F.pad(x.long(), (1, 1), value=7)


def scatters(x, index, source):
    reduced = [x.scatter_reduce(0, index, source, how) for how in ("sum", "prod", "amax", "amin")]
    return reduced, x.index_put((index[:, 0] - 2,), source, accumulate=True)


def overwrites(x, index, source):
    return x.scatter(1, index.expand(x.size(0), 2), source), x.T.index_put((index - 4,), source.T)


def pools(x):
    return (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(x, 2, 1, 1, dilation=2),
        F.max_pool2d(x, (2, 3), 2, 1, return_indices=True),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
    )


def resizes(x):
    sized = [F.interpolate(x, (7, 4), mode=mode) for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")]
    scaled = [
        F.interpolate(x, scale_factor=factor, mode=mode) for factor in (2, 1.5) for mode in ("nearest", "bilinear")
    ]
    return sized, scaled, F.interpolate(x, (9, 1), mode="bicubic", align_corners=True)


def samples(x, grid):
    modes = ("bilinear", "nearest", "bicubic") if x.dim() == 4 else ("bilinear", "nearest")
    borders = (("zeros", False), ("border", False), ("reflection", False), ("reflection", True))
    return [F.grid_sample(x, grid, mode, *border) for mode in modes for border in borders]


def regions(x, boxes):
    aligned = [vision.roi_align(x, boxes, (2, 3), 0.5, ratio, half) for ratio, half in ((2, False), (-1, True))]
    return aligned, vision.roi_pool(x, boxes, (2, 3), 0.5)


def transforms(x):
    spectrum = torch.fft.rfft(x)
    frames = torch.stft(x, 4, 2, window=torch.hann_window(4), return_complex=True)
    return spectrum, torch.fft.ifft(spectrum, 9, 0), torch.fft.irfft(spectrum, 7), frames


def attention(q, k, mask):
    attend = F.scaled_dot_product_attention
    hidden_rows = mask[:, None] & mask
    return attend(q, q, q, hidden_rows), attend(q, q, q, mask[None]), attend(q, k, k, is_causal=True, enable_gqa=True)


def norms(x, weight):
    return F.layer_norm(x, [4], weight, -weight), F.rms_norm(x, [4], weight), F.group_norm(x.mT, 2, weight, weight)


def einsums(a, b):
    return torch.einsum("bij,bjk,ck->ic", a, b, b[0]), torch.einsum("bii->ib", b), torch.einsum("bij,ckl->lb", a, b)


def branches(x):
    return x[1:] if x.sum() > 0 else torch.cat([x, x]), x.reshape(x.size(1), -1)


def resizes_in_a_loop(x):
    for i in range(x.size(0)):
        x = F.interpolate(x, [x.size(2) + i, x.size(3) + 1], mode="bilinear")
    return x


def random_moments(x):
    uniform, normal = torch.rand_like(x), torch.randn_like(x)
    return uniform.mean(), uniform.std(), normal.std(), normal.abs().mean(), (normal * torch.randn_like(x)).mean()


def quantized(x):
    return torch.quantize_per_tensor(x, 0.013, 110, torch.quint8).dequantize()


RULES = [
    rule("float_comparisons", lambda a: comparisons(a, a[:, None]), SPECIAL, at=(7, 9, 11, 12)),
    rule(
        "int64_comparisons",
        lambda a, step: (comparisons(a, a + step), comparisons(a, a[0])),
        i64(20, **HUGE),
        i64(20, low=-1, high=2),
        at=(7, 9, 12),
    ),
    rule(
        "special_values",
        lambda x: (
            x.isnan(),
            x.isinf(),
            x.isneginf(),
            x.round(),
            x.sign(),
            x.clamp(min=0),
            x.cumsum(0),
            x.flip(0).cumsum(0),
        ),
        SPECIAL,
        at=(8, 10, 11),
    ),
    rule(
        "functions",
        lambda x: (x.erf(), x.sinh(), x.cosh(), x.asinh(), x.acosh(), x.atanh()),
        torch.cat([SPECIAL, torch.logspace(-8, 1.9, 40), -torch.logspace(-8, 1.9, 40)]),
        at=(8, 9),
        rtol=1e-5,
        atol=1e-30,
    ),
    rule(
        "activations",
        lambda x: (F.gelu(x), F.gelu(x, approximate="tanh"), F.mish(x), F.hardswish(x), x.softmax(0), x.log_softmax(1)),
        f32("n", 3, 4),
        at=(12, 13, 20),
    ),
    rule("remainders", lambda a, b: (a % b, a.fmod(b), a % -b, a // b), i64(20, **HUGE), i64(20, low=1), at=(7, 10)),
    rule("float_remainders", lambda a: (a.fmod(a[:, None]), a % 0.7), SPECIAL, at=(9, 10)),
    rule("bits", lambda a, b: (a & b, a | b, a ^ b, ~a, a & 255), i64(9, **HUGE), i64(9, **HUGE), at=(7, 17, 18)),
    rule(
        "shifts",
        lambda a, b, n: (a << n, a >> n, b << (n % 8).byte(), b >> 3),
        i64(30, **HUGE),
        u8(30, high=256),
        i64(30, low=0, high=64),
        at=(10, 11, NEWEST),
    ),
    rule("selections", selections, f32("n", 4), i64("n", 2, low=0, high=4), at=(7, 10, 11)),
    rule("gather_beside_nan", lambda x, i: x.gather(0, i), SPECIAL, i64(30, low=0, high=10), at=(7, 9)),
    rule("masks", lambda x, mask: (x[mask], x[:, mask[0]]), f32("n", 4), boolean("n", 4), at=(9, 11)),
    rule("slices", slices, f32("n", 5), f32("m"), sizes={"n": (6, 9), "m": (3, 1)}, at=(7, 9, 10, 13)),
    rule("paddings", paddings, f32(2, "n", "m"), f32("k"), at=(7, 10, 11, 19)),
    rule(
        "factories",
        lambda x: (
            x[:1].expand(x.size(0), 2, -1),
            x.new_ones(x.shape),
            torch.arange(0.5, x.size(0), 0.75),
            x.triu(1),
            x.tril(-1),
        ),
        f32("n", "m"),
        at=(7, 8, 9, 11, 14),
    ),
    rule(
        "reshapes_of_nothing",
        lambda x: (x.reshape(x.size(1), 3, x.size(0)), x.reshape(3, x.size(0) * x.size(1))),
        f32("n", "m", 3),
        sizes={"n": (2, 0, 4, 0), "m": (4, 2, 0, 0)},
        at=(7, 13, 14),
    ),
    rule(
        "scatter_reductions",
        scatters,
        f32(4, 3),
        i64("n", 3, low=0, high=4),
        f32("n", 3),
        sizes={"n": (9, 0, 14)},
        at=(7, 9, 16, 18),
    ),
    rule("overwrites", overwrites, f32("n", 4), torch.tensor([3, 1]), f32("n", 2), at=(8, 9, 11)),
    rule(
        "cumsum",
        lambda x: (x.cumsum(0), x.cumsum(1), x.long().cumsum(0)),
        f32("n", 5),
        sizes={"n": (5, 0, 1, 9)},
        at=(7, 11),
    ),
    rule("top_k", lambda x: (x.topk(2, 0), x.topk(3, 0, largest=False), x.sort(1)), f32("n", 4), at=(7, 10, 11)),
    rule("sort_puts_nan_last", lambda x: (x.sort(), x.sort(descending=True)), SPECIAL, at=(7, 10, 11)),
    rule("pools", pools, f32(1, 2, "h", "w"), at=(7, 8, 10, 22)),
    rule("fold", lambda x: F.fold(x, (5, 6), (2, 3), (2, 1), (1, 0), (2, 1)), f32("n", 12, 12), at=(7, 17, 18)),
    rule("pixel_shuffle", nn.PixelShuffle(2), f32(1, 8, "h", 3), at=(10, 11)),
    rule("resizes", resizes, f32(1, 2, "h", "w"), at=(7, 10, 11, 13)),
    rule("image_samples", samples, f32("n", 2, 4, 5), f32("n", 3, 2, 2), at=(7, 15, 16)),
    rule("volume_samples", samples, f32(2, 2, 3, 4, 5), f32(2, 2, 3, 2, 3), at=(19, 20)),
    rule("regions", regions, f32(2, 2, "h", "w"), BOXES, at=(9, 15, 16, 22)),
    rule("transforms", transforms, f32(2, "n"), at=(7, 10, 16, 17, 20), atol=1e-4),
    rule("attention", attention, f32(1, 4, "n", 4), f32(1, 2, "n", 4), boolean("n"), at=(7, 22, 23, 24)),
    rule("norms", norms, f32("n", 3, 4), f32(4), at=(16, 17, 23)),
    rule("einsums", einsums, f32("n", 2, 3), f32("n", 3, 3), at=(11, 12)),
    rule("products", lambda a, b: (a @ a.T, b @ b.T, b[0] @ b.T), f32("n", 3), i32("n", 3), at=(8, 10, 11)),
    case("branches", branches, f32("n", "m"), routes=("scripted",), opsets=(7, 10, 11), sizes={"n": (2, 3, 4, 5)}),
    case("resizes_in_a_loop", resizes_in_a_loop, f32("n", 1, "h", 2), routes=("scripted",), opsets=(10, 11, 13)),
    rule("random_moments", random_moments, f32(100, 100), at=(21, 22), atol=0.06),
    rule("quantized", quantized, f32("n", 50), at=(9, 10, NEWEST)),
]

test_around_the_boundary = table(*RULES)
test_at_every_opset = table(
    *(dataclasses.replace(row, opsets=tuple(range(row.opsets[0], NEWEST + 1)), sweep=True) for row in RULES)
)
