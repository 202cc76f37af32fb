"""`quantize="int4-weights"` and `"int8-weights"`, in the standard form and in ONNX Runtime's own."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import pt2onnx
from harness.written import Written

FORMS = [pytest.param({}, id="standard"), pytest.param({"target": "onnxruntime"}, id="packed")]
#: Uniform weights on 2^bits even steps are off by about 2^-bits of their length.
ERRORS = {"int4-weights": 0.09, "int8-weights": 0.012}


class Tied(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.table = nn.Embedding(101, width)
        self.layer = nn.Linear(width, width)

    def forward(self, ids):
        rows = self.table(ids)
        return rows, nn.functional.linear(self.layer(rows), self.table.weight)


@pytest.fixture
def export(tmp_path):
    def run(model, *args, **options):
        pt2onnx.export(model.eval(), args, tmp_path / "model.onnx", **options)
        return Written(tmp_path / "model.onnx").optimized()

    return run


def error(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return float((actual.float() - expected.detach().float()).norm() / expected.detach().float().norm())


def weight(written, suffix):
    (tensor,) = [item for item in written.graph.initializer if item.name.endswith(suffix)]
    return tensor


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("mode", ERRORS)
@pytest.mark.parametrize(("shape", "outputs"), [((3, 128), 48), ((2, 5, 45), 33)], ids=["whole", "ragged"])
def test_a_linear_layer(export, form, mode, shape, outputs):
    model, x = nn.Linear(shape[-1], outputs), torch.randn(shape)
    written = export(model, x, quantize=mode, **form)
    assert ("MatMulNBits" if form else "DequantizeLinear") in written.op_types
    assert ERRORS[mode] / 10 < error(*written.run(x), model(x)) < ERRORS[mode]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("width", [64, 40])
@pytest.mark.parametrize("optimize", [True, False])
def test_a_tied_table_is_stored_once_with_8_bits(export, form, width, optimize):
    model = Tied(width)
    axes = {"ids": {0: "batch", 1: "tokens"}}
    written = export(
        model, torch.randint(101, (2, 3)), quantize="int4-weights", dynamic_axes=axes, optimize=optimize, **form
    )
    assert len([item for item in written.graph.initializer if 101 in item.dims]) == 2  # Integers and scales.
    assert ("GatherBlockQuantized" in written.op_types) == bool(form)
    ids = torch.randint(101, (3, 7))
    rows, logits = map(error, written.run(ids), model(ids))
    assert rows < ERRORS["int8-weights"] and logits < ERRORS["int4-weights"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_models(export, form, dtype):
    model, ids = Tied(64).to(dtype), torch.randint(101, (2, 3))
    assert max(map(error, export(model, ids, quantize="int8-weights", **form).run(ids), model(ids))) < 0.02


def test_it_follows_float16(export):
    model, ids = Tied(64), torch.randint(101, (2, 3))
    written = export(model, ids, quantize="int8-weights", dtype="float16", keep_io_dtypes=True, target="onnxruntime")
    assert weight(written, "layer.weight_scales").data_type == onnx.TensorProto.FLOAT16
    assert max(map(error, written.run(ids), model(ids))) < ERRORS["int8-weights"]


def test_convolutions_get_8_bits_and_indexed_tables_none(export):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolution = nn.Conv1d(4, 6, 3, groups=2)
            self.register_buffer("angles", torch.randn(9, 32))

        def forward(self, x, positions):
            return self.convolution(x), self.angles[positions]

    model, args = Model(), (torch.randn(1, 4, 20), torch.tensor([3, 1]))
    convolved, angles = map(error, export(model, *args, quantize="int4-weights").run(*args), model(*args))
    assert 0 < convolved < ERRORS["int8-weights"] and angles == 0


def test_a_weight_that_streams_in_many_blocks_is_rounded_to_nearest(export):
    model = nn.Linear(1000, 4301, bias=False)
    with torch.no_grad():
        model.weight[7] = 0
    written = export(model, torch.randn(1, 1000), quantize="int4-weights")
    integers, scales = (onnx.numpy_helper.to_array(weight(written, name)) for name in ("_quantized", "_scales"))
    steps = scales.repeat(32, 0)[:1000]
    assert weight(written, "_quantized").data_type == onnx.TensorProto.INT4 and (steps > 0).all()
    assert (np.abs(integers.astype(np.float32) * steps - model.weight.detach().numpy().T) < 0.8 * steps).all()


def test_old_opsets(export):
    model, ids = Tied(64), torch.randint(101, (2, 3))
    written = export(model, ids, quantize="int8-weights", opset_version=13)
    assert written.opset == 13 and max(map(error, written.run(ids), model(ids))) < ERRORS["int8-weights"]
    with pytest.raises(pt2onnx.ConversionError, match=r"(?s)opset-too-old.*whole model converts is 21"):
        export(model, ids, quantize="int4-weights", opset_version=20)


@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_a_weight_that_is_not_finite_is_refused(export, tmp_path, number):
    model = nn.Linear(64, 64)
    with torch.no_grad():
        model.weight[5, 9] = number
    with pytest.raises(pt2onnx.ConversionError, match="the weight `weight`") as refusal:
        export(model, torch.randn(1, 64), quantize="int4-weights")
    assert refusal.value.diagnostics[0].code == "cannot-quantize"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"quantize": "int3"}, "not `int3`"), ({"quantize": "int8-weights", "export_params": False}, "cannot be inputs")],
)
def test_bad_options(export, options, message):
    with pytest.raises(pt2onnx.BadInputError, match=message):
        export(nn.Linear(32, 2), torch.randn(1, 32), **options)
