import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.ao import quantization
from torch.ao.nn import intrinsic
from torch.ao.quantization import quantize_fx
from torch.nn.utils import rnn

from harness import Written, case, convert, f32, i64, refusal, run_cli, table
from harness.quantized import PER_CHANNEL, PER_TENSOR, Residual, fused_op_types, one_step, quantize, quantized

pytestmark = pytest.mark.filterwarnings("ignore")
torch.manual_seed(0)

Q = torch.ops.quantized
TRACED = ("traced",)
JIT = ("traced", "scripted")


def layers(name, *modules, shape, qconfig=PER_TENSOR, routes=TRACED):
    model = quantized(*modules, shape=shape, qconfig=qconfig)
    opsets = (10, 20) if qconfig is PER_TENSOR else (10, 13, 20)
    return case(name, model, f32("n", *shape), routes=routes, opsets=opsets, atol=one_step(model))


def with_huge_bias(layer):
    layer.weight.data[0] = 0
    layer.bias.data[0] = 300
    return layer


def from_fx(model, *shape):
    example = torch.randn(16, *shape)
    prepared = quantize_fx.prepare_fx(model.eval(), quantization.QConfigMapping().set_global(PER_CHANNEL), (example,))
    prepared(example)
    return quantize_fx.convert_fx(prepared)


test_layers = table(
    layers("conv1d", nn.Conv1d(2, 4, 3, 2, 1, groups=2), shape=(2, 9), qconfig=PER_CHANNEL, routes=JIT),
    layers("conv2d_relu", intrinsic.ConvReLU2d(nn.Conv2d(2, 3, 3, 1, 2, 2), nn.ReLU()), shape=(2, 5, 6), routes=JIT),
    layers("conv3d", nn.Conv3d(2, 3, 2, bias=False), shape=(2, 3, 4, 5)),
    layers("transposed1d", nn.ConvTranspose1d(2, 3, 3, 2, 1, 1), shape=(2, 5)),
    layers("transposed2d", nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2), shape=(4, 3, 4), routes=JIT),
    layers(
        "linear_relu", intrinsic.LinearReLU(nn.Linear(5, 3), nn.ReLU()), shape=(2, 5), qconfig=PER_CHANNEL, routes=JIT
    ),
    layers("plain_linear", nn.Linear(5, 3), shape=(5,), qconfig=PER_CHANNEL),
    layers("bias_beyond_int32", with_huge_bias(nn.Conv2d(2, 3, 1)), shape=(2, 3, 3), qconfig=PER_CHANNEL),
    layers(
        "in_place",
        nn.ReLU(inplace=True),
        nn.Hardtanh(0.2, 1.0, inplace=True),
        nn.ReLU6(),
        nn.Dropout(),
        shape=(5,),
        routes=JIT,
    ),
    layers("batch_norm", nn.BatchNorm2d(2), shape=(2, 3, 3)),
    layers("layer_norm", nn.LayerNorm(6), shape=(2, 6)),
    layers("group_norm", nn.GroupNorm(2, 4), shape=(4, 6)),
    layers("instance_norm", nn.InstanceNorm1d(4, affine=True), shape=(4, 6)),
    layers("prelu", nn.PReLU(4), shape=(4, 6)),
    case(
        "fx",
        from_fx(
            nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 2)), 2, 4, 4
        ),
        f32("n", 2, 4, 4),
        routes=JIT,
        atol=0.03,
    ),
)


def moved(x):
    q = quantize(x)
    results = [
        q.reshape(-1, 6).t(),
        q[1:, 0, ::2],
        *q.chunk(2, 1),
        q.permute(0, 2, 3, 1).contiguous(),
        q.clamp(-0.4, 0.7),
        F.pad(q, (1, 2)),
        F.max_pool2d(q, 3, 2, 1),
        F.interpolate(q, scale_factor=2),
        torch.cat([q, q.relu()]),
        F.channel_shuffle(q, 2),
    ]
    return [y.dequantize() for y in results], q.int_repr(), q > 0.5


def computed(x, dtype=torch.quint8):
    zero = 110 if dtype == torch.quint8 else -7
    a, b = quantize(x, 0.03, zero, dtype), quantize(x.flip(0), 0.02, zero, dtype)
    results = [
        *(op(a, b, 0.03, zero) for op in (Q.add, Q.add_relu, Q.mul, Q.mul_relu, Q.matmul)),
        *(op(b, number) for op in (Q.add, Q.add_relu) for number in (0.3, -2.9, 2.5)),
        *(Q.mul(a, number) for number in (0.5, 0, -0.5)),
        *(op(a, 0.03, zero) for op in (Q.hardswish, Q.elu, Q.celu, Q.sigmoid)),
        Q.cat([a, b], 1, 0.03, zero),
        Q.softmax(a, 1, 0.01, zero),
        Q.leaky_relu(a, 0.1, False, 0.03, zero),
        a.sigmoid(),
        a.tanh(),
        F.hardsigmoid(a),
        F.gelu(a),
        a.mean((2, 3)),
        F.avg_pool2d(a, 2),
        F.adaptive_avg_pool2d(a, 4),
        F.interpolate(a, scale_factor=2, mode="bilinear"),
    ]
    return [y.dequantize() for y in results]


def per_channel(x):
    return torch.quantize_per_channel(x, torch.tensor([0.1, 0.02]), torch.tensor([3, -9]), 1, torch.qint8).dequantize()


test_functions = table(
    case("moved", moved, f32("n", 4, 6, 6), routes=TRACED, opsets=(10, 20)),
    case("computed", computed, f32("n", 2, 6, 6), routes=TRACED, atol=0.031),
    case("computed_signed", lambda x: computed(x, torch.qint8), f32("n", 2, 6, 6), routes=TRACED, atol=0.031),
    case("per_channel", per_channel, f32("n", 2, 3), routes=TRACED, opsets=(13, 20)),
    case("wide", lambda x: quantize(x, 1e-3, 5, torch.qint32).dequantize(), f32("n", 3), routes=TRACED),
)


class Packed(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        packed, last = self.layer(rnn.pack_padded_sequence(x, lengths))
        return packed.data, last


def dynamic(layer, qconfig=quantization.default_dynamic_qconfig):
    return quantization.quantize_dynamic(nn.Sequential(layer).eval(), {"": qconfig})[0]


def table_of_bytes(layer):
    layer.qconfig = quantization.float_qparams_weight_only_qconfig
    return quantization.convert(quantization.prepare(nn.Sequential(layer).eval()))[0]


test_dynamic = table(
    case("linear", dynamic(nn.Linear(5, 3)), f32("n", 2, 5), routes=JIT, opsets=(11, 20)),
    case(
        "linear_per_channel",
        dynamic(nn.Linear(5, 3), quantization.per_channel_dynamic_qconfig),
        f32("n", 5, low=0),
        routes=TRACED,
    ),
    case("linear_half", dynamic(nn.Linear(5, 3), quantization.float16_dynamic_qconfig), f32("n", 5), routes=TRACED),
    case("lstm", dynamic(nn.LSTM(3, 4, 2, bidirectional=True)), f32("t", "n", 3), routes=TRACED),
    case("lstm_half", dynamic(nn.LSTM(3, 4), quantization.float16_dynamic_qconfig), f32("t", "n", 3), routes=TRACED),
    case(
        "gru_packed",
        Packed(dynamic(nn.GRU(3, 4, bidirectional=True))),
        f32(5, 3, 3),
        torch.tensor([5, 3, 1]),
        routes=TRACED,
    ),
    case("embedding", table_of_bytes(nn.Embedding(6, 4)), i64("n", 2, low=0, high=6), routes=JIT),
    case(
        "embedding_bag",
        table_of_bytes(nn.EmbeddingBag(6, 4, mode="sum", include_last_offset=True)),
        i64(5, low=0, high=6),
        torch.tensor([0, 2, 2, 5]),
        routes=TRACED,
    ),
)


def test_quantized_input_and_output(tmp_path):
    model = quantized(nn.Conv1d(2, 3, 2), shape=(2, 5))
    example, other = (model[0](torch.randn(n, 2, 5)) for n in (2, 3))
    torch.jit.trace(model[1], example).save(tmp_path / "model.pt")
    torch.save((example,), tmp_path / "inputs.pt")
    run_cli("convert", tmp_path / "model.pt", "--example-inputs", tmp_path / "inputs.pt", "--input", "x:uint8[n,2,5]")
    (integers,) = Written(tmp_path / "model.onnx").run(other.int_repr())
    torch.testing.assert_close(integers, model[1](other).int_repr(), rtol=0, atol=1)


def test_runtime_uses_integer_kernels(tmp_path):
    stem = intrinsic.ConvReLU2d(nn.Conv2d(2, 4, 3), nn.ReLU())
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)
    model = quantized(stem, Residual(nn.Conv2d(4, 4, 1)), *head, shape=(2, 6, 6), qconfig=PER_CHANNEL)
    written = convert(model, f32("n", 2, 6, 6), route="traced", atol=one_step(model))
    assert {tensor.data_type for tensor in written.graph.initializer if len(tensor.dims) > 1} == {
        onnx.TensorProto.UINT8
    }
    op_types = fused_op_types(written, tmp_path)
    assert op_types.count("QLinearConv") == 2
    assert not {"Conv", "Add", "Gemm"} & set(op_types)


def test_refuses_to_move_channels_that_have_their_own_scales():
    scales, zero_points = torch.tensor([0.1, 0.02]), torch.tensor([3, 9])
    message = refusal(
        lambda x: torch.quantize_per_channel(x, scales, zero_points, 1, torch.qint8).unsqueeze(0).dequantize(),
        f32(3, 2),
        route="traced",
    )
    assert "per tensor" in message
