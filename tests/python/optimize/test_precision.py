"""`--dtype float16` and `bfloat16`."""

import onnx
import onnx.reference
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional

import pt2onnx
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


class Loud(nn.Module):
    """As in T5, a layer's result and the sums after it pass float16's range, until a norm brings them back."""

    def __init__(self, is_branched=False):
        super().__init__()
        self.first, self.loud, self.last = (nn.Linear(64, 64) for _ in range(3))
        self.loud.weight.data *= 100_000
        self.is_branched = is_branched

    def forward(self, x):
        if self.is_branched and x[0, 0] < 0:
            return self.last(x)
        x = self.first(10 * x)
        return self.last(functional.layer_norm(x + self.loud(x), [64]))


def float16_values(written, x):
    """As outputs they are really rounded. Otherwise ONNX Runtime computes most of them in float32."""
    model = onnx.shape_inference.infer_shapes(written.model)
    model.graph.output.extend(item for item in model.graph.value_info if item.type.tensor_type.elem_type == FLOAT16)
    values = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x.half().numpy()})
    return [torch.tensor(value) for value in values]


def test_calibration_keeps_what_would_overflow_in_float32(tmp_path):
    model, x, path = Loud(), torch.randn(8, 64), tmp_path / "model.onnx"
    pt2onnx.export(model, (x,), path, dtype="float16")
    assert not all(value.isfinite().all() for value in float16_values(Written(path), x))
    pt2onnx.export(model, (x,), path, dtype="float16", calibration=[torch.randn(8, 64)])
    written = Written(path)
    values = float16_values(written, x)
    assert all(value.isfinite().all() for value in values)
    torch.testing.assert_close(values[0].float(), model(x).detach(), rtol=1e-2, atol=1e-2)
    assert {item.data_type for item in written.graph.initializer if item.name.endswith("weight")} == {FLOAT16}


@pytest.mark.parametrize("sign", [1, -1], ids=["taken", "never taken"])
def test_calibration_sees_into_branches(tmp_path, sign):
    model, x, path = Loud(is_branched=True), torch.rand(8, 64), tmp_path / "model.onnx"
    pt2onnx.export(model, (x,), path, dtype="float16", calibration=[sign * x])
    written = Written(path)
    assert "If" in written.op_types
    (y,) = onnx.reference.ReferenceEvaluator(written.model).run(None, {"x": x.half().numpy()})
    torch.testing.assert_close(torch.tensor(y).float(), model(x).detach(), rtol=2e-2, atol=2e-2)


def test_calibration_sees_into_loops(tmp_path):
    class Model(Loud):
        def forward(self, x):
            for _ in range(x.shape[0]):
                x = super().forward(x)
            return x

    model, x, path = Model(), torch.randn(3, 64), tmp_path / "model.onnx"
    axes = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
    pt2onnx.export(model, (x,), path, dtype="float16", calibration=[x, x[:0]], **axes)
    written = Written(path)
    assert "Loop" in written.op_types
    (y,) = onnx.reference.ReferenceEvaluator(written.model).run(None, {"x": x.half().numpy()})
    torch.testing.assert_close(torch.tensor(y).float(), model(x).detach(), rtol=2e-2, atol=2e-2)


def test_a_result_that_would_overflow_stays_float32():
    model, x = Loud().loud, 10 * torch.randn(8, 64)
    with pytest.warns(pt2onnx.ConversionWarning, match="the output `y` has numbers beyond float16"):
        program = pt2onnx.export(model, (x,), dtype="float16", calibration=[x], output_names=["y"])
    assert [port.dtype for port in (*program.report.inputs, *program.report.outputs)] == ["float16", "float32"]


def test_bfloat16_has_the_range(tmp_path):
    model, x, path = Loud(), torch.randn(8, 64), tmp_path / "model.onnx"
    pt2onnx.export(model, (x,), path, dtype=torch.bfloat16, verify=True)
    written = Written(path)
    weights = [item for item in written.graph.initializer if item.name.endswith("weight")]
    assert [item.data_type for item in weights] == [onnx.TensorProto.BFLOAT16] * 3
    (y,) = written.run(x.bfloat16())
    assert y.dtype == torch.bfloat16
    torch.testing.assert_close(y.float(), model(x).detach(), rtol=5e-2, atol=5e-2)
