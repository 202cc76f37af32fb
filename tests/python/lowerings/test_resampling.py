import itertools
from functools import partial

import pytest
import torch.nn.functional as F
from torch import nn

from harness import case, convert, f32, refusal, table, u8

TRACED = ("traced",)
# Among them are sizes at which float32 rounding moves a nearest neighbour, and factors that leave a size as it is.
SIZES = {"n": (6, 1, 2, 3, 14, 26)}
TARGETS = [{"size": size} for size in (1, 4, 22, 46)] + [{"scale_factor": factor} for factor in (1.1, 1.7, 2.0, 2.25)]


def resized(x, **options):
    return [F.interpolate(x, **target, **options) for target in TARGETS]


def resizing(name, *dims, **options):
    function = partial(resized, **options)
    # PyTorch's antialiasing kernel repeats the first row when the result is one pixel wide.
    sizes = {"n": (6, 2, 3, 14)} if options.get("antialias") else SIZES
    return [
        case(name, function, f32(2, 2, *dims, 14), routes=TRACED, atol=1e-4),
        case(f"{name}_any_size", function, f32(2, 2, *dims, "n"), sizes=sizes, routes=TRACED, atol=1e-4),
    ]


def sampled(x, grid, modes):
    return [
        F.grid_sample(x, grid, *options)
        for options in itertools.product(modes, ("zeros", "border", "reflection"), (False, True))
    ]


def shrunk(x):
    return [F.interpolate(x, None, 0.6, mode) for mode in ("nearest", "bilinear", "bicubic", "area")]


test_resampling = table(
    *resizing("nearest_1d", mode="nearest"),
    *resizing("nearest_2d", 3, mode="nearest"),
    *resizing("nearest_exact", 3, mode="nearest-exact"),
    *resizing("linear", mode="linear"),
    *resizing("bilinear_corners", 3, mode="bilinear", align_corners=True),
    *resizing("bicubic", 3, mode="bicubic"),
    *resizing("bicubic_corners", 3, mode="bicubic", align_corners=True),
    *resizing("trilinear", 2, 3, mode="trilinear"),
    *resizing("bilinear_antialiased", 5, mode="bilinear", antialias=True),
    *resizing("bicubic_antialiased_corners", 5, mode="bicubic", antialias=True, align_corners=True),
    *resizing("lanczos", 5, mode="lanczos", antialias=True),
    case("shrinking", shrunk, f32(1, 2, "h", "w"), sizes={"h": (10, 5), "w": (9, 15)}, opsets=(11, 20), routes=TRACED),
    case("empty_batch", nn.Upsample(5), f32(0, 2, 3, 4)),
    case("nearest_bytes", lambda x: F.interpolate(x, (5, 9)), u8(1, 2, 3, 4)),
    case(
        "grid_2d",
        partial(sampled, modes=("bilinear", "nearest", "bicubic")),
        f32("n", 2, 4, 5),
        f32("n", 6, 7, 2),
        routes=TRACED,
        opsets=(11, 20),
        atol=1e-4,
    ),
    case(
        "grid_3d",
        partial(sampled, modes=("bilinear", "nearest")),
        f32(2, 2, 3, 4, 5),
        f32(2, 3, 4, 5, 3),
        routes=TRACED,
        opsets=(11, 20),
        atol=1e-4,
    ),
    case("affine", lambda m: [F.affine_grid(m, [2, 1, 1, 4], corners) for corners in (False, True)], f32(2, 2, 3)),
)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_doubling_is_one_node(mode):
    assert convert(nn.Upsample(None, 2, mode), f32("n", 2, "h", "w"), route="traced").op_types == ["Resize"]


def test_refuses_fixed_point_interpolation():
    assert "convert the tensor to float" in refusal(nn.Upsample(5, mode="bilinear"), u8(1, 2, 3, 4), route="traced")
