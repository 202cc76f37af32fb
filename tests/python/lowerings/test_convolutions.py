import torch
import torch.nn.functional as F
from torch import nn
from torchvision import ops

from harness import ALL_ROUTES, c64, case, convert, f32, i64, table

test_convolutions = table(
    case(
        "grouped",
        nn.Conv2d(4, 6, (2, 3), (2, 1), (1, 2), (2, 1), 2),
        f32("n", 4, "h", "w"),
        opsets=(7, 20),
        routes=ALL_ROUTES,
    ),
    case("unbatched", nn.Sequential(nn.Conv1d(2, 3, 2), nn.ConvTranspose1d(3, 2, 3)), f32(2, "n")),
    case("same_is_uneven", nn.Conv2d(2, 3, (2, 4), padding="same", dilation=(1, 3)), f32(1, 2, "h", "w")),
    case(
        "transposed", nn.ConvTranspose3d(4, 2, 3, (1, 2, 3), 1, (0, 1, 2), 2, dilation=(2, 1, 1)), f32(1, 4, 3, "h", 2)
    ),
    case("output_padding_within_dilation", nn.ConvTranspose2d(2, 2, 2, 1, (1, 2), (2, 1), dilation=3), f32(1, 2, 4, 4)),
    case("integers", lambda x, w: (F.conv1d(x, w), F.conv_transpose1d(x, w)), i64(1, 2, 5), i64(2, 2, 3)),
    case("complex", F.conv1d, c64(1, 2, 5), c64(3, 2, 3), c64(3)),
    case("empty_batch", nn.Conv2d(2, 3, 3), f32(0, 2, 4, 4)),
    case("time_major", lambda x, w, b: torch.conv_tbc(x, w, b, 1), f32(6, 5, 2), f32(3, 2, 4), f32(4)),
    case(
        "deformable",
        lambda x, offset, w, mask: ops.deform_conv2d(x, offset * 2, w, None, (2, 1), (1, 0), (1, 2), mask),
        f32("n", 4, 5, 6),
        f32("n", 24, 3, 4),
        f32(6, 2, 3, 2),
        f32("n", 12, 3, 4),
        atol=1e-4,
        opsets=(9, 20),
    ),
    case(
        "unfold",
        lambda x: (F.unfold(x, (2, 3), (2, 1), (1, 2), (1, 2)), F.unfold(x[0], 2)),
        f32(2, 3, "h", "w"),
        routes=("traced",),
    ),
    case(
        "fold",
        lambda x: (F.fold(x, (4, 5), (2, 3), (2, 1), (1, 2), (1, 2)), F.fold(x[0], (5, 6), (2, 3))),
        f32("n", 12, 16),
        opsets=(11, 20),
        routes=("traced",),
    ),
)


def test_a_convolution_is_one_node():
    assert convert(nn.Conv2d(2, 3, 3, padding="same"), f32("n", 2, "h", "w"), route="traced").op_types == ["Conv"]
