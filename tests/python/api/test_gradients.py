"""Gradients that a model takes in its forward pass, at sizes that the example does not have."""

import pytest
import torch
import torch.nn.functional as F
from torch import func, nn, randn

import pt2onnx
from harness.api import agrees, exported

SEQUENCES = [{0: "batch", 1: "length"}]
WEIGHT, KERNEL = torch.arange(64.0).view(8, 8).sin(), torch.arange(48.0).view(4, 4, 3).cos()


def gradient_of(function):
    def model(x):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            y = function(x)
            return torch.autograd.grad((y * y.detach().cos()).sum(), x)[0]

    return model


def at_other_sizes(model):
    torch.manual_seed(0)
    assert not agrees(model, randn(2, 6, 8), randn(1, 1, 8), randn(3, 5, 8), axes=SEQUENCES).report.checks


def writes_in_place(x):
    total = torch.zeros_like(x)
    total.index_add_(1, torch.arange(x.shape[1]) // 2, x.sin())
    total[..., :2] += x[..., 2:4] ** 2
    total[..., 7] = x[..., 0]
    return total.mul_(x.cos()).relu_()


def branches(x):
    y = x.detach() if x.shape[1] > 5 else x.sin()
    return y + x


FUNCTIONS = {
    "in place": writes_in_place,
    "branch": branches,
    "products": lambda x: torch.einsum("btd,de->bt", x, WEIGHT) + torch.outer(x[:, 0, 0], x[0, :, 0]),
    "convolution": lambda x: F.conv1d(x.mT, KERNEL, stride=2, padding=1, groups=2),
    "moves": lambda x: F.pad(x.flip(1).roll(1, 2).chunk(2, -1)[1].repeat(1, 2, 1).tril(), (1, 2), value=3.0),
    "extrema": lambda x: x.max(-1).values + x.amin(-1) + torch.maximum(x[..., 0], x[..., 1]) + x.sort().values[..., 2],
    "reductions": lambda x: x.prod(-1) + x.cumsum(1).var(-1) + x.std(-1, unbiased=False),
    "angles": lambda x: torch.atan2(x, x.flip(2)) + (x.tanh() * 0.9).acos() + x.atan(),
    "geometry": lambda x: torch.cross(x[..., :3], x[..., 3:6], dim=-1).sum(-1) + torch.cdist(x, x * 2 + 1).mean(-1),
    "norms": lambda x: F.batch_norm(F.group_norm(F.rms_norm(x, [8]).mT, 2), WEIGHT[0], WEIGHT[1].abs() + 1),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "activations": lambda x: F.mish(x) + F.celu(x) + F.selu(x) + F.logsigmoid(x) + F.hardtanh(x),
    "losses": lambda x: F.mse_loss(x, x.flip(2)) + F.cosine_similarity(x, x.flip(2), dim=-1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_rules(name):
    at_other_sizes(gradient_of(FUNCTIONS[name]))


def mixed(v):
    return v.sin() * v.mean()


TRANSFORMS = {
    "grad": func.grad(lambda x: mixed(x).sum()),
    "vjp": lambda x: func.vjp(mixed, x)[1](x)[0],
    "jvp": lambda x: func.jvp(mixed, (x,), (x.cos(),)),
    "hessian": lambda x: func.hessian(lambda v: mixed(v).sum())(x[0, 0, :3]),
    "per sample": lambda x: torch.vmap(func.grad(lambda v: mixed(v).sum()))(x),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    at_other_sizes(TRANSFORMS[name])


def test_backward_leaves_the_weights_alone():
    class Forces(nn.Linear):
        def forward(self, positions):
            with torch.enable_grad():
                positions = positions.detach().requires_grad_()
                super().forward(positions).sin().sum().backward()
                return -positions.grad

    at_other_sizes(model := Forces(8, 1))
    assert model.weight.grad is None


def test_a_gradient_through_a_loop_is_refused():
    def recur(x):
        hidden = x[:, 0]
        for step in range(x.shape[1]):
            hidden = (hidden * x[:, step]).tanh()
        return hidden

    with pytest.raises(pt2onnx.CaptureError, match="`length` cannot be dynamic"):
        exported(gradient_of(recur), randn(2, 3, 8), axes=SEQUENCES)
