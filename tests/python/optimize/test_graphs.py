"""What folding and the optimiser leave of real modules, checked against eager PyTorch in ONNX Runtime."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional

from harness import convert, f32, i64


class WithWeights(nn.Module):
    def __init__(self, function, **shapes):
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        self.function = function
        self.weights = nn.ParameterDict(
            {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}
        )

    def forward(self, *inputs):
        return self.function(*inputs, **self.weights)


def with_statistics(norm):
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        tensor.data.uniform_(0.5, 2)
    return norm


@pytest.mark.parametrize("opset", [9, 20])
def test_functions_of_weights_fold_at_any_opset(opset):
    def model(x, w):
        parts = [
            w[:, -30:-2:3].t().exp(),
            w.flip(0).cumsum(1).tril(3),
            w / w.norm(dim=1, keepdim=True) + w.norm(p=1, dim=0),
            torch.where(w > 0, w.sqrt(), w % 0.3).softmax(0),
            functional.pad(w, (2, 1), mode="reflect")[[3, -1]],
            w[:8] @ w[8:12].t(),
            w.double().clamp(-1, 1).erf().float(),
        ]
        return x + torch.cat([part.flatten() for part in parts])

    assert convert(WithWeights(model, w=(40, 36)), f32(1), opset=opset).op_types == ["Add"]


def test_weight_norm_padding_and_batch_norm_go_into_the_convolution():
    torch.manual_seed(0)
    convolution = nn.utils.parametrizations.weight_norm(nn.Conv2d(16, 12, 3, groups=2))
    model = nn.Sequential(
        nn.ZeroPad2d((0, 1, 2, 0)),
        convolution,
        with_statistics(nn.BatchNorm2d(12)),
        nn.ConvTranspose2d(12, 4, 2, bias=False),
        with_statistics(nn.BatchNorm2d(4)),
    )
    assert convert(model, f32("n", 16, 5, 5)).op_types == ["Conv", "ConvTranspose"]


def test_the_steps_can_be_turned_off():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 3), with_statistics(nn.BatchNorm1d(3)))
    assert convert(model, f32("n", 4)).op_types == ["Gemm"]
    for flag in ("--no-fold", "--no-optimize"):
        assert "BatchNormalization" in convert(model, f32("n", 4), flags=(flag,)).op_types


@pytest.mark.parametrize("route", ["pt2", "traced"])
def test_a_tied_embedding_is_stored_once(route):
    model = nn.Sequential(nn.Embedding(100, 32), nn.Linear(32, 100, bias=False))
    model[1].weight = model[0].weight
    written = convert(model, i64("n", "s", low=0, high=100), route=route)
    assert [list(tensor.dims) for tensor in written.graph.initializer] == [[100, 32]]


def test_a_padding_mask_is_sliced_rather_than_indexed():
    def model(x, mask):
        batch, length = torch.arange(x.shape[0]), torch.arange(x.shape[1])
        return x[:, None] * (mask[batch[:, None, None], length[None, None]] * (length >= 0))

    types = convert(model, f32("n", "s"), f32("n", "s")).op_types
    assert not {"GatherND", "GreaterOrEqual"} & set(types)


def test_a_transformer_block_written_by_hand_is_recognised():
    def block(x, scale, shift, angles):
        centred = x - x.mean(-1, keepdim=True)
        x = centred / torch.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5) * scale + shift
        turns = torch.cat([angles, angles], -1)
        q = x * turns.cos() + torch.cat([-x[..., 4:], x[..., :4]], -1) * turns.sin()
        hidden = torch.full((5, 5), -math.inf).triu(1)
        x = (q @ x.transpose(-1, -2) / math.sqrt(8) + hidden).softmax(-1) @ x
        x = scale * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
        return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))

    written = convert(WithWeights(block, scale=8, shift=8, angles=(5, 4)), f32(2, 3, 5, 8), opset=23)
    assert written.op_types == ["LayerNormalization", "RotaryEmbedding", "Attention", "RMSNormalization", "Gelu"]
