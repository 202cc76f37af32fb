"""NaN and -inf in pools, sorts and roots, which ONNX Runtime's kernels mishandle."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import boolean, case, convert, f32, table

NAN, INF, LEAST = math.nan, math.inf, torch.finfo(torch.float32).min


def mixed(*shape, dtype=torch.float32):
    """Each plane has another mixture, so that some windows hold nothing else, and some several NaNs."""
    generator = torch.Generator().manual_seed(0)
    kinds = torch.tensor([[-INF] * 4, [-INF, -INF, -INF, LEAST], [NAN, 1, -2, -INF], [INF, -INF, 3, 0.5]])
    return kinds[:, torch.randint(4, shape, generator=generator)][None].to(dtype)


def pools(x):
    rank = x.dim() - 2
    sliding, adaptive = getattr(F, f"max_pool{rank}d"), getattr(F, f"adaptive_max_pool{rank}d")
    forms = (2,), (3, 2, 1, 1, True), (2, 1, 1, 2)
    return *(sliding(x, *form, return_indices=True) for form in forms), *(adaptive(x, n, True) for n in (1, 2, 4))


def maxima(x):
    return F.max_pool2d(x, 2), F.max_pool2d(x, 3, 1, 1), F.adaptive_max_pool2d(x, 1), F.adaptive_max_pool2d(x, 4)


def sorts(x):
    return *x.sort(stable=True), *x.sort(descending=True, stable=True), x.topk(3)[0], x.topk(5, largest=False)[0]


def extrema_of_constants(x):
    row = torch.tensor([1, NAN, 3])
    scattered = torch.zeros(2).scatter_reduce(0, torch.tensor([0, 0, 1]), row, "amax")
    return x + scattered, x + row.amax(), x + row.argmin()


class AfterLayer(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.conv = nn.Conv2d(1, 2, 1)
        self.register_buffer("bias", torch.tensor([0, 0, -INF, -INF]))
        self.step = step

    def forward(self, x, mask):
        y = self.step(self, self.conv(x), mask)
        return F.max_pool2d(y, 2), F.adaptive_max_pool2d(y, 1), y.topk(2)[0]


STEPS = {
    "mask": lambda self, y, mask: y.masked_fill(mask[:, None], -INF),
    "nan_mask": lambda self, y, mask: y.masked_fill(mask, NAN),
    "buffer": lambda self, y, mask: y + self.bias,
    "logarithm": lambda self, y, mask: (y.relu() * mask[:, None]).log(),
}

test_from_an_input = table(
    case("pools_1d", pools, mixed(6), opsets=(7, 20)),
    case("pools_2d", pools, mixed(6, 6), opsets=(10, 20)),
    case("pools_3d", pools, mixed(6, 6, 6), routes=("pt2",)),
    case("pools_float64", pools, mixed(6, 6, dtype=torch.float64), routes=("pt2",)),
    case("pools_float16", pools, mixed(6, 6, dtype=torch.float16), routes=("pt2",)),
    case("maxima", maxima, mixed(6, 6), opsets=(7, 20)),
    case("lowest_integers", lambda x: F.max_pool2d(x, 2, return_indices=True), (mixed(6, 6) > 2).byte()),
    case("constants", extrema_of_constants, f32(2)),
    case("roots", lambda x: (x.sqrt(), x.rsqrt()), mixed(16)),
    case("sorts", sorts, mixed(9), opsets=(10, 20)),
)
test_after_a_layer = table(
    *(case(name, AfterLayer(step), f32(2, 1, 4, 4), boolean(4), routes=("pt2",)) for name, step in STEPS.items())
)


@pytest.mark.parametrize("norm", [nn.BatchNorm2d(2), nn.GroupNorm(1, 2), nn.LocalResponseNorm(2)], ids=str)
def test_an_ordinary_network_keeps_one_plain_node(norm):
    written = convert(nn.Sequential(nn.Conv2d(1, 2, 1), norm, nn.ReLU(), nn.MaxPool2d(2)), f32("n", 1, 4, 4))
    assert written.op_types[-2:] == ["Relu", "MaxPool"]
