import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import case, convert, f32, i64, table

# Kernel, stride and padding. With ceil_mode, some have a last window that would start in the padding.
WINDOWS = [(1, 3, 0), (2, 2, 1), (2, 3, 1), (3, 2, 0), (3, 2, 1), (3, 3, 1), (4, 3, 2)]
LENGTHS = {"n": (12, 5, 6, 7, 8, 9)}


def every_max_pool(x):
    settings = itertools.product(WINDOWS, (1, 2), (False, True))
    return tuple(F.max_pool2d(x, *window, dilation, ceil, return_indices=True) for window, dilation, ceil in settings)


def every_avg_pool(x):
    settings = itertools.product(WINDOWS, (False, True), (False, True), (None, 5))
    return [F.avg_pool2d(x, *window, *flags) for window, *flags in settings]


def adaptive(x):
    sizes = [1, (1, 4), (3, None), (2, 3), (7, 11)]
    return tuple((F.adaptive_avg_pool2d(x, size), F.adaptive_max_pool2d(x, size, True)) for size in sizes)


def unpool(x):
    return F.max_unpool3d(*F.max_pool3d(x, 2, return_indices=True), 2), F.max_unpool1d(
        *F.max_pool1d(x[0], 2, return_indices=True), 2
    )


def fractional(x, u):
    return (
        F.fractional_max_pool3d(x, (2, 3, 2), (1, 2, 4), return_indices=True, _random_samples=u),
        F.fractional_max_pool2d(x[:, :, 0], (3, 2), (3, 4), return_indices=True, _random_samples=u[..., :2]),
    )


TRACED = ("traced",)
test_pooling = table(
    case("max_any_size", every_max_pool, f32(2, 2, "n", 7), sizes=LENGTHS, routes=TRACED, opsets=(10, 20)),
    case("max_integer_ties", every_max_pool, i64(2, 6, 7, low=-2, high=1), routes=TRACED),
    case("avg_any_size", every_avg_pool, f32(2, 2, "n", 7), sizes=LENGTHS, routes=TRACED, opsets=(7, 20)),
    case("avg_integers_truncate", every_avg_pool, i64(2, 6, 7), routes=TRACED),
    case(
        "ceil_mode",
        lambda x: (F.max_pool1d(x, 3, 2, 1, ceil_mode=True), F.avg_pool1d(x, 3, 2, 1, True)),
        f32(2, "n"),
        opsets=(7, 22),
        routes=TRACED,
    ),
    case("adaptive", adaptive, f32(2, 2, 7, 6)),
    case("adaptive_any_size", adaptive, f32(2, 2, "n", 6), sizes={"n": (12, 1, 5, 7)}, routes=TRACED, opsets=(9, 20)),
    case(
        "adaptive_keeps_infinity_local", lambda x: F.adaptive_avg_pool1d(x, 3), torch.tensor([[torch.inf, 1, 2, 3, 4]])
    ),
    case("unpool", unpool, f32(2, 4, 4, 6), routes=("pt2",)),  # PyTorch cannot trace its default output size.
    case("fractional", fractional, f32(2, 2, 4, 7, 9), f32(2, 2, 3, low=0, high=1), routes=("pt2",)),
    case("power", lambda x: F.lp_pool2d(x, 2, 2), f32("n", 2, 4, 6)),
)


@pytest.mark.parametrize(
    ("layer", "op_type"),
    [
        (nn.MaxPool2d(3, 2, ceil_mode=True), "MaxPool"),
        (nn.AvgPool2d(2, ceil_mode=True), "AveragePool"),
        (nn.AdaptiveAvgPool2d(1), "GlobalAveragePool"),
        (nn.AdaptiveAvgPool2d((7, 2)), "AveragePool"),
    ],
)
def test_common_pooling_is_one_node(layer, op_type):
    model = nn.Sequential(nn.Conv2d(2, 2, 1), layer)
    assert convert(model, f32("n", 2, 14, 5), route="traced").op_types == ["Conv", op_type]
