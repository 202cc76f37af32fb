"""What a user asks of the target: an opset, operators to avoid, and the specification alone."""

import onnx
import pytest
import torch
import torch.nn.functional as F
from onnx.reference import ReferenceEvaluator
from torch import nn

import pt2onnx
from harness import assert_same, convert, f32, refusal, run_cli

AVOIDED = {
    "Gelu,Erf,Clip": F.gelu,
    "LayerNormalization,Pow,ReduceMean": lambda x: F.layer_norm(x, [4]),
    "Softmax,LogSoftmax": lambda x: (x.softmax(1), x.log_softmax(0)),
    "HardSwish,HardSigmoid,Mish,Softplus,Sigmoid,Elu,Selu,LeakyRelu,PRelu,Relu": lambda x: [
        f(x) for f in (F.hardswish, F.mish, F.silu, F.elu, F.selu, F.leaky_relu, lambda x: F.prelu(x, x[0, :, 0, 0]))
    ],
    "Where,Less,Neg,Abs,Reciprocal,Ceil": lambda x: torch.where(x < 0, -x, x.abs().reciprocal().ceil()),
    "Slice,Split,Pad,Expand,Squeeze,Unsqueeze": lambda x: (
        F.pad(x[1:], (1, 2)).split(3, -1),
        x[None].expand(2, *x.shape),
    ),
    "Tile,Range,ScatterND,CumSum": lambda x: (x.repeat(1, 2, 1, 1).cumsum(0), torch.arange(x.size(0))),
    "MaxPool,AveragePool,GlobalAveragePool,Resize": lambda x: (
        F.max_pool2d(x, 2),
        F.avg_pool2d(x, 3, 2, 1),
        F.adaptive_avg_pool2d(x, 1),
        F.interpolate(x, scale_factor=2),
    ),
    "Conv,ConvTranspose": nn.Sequential(nn.Conv2d(2, 4, 2, groups=2), nn.ConvTranspose2d(4, 2, 3, 2)),
    "Cos,Asin,Acos": lambda x: (x.cos(), x.asin(), x.acos()),
    "BatchNormalization,InstanceNormalization,Gemm": nn.Sequential(
        nn.BatchNorm2d(2), nn.InstanceNorm2d(2), nn.Flatten(), nn.Linear(32, 3)
    ),
}


@pytest.mark.parametrize("names", AVOIDED)
def test_avoided_operators_are_decomposed(names):
    written = convert(AVOIDED[names], f32("n", 2, 4, 4), route="traced", flags=("--avoid", names))
    assert not set(written.op_types) & set(names.split(","))


def test_avoiding_what_has_no_decomposition():
    assert "cannot avoid Exp" in refusal(torch.exp, f32(3), route="traced", flags=("--avoid", "Exp"))


def test_avoiding_what_is_no_operator():
    assert "`gelu`" in refusal(F.gelu, f32(3), route="traced", flags=("--avoid", "gelu"), status=2)


def test_each_operator_at_fault_is_named_with_its_line():
    class Model(nn.Module):
        def forward(self, x):
            positions = x.nonzero()
            return positions, x.long().unique()

    message = refusal(Model(), f32(5), opset=8)
    assert "aten::nonzero needs NonZero, which opset 8 lacks" in message
    assert "needs Unique" in message
    assert all(f"test_targets.py:{Model.forward.__code__.co_firstlineno + line}" in message for line in (1, 2))
    assert "the oldest opset at which the whole model converts is 11" in message


def test_newer_opsets_keep_operators_whole():
    def model(x):
        return F.rms_norm(F.scaled_dot_product_attention(x, x, x), [4], x[0, 0, 0])

    assert {"Attention", "RMSNormalization"} <= set(convert(model, f32(1, 2, 3, 4), opset=23).op_types)


def test_the_newest_opset_of_onnx():
    """No ONNX Runtime loads it yet, so onnx's reference evaluator runs it."""

    class Model(nn.Linear):
        def forward(self, x, index):
            y = super().forward(x)
            return y.index_put((index,), x[:2]), y.scatter_add(1, index[None], x), y[index, index]

    model, x, index = Model(3, 3), torch.randn(3, 3), torch.tensor([2, 0])
    opset = onnx.defs.onnx_opset_version()
    proto = pt2onnx.export(model.eval(), (x, index), opset_version=opset).model_proto
    onnx.checker.check_model(proto, full_check=True)
    assert {"Gemm", "GatherND", "ScatterElements", "ScatterND"} <= {node.op_type for node in proto.graph.node}
    results = ReferenceEvaluator(proto).run(None, {"x": x.numpy(), "index": index.numpy()})
    assert_same(list(map(torch.tensor, results)), model(x, index))


def test_the_specification_alone_needs_no_casts(tmp_path):
    torch.jit.trace(nn.Conv1d(2, 3, 2).double(), torch.zeros(1, 2, 5).double()).save(tmp_path / "conv.pt")
    done = run_cli("convert", tmp_path / "conv.pt", "--input", "x:float64[1,2,5]", "--spec-only")
    assert [node.op_type for node in onnx.load(tmp_path / "conv.onnx").graph.node] == ["Conv"]
    assert "warning" not in done.stderr
