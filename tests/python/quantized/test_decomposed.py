import onnx
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # It defines the operators.
from torch import nn
from torch.ao import quantization

from harness import assert_same, case, convert, f32, i8, refusal, table
from harness.quantized import fused_op_types

pytestmark = pytest.mark.filterwarnings("ignore")
torch.manual_seed(0)

D = torch.ops.quantized_decomposed
PT2 = ("pt2",)
INT8 = (-128, 127, torch.int8)
SCALES, ZERO_POINTS = torch.tensor([0.01, 0.03, 0.02]), torch.tensor([0, 5, -7], dtype=torch.int32)


def per_tensor(x):
    results = []
    for grid in (0.01, 3, *INT8), (0.02, 60, 0, 127, torch.uint8), (1e-3, 0, -2000, 2000, torch.int16):
        integers = D.quantize_per_tensor(x, *grid)
        results += [integers, D.dequantize_per_tensor(integers, *grid)]
    return results


def per_channel(x):
    grid = SCALES, ZERO_POINTS, 1, -100, 100, torch.int8
    return D.dequantize_per_channel(D.quantize_per_channel(x, *grid), *grid)


def chosen(x):
    results = []
    for choose in D.choose_qparams.tensor, D.choose_qparams_symmetric.tensor:
        grid = *choose(x, -127, 127, 1e-5, torch.int8), *INT8
        results.append(D.dequantize_per_tensor.tensor(D.quantize_per_tensor.tensor(x, *grid), *grid))
    grid = *D.choose_qparams_per_token_asymmetric(x, torch.int8), *INT8
    return results, D.dequantize_per_token(D.quantize_per_token(x, *grid), *grid, torch.float32)


def faked(x):
    return (
        [torch.fake_quantize_per_tensor_affine(x, 0.02, 3, *bounds) for bounds in ((0, 255), (-8, 7), (0, 1000))],
        torch.fake_quantize_per_channel_affine(x, SCALES, ZERO_POINTS, 1, -127, 127),
    )


def trained(version, observing=False):
    model = nn.Sequential(quantization.QuantStub(), nn.Conv2d(2, 3, 2, bias=False))
    model.qconfig = quantization.get_default_qat_qconfig("x86", version)
    model = quantization.prepare_qat(model)
    model(torch.randn(8, 2, 3, 4))
    return model if observing else model.apply(quantization.disable_observer)


test_decomposed = table(
    case("per_tensor", per_tensor, f32("n", 3), routes=PT2, opsets=(10, 20)),
    case("per_channel", per_channel, f32("n", 3, 2), routes=PT2, opsets=(13, 20)),
    case("chosen", chosen, f32(2, 3, 4), routes=PT2),
    case(
        "groups",
        lambda w, s: D.dequantize_per_channel_group(w, s, None, *INT8, 4, torch.float32),
        i8(3, 8),
        f32(3, 2),
        routes=PT2,
    ),
    case("faked", faked, f32(4, 3, 2), opsets=(13, 20)),
    case("trained", trained(0), f32("n", 2, 3, 4), routes=("traced",)),
    case("trained_fused", trained(1), f32("n", 2, 3, 4)),
)


def test_weights_stay_integers():
    weight = torch.randint(-99, 99, (3, 4), dtype=torch.int8)
    written = convert(lambda x: x @ D.dequantize_per_channel(weight, SCALES, None, 0, *INT8), f32(2, 3))
    assert written.op_types == ["DequantizeLinear", "MatMul"]


@pytest.mark.parametrize("grid", [(0.05, -9, *INT8), (0.05, 60, 0, 127, torch.uint8)], ids=["signed", "seven_bits"])
def test_a_residual_block_gets_an_integer_convolution(grid, tmp_path):
    weight = torch.randint(-50, 50, (3, 3, 1, 1), dtype=torch.int8)

    def rounded(x):
        return D.dequantize_per_tensor(D.quantize_per_tensor(x, *grid), *grid)

    def block(x):
        x = rounded(x)
        return rounded(x + rounded(torch.conv2d(x, D.dequantize_per_channel(weight, SCALES, None, 0, *INT8))))

    assert "QLinearConv" in fused_op_types(convert(block, f32(1, 3, 4, 4), atol=0.051), tmp_path)


def integer_weight_dtypes(written):
    return {
        weight.data_type for weight in written.graph.initializer if len(weight.dims) > 1 and weight.data_type in (2, 3)
    }


@pytest.mark.parametrize("zero_point", [-128, 0])
@pytest.mark.parametrize(("greatest", "dtype"), [(127, onnx.TensorProto.UINT8), (64, onnx.TensorProto.INT8)])
@pytest.mark.parametrize("layer", ["conv", "linear", "batched_linear"])
def test_weights_that_could_saturate_are_unsigned(layer, greatest, dtype, zero_point):
    """Without VNNI, ONNX Runtime adds pairs of products with int8 weights in 16 bits."""
    weight = torch.randint(-greatest, greatest + 1, (3, 64), dtype=torch.int8)

    def rounded(x, *grid):
        return D.dequantize_per_tensor(D.quantize_per_tensor(x, *grid, *INT8), *grid, *INT8)

    def model(x):
        x = rounded(x, 1 / (127 - zero_point), zero_point)
        w = D.dequantize_per_channel(weight[..., None] if layer == "conv" else weight, SCALES, None, 0, *INT8)
        return rounded(torch.conv1d(x, w) if layer == "conv" else nn.functional.linear(x, w), 0.25, 1)

    x = torch.rand((8, 64) if layer == "linear" else (2, 64, 64))
    written = convert(model, x, atol=0.251)
    assert integer_weight_dtypes(written) == {dtype}
    assert_same(written.optimized().run(x), model(x), atol=0.251)


@pytest.mark.parametrize("shape", [(2, 64), (2, 5, 64)])
def test_quantized_weights_leave_a_float_input_unrounded(shape):
    weight = torch.randint(-127, 128, (3, 64), dtype=torch.int8)
    columns = weight.T.contiguous()

    def model(x):
        per_channel = nn.functional.linear(x, D.dequantize_per_channel(weight, SCALES, None, 0, *INT8))
        return per_channel, x @ D.dequantize_per_tensor(columns, 0.01, 0, *INT8)

    x = torch.randn(shape)
    assert_same(convert(model, x).optimized().run(x), model(x))


@pytest.mark.parametrize("layer", [nn.Conv1d(4, 3, 1), nn.Linear(64, 3)], ids=["conv", "linear"])
def test_a_float_layer_between_quantized_tensors_keeps_its_weights(layer):
    class Model(nn.Sequential):
        def forward(self, x):
            y = super().forward(torch.fake_quantize_per_tensor_affine(x, 1 / 255, 0, 0, 255))
            return torch.fake_quantize_per_tensor_affine(y, 0.002, 0, 0, 255)

    with torch.no_grad():
        layer.weight[0, 0] = 100  # The others would round to 0.
    model, x = Model(layer, nn.ReLU()), torch.rand((1, 4, 64) if isinstance(layer, nn.Conv1d) else (8, 64))
    assert_same(convert(model, x, atol=0.0021).optimized().run(x), model(x), atol=0.0021)


def test_refuses_an_enabled_observer():
    assert "disable_observer" in refusal(trained(1, observing=True), f32(2, 2, 3, 4), route="traced")
