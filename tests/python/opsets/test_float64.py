"""float64 keeps all its digits, also once ONNX Runtime has optimised the file."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torchvision import ops as vision

from harness import assert_same, convert, f64
from harness.inputs import draw_arguments

torch.manual_seed(0)
MAGNITUDES = torch.cat([torch.logspace(-300, 300, 31, dtype=torch.float64), torch.arange(0, 8, 0.0625) + 1e-9])
NUMBERS = torch.cat([MAGNITUDES, -MAGNITUDES, torch.tensor([0, 1, -1, math.nan, math.inf, -math.inf])])
BOXES = torch.tensor([[1, 0.6, 1.2, 9.4, 8.2], [0, 3.4, 0.2, 13.9, 10.5]], dtype=torch.float64)


def activations(x):
    plain = F.selu, F.silu, F.gelu, F.mish, F.hardswish, F.hardsigmoid, F.logsigmoid, F.leaky_relu, torch.sigmoid
    return [f(x) for f in plain], F.elu(x, 0.3), F.gelu(x, approximate="tanh"), x.relu().clamp(0.1, 0.7), x.softmax(0)


def norms(x, weight):
    x = x * 1e-3  # The epsilons matter.
    centred = x - x.mean(-1, keepdim=True)
    by_hand = centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt() * weight + weight
    layers = F.layer_norm(x, [4], weight, -weight), F.rms_norm(x, [4], weight, 1e-5), F.group_norm(x, 2, weight, weight)
    return by_hand, layers, F.instance_norm(x), F.batch_norm(x, weight * 1e-3, (weight * 1e-3) ** 2, weight, weight)


def products(x):
    attended = F.scaled_dot_product_attention(x, x, x, scale=0.1)
    return attended, x @ x.mT * 0.1, (x / 3) @ x, torch.addmm(x[0, 0], x[0, 1], x[0, 0], beta=0.1, alpha=0.3)


def images(x, grid):
    resized = [F.interpolate(x, scale_factor=s, mode=mode) for s in (2, 1.7) for mode in ("bilinear", "bicubic")]
    sampled = [F.grid_sample(x, grid, mode, align_corners=False) for mode in ("bilinear", "bicubic")]
    pooled = F.avg_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, 1)
    return resized, sampled, pooled, vision.roi_align(x, BOXES, 3, 0.3, 2), vision.roi_align(x, BOXES, 3, 0.5, 3)


def suppressed(x):
    """Only the last digits tell the scores apart."""
    return vision.nms(torch.cat([x[:, :2], x[:, :2] + x[:, 2:].abs() + 1], 1), 1 + x[:, 0] * 1e-12, 0.2)


CASES = {
    "conv1d": (nn.Conv1d(4, 6, 3, 2, 2, 2, groups=2), f64("n", 4, "w")),
    "conv2d": (nn.Conv2d(2, 3, (3, 2), (2, 1), (1, 0), bias=False), f64("n", 2, "h", 5)),
    "conv3d": (nn.Conv3d(2, 4, 2, padding="same", groups=2), f64(2, 2, 3, 4, 3)),
    "conv_transpose1d": (nn.ConvTranspose1d(4, 6, 3, 2, 1, 1, 2, dilation=2), f64("n", 4, "w")),
    "conv_transpose2d": (nn.ConvTranspose2d(2, 3, (3, 2), (2, 3), (1, 0), (1, 2)), f64(2, 2, 4, 3)),
    "lstm": (nn.LSTM(3, 4, 2, bidirectional=True), f64(5, 2, 3)),
    "gru": (nn.GRU(3, 4), f64(5, 2, 3)),
    "rnn_cell": (nn.RNNCell(3, 4), f64(2, 3)),
    "activations": (activations, f64(50, low=-8, high=8)),
    "norms": (norms, f64(2, 4, 4), f64(4)),
    "products": (products, f64(2, 2, 4, 4)),
    "images": (images, f64(2, 2, 5, 6), f64(2, 3, 3, 2)),
    "spectra": (lambda x: (torch.fft.rfft(x), torch.fft.irfft(x, 7), torch.fft.ifft(x * 1j, 5)), f64(2, 12)),
    "masked_logarithm": (lambda x: (x - math.inf).exp().log(), f64(9)),
    "suppression": (suppressed, f64(30, 4)),
}


@pytest.mark.parametrize("name", CASES)
def test_layers(name):
    model, *inputs = CASES[name]
    model = model.double() if isinstance(model, nn.Module) else model
    written = convert(model, *inputs, rtol=1e-12, atol=1e-13)
    example = draw_arguments(tuple(inputs), {})[0]
    assert_same(written.optimized().run(*example), model(*example), 1e-12, 1e-13)


@pytest.mark.parametrize("opset", [8, 20])
def test_functions_over_the_whole_range(opset):
    def functions(x):
        circular = x.cos(), x.asin(), x.acos(), x.atan(), x.atan2(x.flip(0))
        return circular, x.erf(), x.sinh(), x.cosh(), x.asinh(), x.acosh(), x.atanh(), x.sigmoid(), F.elu(x)

    convert(functions, NUMBERS, opset=opset, rtol=1e-13, atol=0)
