"""`quantize="int8"`, with calibration inputs and without."""

import collections
import re

import onnx
import onnx.reference
import onnxruntime
import pytest
import torch
from torch import nn

import pt2onnx
from harness import runtimes
from harness.written import Written


class Residual(nn.Module):
    """Its channels differ in size by 100 times, which one scale for all cannot serve."""

    def __init__(self):
        super().__init__()
        self.stem, self.first = nn.Conv2d(3, 16, 3, 2, 1), nn.Conv2d(16, 16, 3, padding=2, dilation=2, groups=16)
        self.second, self.third = nn.Conv2d(16, 16, 1, bias=False), nn.Conv2d(16, 16, (3, 1), groups=2)
        self.last, self.head = nn.Conv2d(16, 16, 1), nn.Linear(16, 10)
        sizes = torch.logspace(-1, 1, 16)
        self.first.weight.data *= sizes.view(-1, 1, 1, 1)
        self.first.bias.data *= sizes
        self.second.weight.data /= sizes.view(1, -1, 1, 1)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.stem(x).relu(), 2)
        x = (x + self.second(self.first(x).relu())).relu()
        x = self.last(nn.functional.relu6(self.third(x)))
        return self.head(x.mean((2, 3))), x


class Block(nn.Module):
    """A transformer's feed-forward part. Two channels of its norm are outliers."""

    def __init__(self, keeps_norm=False):
        super().__init__()
        self.norm, self.keeps_norm = nn.LayerNorm(64), keeps_norm
        self.gate, self.up, self.down = nn.Linear(64, 96), nn.Linear(64, 96), nn.Linear(96, 64, bias=False)
        self.norm.weight.data[:2] = 60
        self.norm.bias.data.normal_()
        self.gate.weight.data[:, :2] /= 60
        self.up.weight.data[:, :2] /= 60

    def forward(self, x):
        x = self.norm(x)
        y = self.down(nn.functional.silu(self.gate(x)) * self.up(x))
        return (y, x) if self.keeps_norm else (y,)


@pytest.fixture
def export(tmp_path):
    def run(model, samples, quantize="int8", **options):
        options.setdefault("calibration", samples)
        pt2onnx.export(model.eval(), samples[0], tmp_path / "model.onnx", quantize=quantize, **options)
        return Written(tmp_path / "model.onnx").optimized()

    return run


def draws(*shape, count=8):
    return [(torch.randn(shape),) for _ in range(count)]


def error(written, model, *args):
    with torch.no_grad():
        expected = torch.utils._pytree.tree_leaves(model(*args))
    pairs = zip(written.run(*args), expected, strict=True)
    return max(float((a.float() - b.float()).norm() / b.float().norm()) for a, b in pairs)


def kernels(written, tmp_path):
    """The operators that ONNX Runtime is left with."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(written.model.SerializeToString(), options)
    return collections.Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)


def initializers(written):
    return {item.name: onnx.numpy_helper.to_array(item) for item in written.graph.initializer}


def test_every_convolution_runs_in_integers(export, tmp_path):
    model = Residual()
    written = export(model, draws(2, 3, 32, 32))
    found = kernels(written, tmp_path)
    assert (found["QLinearConv"], found["QLinearAdd"], found["MatMulIntegerToFloat"]) == (5, 1, 1)
    assert found["QuantizeLinear"] == 2  # Before the first convolution, and before the head.
    assert error(written, model, torch.randn(2, 3, 32, 32)) < 0.02


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_no_pair_of_products_can_saturate(export, is_calibrated):
    model, x = nn.Linear(64, 32), torch.rand(50, 64) + 3
    model.weight.data = torch.rand(32, 64) + 3
    written = export(model, [(x,)], calibration=[x] if is_calibrated else None)
    assert abs(initializers(written)["weight_quantized"]).max() == 64 and error(written, model, x) < 0.005


def test_without_calibration_products_are_dynamic(export, tmp_path):
    model = nn.Sequential(nn.Conv1d(2, 3, 1), nn.Linear(32, 48), nn.GELU(), nn.Linear(48, 8))
    axes = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
    written = export(model, draws(2, 2, 32), calibration=None, **axes)
    assert kernels(written, tmp_path)["DynamicQuantizeMatMul"] == 2
    assert error(written, model, 1000 * torch.randn(5, 2, 32)) < 0.03


def test_a_residual_norm_keeps_its_faster_kernel(export, tmp_path):
    model = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True)
    written, x = export(model, draws(2, 16, 32)), torch.randn(2, 16, 32)
    assert kernels(written, tmp_path)["LayerNormalization"] == 2 and error(written, model, x) < 0.02


@pytest.mark.parametrize("keeps_norm", [False, True])
def test_outliers_move_into_weights(export, keeps_norm):
    model, samples, x = Block(keeps_norm), draws(4, 16, 64), torch.randn(4, 16, 64)
    written = export(model, samples)
    assert error(written, model, x) < 0.04 < 0.15 < error(export(model, samples, calibration=None), model, x)
    gains = initializers(written)["norm.weight"]
    assert (gains[0] == 60) == keeps_norm  # They can take the factors only if nothing else sees the norm.


def test_rows_with_outliers_get_scales_of_their_own(export):
    def draw():
        return torch.randn(64, 32).relu() * torch.logspace(0, 4, 64)[:, None] ** (torch.arange(64)[:, None] % 16 == 15)

    model, x = nn.Linear(32, 32, bias=False), draw()
    (y,) = export(model, [(draw(),) for _ in range(4)]).run(x)
    assert ((y - model(x)).norm(dim=1) / model(x).norm(dim=1)).max() < 0.03


def test_a_channel_that_is_an_outlier_on_both_sides_is_multiplied_in_floats(export):
    def draw():
        x = torch.randn(200, 64)
        x[0, 7] = 300
        return x

    model, x = nn.Linear(64, 64), draw()
    model.weight.data[:, 7] *= 100
    x[1:, 7] = 0
    written = export(model, [(draw(),) for _ in range(4)])
    assert "weight_outliers" in initializers(written)
    assert ((written.run(x)[0] - model(x)).norm(dim=1) / model(x).norm(dim=1)).max() < 0.05


def test_a_rare_outlier_does_not_set_the_range(export):
    model, samples = nn.Conv1d(1, 1, 1), draws(1, 1, 1_000_000, count=2)
    samples[0][0][0, 0, 0] = 30
    written = export(model, samples)
    quantizer = next(node for node in written.nodes if node.op_type == "QuantizeLinear")
    assert 255 * initializers(written)[quantizer.input[1]] < 30


def test_the_bias_takes_up_the_mean_error(export):
    model, x = nn.Linear(256, 16), torch.rand(512, 256) + 10
    (y,) = export(model, [(x,)]).run(x)
    errors = y - model(x)
    assert errors.mean(0).norm() < 0.1 * errors.std(0).norm()


def test_a_dead_channel_keeps_its_bias(export):
    model, samples = nn.Conv1d(4, 4, 3), draws(1, 4, 50)
    model.weight.data[1] *= 1e-12
    model.weight.data[2] = 0
    model.bias.data.fill_(1.5)
    assert error(export(model, samples), model, *samples[0]) < 0.02


def test_the_layer_that_suffers_most_stays_in_floats(export, tmp_path, capsys):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.sturdy, self.frail = nn.Linear(32, 32), nn.Linear(32, 32, bias=False)

        def forward(self, x):
            return self.sturdy(x) + (30 * self.frail(x)).sin()

    model = Model()
    written = export(model, draws(64, 32), report=True, artifacts_dir=tmp_path)
    assert "sturdy.weight_quantized" in initializers(written) and "frail.weight_quantized" not in initializers(written)
    assert error(written, model, torch.randn(64, 32)) < 0.02
    assert re.search(r"kept in floats.*frail\.weight", capsys.readouterr().out)
    ranking = (tmp_path / "model.report.html").read_text().partition("Layers by the error")[2]
    assert re.findall(r"<td>(\w+)\.weight</td><td>\w+</td><td>(floats|8 bits)", ranking) == [
        ("frail", "floats"),
        ("sturdy", "8 bits"),
    ]


@pytest.mark.parametrize("mode", ["int8", "int4-weights"])
def test_shared_weights_tables_and_branches(export, mode):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.twice, self.inner = nn.Embedding(50, 32), nn.Linear(32, 32), nn.Linear(32, 32)

        def forward(self, ids):
            x = self.twice(self.twice(self.table(ids)).tanh())
            x = self.inner(x) if ids.sum() > 100 else x
            return nn.functional.linear(x, self.table.weight)

    model = Model()
    written = export(model, [(torch.randint(count, (4, 30)),) for count in (50, 2, 50, 2)], mode)
    assert "If" in written.op_types and sum(name.endswith("_quantized") for name in initializers(written)) == 3
    for ids in (torch.randint(50, (4, 30)), torch.randint(2, (4, 30))):
        assert error(written, model, ids) < (0.05 if mode == "int8" else 0.15)


@pytest.mark.parametrize(
    "options", [{"dtype": "float16", "keep_io_dtypes": True}, {"optimize": False}, {"opset_version": 13}]
)
def test_with_other_options(export, options):
    for model, shape in ((Residual(), (2, 3, 32, 32)), (Block(), (4, 16, 64))):
        assert error(export(model, draws(*shape), **options), model, torch.randn(shape)) < 0.08


def test_other_runtimes_get_symmetric_pairs_before_layers(export):
    model = Residual()
    written = export(model, draws(2, 3, 32, 32), spec_only=True)
    constants, makers = initializers(written), {node.output[0]: node for node in written.nodes}
    zero_points = [constants[node.input[2]] for node in written.nodes if node.op_type.endswith("uantizeLinear")]
    assert all(item.dtype == "int8" and not item.any() for item in zero_points)
    for node in written.nodes:
        if node.op_type == "Conv":
            assert [makers[name].op_type for name in node.input[:2]] == ["DequantizeLinear"] * 2
    x = torch.randn(2, 3, 32, 32)
    unfused = onnx.reference.ReferenceEvaluator(written.model).run(None, {"x": x.numpy()})[1]
    assert (torch.tensor(unfused) - model(x)[1]).norm() < 0.03 * model(x)[1].norm()


@pytest.mark.parametrize("target", [None, "onnxruntime"])
def test_calibration_improves_4_bit_weights(export, target):
    mixing = torch.randn(12, 64)

    def draw():
        return torch.randn(200, 12) @ mixing + 0.2 * torch.randn(200, 64)

    model, samples, x = Block(), [(draw(),) for _ in range(4)], draw()
    plain = error(export(model, samples, "int4-weights", calibration=None, target=target), model, x)
    assert error(export(model, samples, "int4-weights", target=target), model, x) < 0.5 * plain


def test_the_same_inputs_give_the_same_file(export):
    model, samples = Residual(), draws(8, 3, 96, 96, count=2)
    assert export(model, samples).model == export(model, samples).model


def test_a_model_without_layers_gets_a_warning(export):
    with pytest.warns(pt2onnx.ConversionWarning, match="without --calibration") as caught:
        export(nn.Conv1d(2, 2, 1), draws(1, 2, 4), calibration=None)
    assert caught[0].message.diagnostic.code == "nothing-to-quantize"


@pytest.mark.parametrize(
    "target",
    [
        "qnn",
        "rknn",
        pytest.param("openvino", marks=pytest.mark.sweep),
        pytest.param("tensorrt", marks=pytest.mark.sweep),
    ],
)
def test_targets(export, tmp_path, target):
    for model, shape in ((Residual(), (2, 3, 32, 32)), (Block(), (4, 16, 64))):
        written, x = export(model, draws(*shape), target=target), torch.randn(shape)
        assert "MatMulInteger" not in written.op_types
        values = runtimes.run(target, tmp_path / "model.onnx", {"x": x.numpy()})
        if target in ("qnn", "openvino"):  # ONNX Runtime, which stands in for the others, would saturate.
            assert (torch.tensor(values[-1]) - model(x)[-1]).norm() < 0.05 * model(x)[-1].norm()
