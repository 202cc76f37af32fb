"""What a wrapper does to an image goes into the first convolution."""

import pytest
import torch
from torch import nn

from harness.api import agrees

MEAN, STD = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
PLANES = torch.rand(2, 3, 6, 6) * 255
PIXELS = torch.randint(0, 256, (2, 6, 6, 3), dtype=torch.uint8)


class Wrapped(nn.Module):
    def __init__(self, prepare, **options):
        super().__init__()
        self.prepare, self.conv, self.norm = prepare, nn.Conv2d(3, 6, 3, **options), nn.BatchNorm2d(6)

    def forward(self, x):
        return self.norm(self.conv(self.prepare(x)))


def each_alone(x):
    return torch.cat([x[:, i : i + 1] * (0.01 * i + 0.01) - 1 for i in (2, 0, 1)], 1)


@pytest.mark.parametrize(
    ("prepare", "image", "options", "left"),
    [
        (lambda x: x / 255, PLANES, {"padding": 1}, []),
        (lambda x: (x.flip(1) / 255 - MEAN) / STD, PLANES, {"bias": False}, []),
        (lambda x: (x[:, [1, 2, 0]] / 255 - MEAN) / STD, PLANES, {"padding": 1}, ["Add"]),
        (lambda x: 1 - x / 127.5, PLANES, {}, []),
        (each_alone, PLANES, {}, []),
        (lambda x: (x.flip(3).float() / 255).permute(0, 3, 1, 2), PIXELS, {"padding": 1}, ["Cast", "Transpose"]),
        (lambda x: (x.permute(0, 3, 1, 2)[:, [2, 1, 0]] / 255 - MEAN) / STD, PIXELS, {}, ["Cast", "Transpose"]),
        (lambda x: x.flip(3) / 255, PLANES, {}, ["Div", "Slice"]),
        (lambda x: x[:, [0, 0, 1]] / 255, PLANES, {}, ["Div", "Gather"]),
        (lambda x: x.flip(1) / 255, PLANES, {"groups": 3}, ["Div", "Slice"]),
    ],
)
def test_preprocessing(prepare, image, options, left):
    program = agrees(Wrapped(prepare, **options).eval(), image, image[:1, :, :5], axes=[{0: "n", 2: "side"}])
    assert sorted(program.report.nodes) == sorted(["Conv", *left])
