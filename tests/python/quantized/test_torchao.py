"""Models that torchao's `quantize_` has quantized keep their own integers and scales."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import pt2onnx
from harness.written import Written, assert_same

ao = pytest.importorskip("torchao.quantization")

ASYMMETRIC = ao.MappingType.ASYMMETRIC
GROUPS = {"weight_dtype": torch.int4, "granularity": ao.PerGroup(32)}
WEIGHTS_ONLY = {
    "int8": ao.Int8WeightOnlyConfig(),
    "int8-groups": ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(32)),
    "int4": ao.IntxWeightOnlyConfig(**GROUPS),
    "int4-zeros": ao.IntxWeightOnlyConfig(**GROUPS, mapping_type=ASYMMETRIC),
    "int6-rows-zeros": ao.IntxWeightOnlyConfig(weight_dtype=torch.int6, mapping_type=ASYMMETRIC),
}
DYNAMIC = {
    "int8-int8": ao.Int8DynamicActivationInt8WeightConfig(reduce_range=True),
    "int8-int8-zeros": ao.Int8DynamicActivationInt8WeightConfig(act_mapping_type=ASYMMETRIC, reduce_range=True),
    "int8-int8-tensor": ao.Int8DynamicActivationInt8WeightConfig(granularity=ao.PerTensor(), reduce_range=True),
    "int8-int4": ao.Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=ao.PerGroup(32)),
}
FORMS = [
    pytest.param({}, id="portable"),
    pytest.param({"opset_version": 21}, id="blocks"),
    pytest.param({"target": "onnxruntime"}, id="packed"),
]


def quantized(config, model=None, **options):
    model = (model or nn.Sequential(nn.Linear(96, 48))).eval()
    ao.quantize_(model, config, **options)
    return model


def exported(model, x, path, **options):
    pt2onnx.export(model, (x,), path, input_names=["x"], dynamic_axes={"x": [0, 1]}, **options)
    return Written(path).optimized()


def weight_bytes(written):
    return sum(len(item.raw_data) for item in written.graph.initializer)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [*WEIGHTS_ONLY, *DYNAMIC])
def test_it_computes_what_torchao_does(tmp_path, name, form):
    model = quantized({**WEIGHTS_ONLY, **DYNAMIC}[name])
    written, x = exported(model, torch.randn(2, 3, 96), tmp_path / "model.onnx", **form), torch.randn(3, 5, 96)
    assert_same(written.run(x), model(x).detach())
    is_packed = "int4" in name and form
    assert weight_bytes(written) < 96 * 48 * (0.8 if is_packed else 1.3)
    if name.startswith("int8-int8"):
        assert "MatMulInteger" in written.op_types
    elif "target" in form:
        assert "MatMulNBits" in written.op_types


def test_the_integers_and_scales_are_its_own(tmp_path):
    model = quantized(WEIGHTS_ONLY["int4"])
    written = exported(model, torch.randn(2, 3, 96), tmp_path / "model.onnx", target="onnxruntime")
    stored = {item.name: onnx.numpy_helper.to_array(item) for item in written.graph.initializer}
    packed = stored["0.weight.qdata_quantized"]
    integers = np.stack([packed & 15, packed >> 4], -1).reshape(48, 96).astype(int) - 8
    assert (integers == model[0].weight.qdata.numpy()).all()
    assert (stored["0.weight.qdata_scales"] == model[0].weight.scale.numpy()).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["int4", "int4-zeros"])
def test_an_embedding_picks_its_rows_before_scaling_them(tmp_path, name, form):
    model = quantized(WEIGHTS_ONLY[name], nn.Embedding(50, 64), filter_fn=lambda *_: True)
    written = exported(model, torch.randint(50, (2, 3)), tmp_path / "model.onnx", **form)
    ids = torch.randint(50, (3, 5))
    assert_same(written.run(ids), model(ids))
    assert "DequantizeLinear" not in written.op_types


def test_4_bits_that_are_packed_for_the_processor(tmp_path):
    workflow = pytest.importorskip("torchao.prototype.quantization.int4.inference_workflow")
    model = quantized(workflow.PrototypeInt4WeightOnlyConfig(32), nn.Sequential(nn.Linear(128, 64)))
    written = exported(model, torch.randn(2, 3, 128), tmp_path / "model.onnx", target="onnxruntime")
    x = torch.randn(3, 5, 128)
    assert_same(written.run(x), model(x).detach())
    assert "MatMulNBits" in written.op_types


@pytest.mark.parametrize("name", ["int8", "int4-zeros", "int8-int8", "int8-int4"])
def test_a_saved_program(tmp_path, name):
    model, x = quantized({**WEIGHTS_ONLY, **DYNAMIC}[name]), torch.randn(2, 3, 96)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    report = pt2onnx.convert(tmp_path / "model.pt2", target="onnxruntime")
    assert_same(Written(tmp_path / "model.onnx").optimized().run(x), model(x).detach())
    assert ("MatMulInteger" if name == "int8-int8" else "MatMulNBits") in report.nodes
