import pytest
import torch
from torch import nn
from torch.ao.nn import intrinsic

from harness import Written, assert_same, f32, refusal, run_cli
from harness.caffe2 import evaluate
from harness.quantized import PER_CHANNEL, Residual, one_step, quantize, quantized

pytestmark = pytest.mark.filterwarnings("ignore")
torch.manual_seed(0)

SHAPE = (2, 6, 6)


def in_caffe2_form(model, folder, atol=1e-5):
    """Converts the model, checks it on another batch size, and returns its operators."""
    torch.jit.trace(model, torch.randn(2, *SHAPE)).save(str(folder / "model.pt"))
    run_cli("convert", folder / "model.pt", "--input", "x:float32[n,2,6,6]", "--caffe2-int8", "--opset", 10)
    written = Written(folder / "model.onnx")
    assert {tensor.name for tensor in written.graph.initializer} < {value.name for value in written.graph.input}
    x = torch.randn(3, *SHAPE, generator=torch.Generator().manual_seed(1))
    assert_same(evaluate(written, x), model(x), atol=atol)
    return written.op_types


@pytest.mark.parametrize(
    ("layer", "op_type"),
    [
        (nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 0), groups=2), "Int8Conv"),
        (intrinsic.ConvReLU2d(nn.Conv2d(2, 3, 2, dilation=2, bias=False), nn.ReLU()), "Int8ConvRelu"),
        (nn.Linear(6, 4), "Int8FC"),
        (nn.Sigmoid(), "Int8Sigmoid"),
        (nn.ReLU(), "Int8Relu"),
        (nn.MaxPool2d(3, 2, 1), "Int8MaxPool"),
        (nn.AvgPool2d(2), "Int8AveragePool"),
        (nn.Upsample((12, 18)), "Int8ResizeNearest"),
        (nn.Flatten(), "Int8Reshape"),
        (nn.Tanh(), "Tanh"),
    ],
)
def test_layer(layer, op_type, tmp_path):
    model = quantized(layer, shape=SHAPE)
    assert op_type in in_caffe2_form(model, tmp_path, one_step(model))


def test_slice_and_concat(tmp_path):
    def model(x):
        parts = [quantize(x)[1:, :, -4:-1], quantize(-x, 0.02)[:-1, :, :3]]
        return torch.ops.quantized.cat(parts, 1, 0.03, 110).dequantize()

    op_types = in_caffe2_form(model, tmp_path, 0.031)
    assert (op_types.count("Int8Slice"), op_types.count("Int8Concat")) == (4, 1)


def test_permutes_between_layers_cancel(tmp_path):
    body = nn.Conv2d(2, 4, 3), nn.ReLU(), Residual(nn.Conv2d(4, 4, 1)), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1)
    model = quantized(*body, nn.Flatten(), nn.Linear(4, 3), shape=SHAPE)
    op_types = in_caffe2_form(model, tmp_path, one_step(model))
    assert (op_types.count("Int8Transpose"), op_types.count("Int8Dequantize")) == (2, 1)


def test_refuses_scales_per_channel():
    model = quantized(nn.Conv2d(2, 3, 1), shape=SHAPE, qconfig=PER_CHANNEL)
    assert "per tensor" in refusal(model, f32(1, *SHAPE), route="traced", flags=("--caffe2-int8",))
