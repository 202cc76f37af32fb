"""`--dtype float16`."""

import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from harness import Written, f32, refusal, run_cli

FLOAT16, FLOAT32 = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT


@pytest.fixture
def halve(tmp_path):
    """Converts a model with `--dtype float16`, and compares the file with the float32 model."""

    def check(model, *inputs, flags=(), opset=20, tolerance=1e-2):
        saved, path = tmp_path / "model.pt2", tmp_path / "model.onnx"
        torch.export.save(torch.export.export(model.eval(), inputs), saved)
        done = run_cli("convert", saved, "-o", path, "--opset", opset, "--dtype", "float16", *flags)
        written = Written(path, done.stderr)
        dtype = torch.float32 if "--keep-io-dtypes" in flags else torch.float16
        (result,) = written.run(*(x.to(dtype) if x.is_floating_point() else x for x in inputs))
        assert result.dtype == dtype
        torch.testing.assert_close(result.float(), model(*inputs).detach(), rtol=tolerance, atol=tolerance)
        return written

    torch.manual_seed(0)
    return check


class Calling(nn.Module):
    def __init__(self, function, features=64):
        super().__init__()
        self.function = function
        self.layer = nn.Linear(features, features)

    def forward(self, x, *rest):
        return self.function(self.layer(x), *rest)


def weight_dtypes(written):
    return {tensor.data_type for tensor in written.graph.initializer if tensor.name.endswith(("weight", "bias"))}


def network():
    layers = [nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Upsample(scale_factor=2), nn.MaxPool2d(4)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(256, 10))


@pytest.mark.parametrize("opset", [13, 20])
def test_a_network_is_float16_throughout(halve, opset):
    written = halve(network(), torch.randn(2, 3, 6, 6), opset=opset)
    assert weight_dtypes(written) == {FLOAT16}
    assert "Cast" not in written.op_types


def test_inputs_and_outputs_can_stay_float32(halve):
    written = halve(network(), torch.randn(2, 3, 6, 6), flags=("--keep-io-dtypes",))
    assert weight_dtypes(written) == {FLOAT16}
    assert written.op_types.count("Cast") == 2


def casts_to_float32(written):
    return any(node.op_type == "Cast" and node.attribute[0].i == FLOAT32 for node in written.nodes)


@pytest.mark.parametrize(
    "function",
    [
        lambda y: y * torch.rsqrt((y * y).mean(-1, keepdim=True) + 1e-6),
        lambda y: y.abs().sum() / 1e6,
        lambda y: y.softmax(-1).sum(-1),
    ],
    ids=["rms_norm", "sum", "softmax"],
)
def test_steps_that_overflow_stay_float32(halve, function):
    assert casts_to_float32(halve(Calling(function), 2000 * torch.randn(8, 64)))


@pytest.mark.parametrize("opset", [20, 23])
def test_a_row_that_is_masked_entirely_gives_no_nan(halve, opset):
    def attend(y, is_padding):
        mask = is_padding.float() * torch.finfo(torch.float32).min
        by_hand = (y @ y.transpose(-1, -2) / 8 + mask).softmax(-1) @ y
        return by_hand + functional.scaled_dot_product_attention(0 * y, y, y, mask / 2)

    is_padding = torch.tensor([[False, False, True], [True, True, True]]).view(2, 1, 1, 3)
    halve(Calling(attend), torch.randn(2, 2, 3, 64), is_padding, opset=opset)


def test_positions_keep_their_digits(halve):
    frequencies = torch.tensor([[1.0, 0.3]])
    halve(
        Calling(lambda y, at: y * (at[:, None].float() @ frequencies).sin(), 2),
        torch.ones(2, 2),
        torch.tensor([4097, 70001]),
    )


def test_a_weight_that_overflows_is_named_and_kept(halve):
    model = Calling(torch.tanh)
    model.layer.weight.data[3, 5] = 1e6
    written = halve(model, torch.randn(2, 64))
    assert "float16-overflow" in written.stderr
    assert "layer.weight" in written.stderr
    assert FLOAT32 in weight_dtypes(written)


def test_a_tied_embedding_is_still_stored_once(halve):
    model = nn.Sequential(nn.Embedding(100, 32), nn.LayerNorm(32), nn.Linear(32, 100, bias=False))
    model[2].weight = model[0].weight
    written = halve(model, torch.tensor([[1, 99]]), tolerance=3e-2)
    assert [tensor.data_type for tensor in written.graph.initializer if len(tensor.dims) == 2] == [FLOAT16]


def test_branches_and_overridable_weights(halve):
    class Branching(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(8, 8)

        def forward(self, x):
            return torch.cond(x.sum() > 0, lambda y: self.layer(y), lambda y: -y, (x,))

    written = halve(Branching(), torch.ones(2, 8), flags=("--keep-initializers-as-inputs",))
    assert {value.type.tensor_type.elem_type for value in written.graph.input} == {FLOAT16}


@pytest.mark.parametrize("flags", [("--dtype", "int8"), ("--keep-io-dtypes",)])
def test_bad_flags(flags):
    assert "--dtype" in refusal(torch.relu, f32(2), flags=flags, status=2)
