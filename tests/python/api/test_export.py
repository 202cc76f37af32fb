"""pt2onnx.export, parameter by parameter."""

import copy
import io
import os
import subprocess
import sys

import onnx
import pytest
import torch
from torch import nn
from torch.export import Dim

import pt2onnx
from harness import ARCHIVES, ROOT, Written, assert_same
from harness.api import each_capture
from pt2onnx._capture.weights import spilled


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(3, 4, 1), nn.BatchNorm1d(4)
        self.gain = nn.Parameter(torch.rand(()))

    def forward(self, x):
        return self.norm(self.conv(x)).relu() * self.gain


class Keywords(nn.Module):
    def forward(self, parts, scale=1, bias=None, mask=None):
        return {"total": (parts[0] + parts[1]) * scale - bias, "kept": bias * mask}


def ports(program):
    return [str(port) for port in (*program.report.inputs, *program.report.outputs)]


def export_net(**keywords):
    return pt2onnx.export(Net().eval(), (torch.randn(2, 3, 5),), **keywords)


@each_capture
def test_names_and_dynamic_axes(way, tmp_path):
    model, path = Net().eval(), tmp_path / "net.onnx"
    axes = {"in:0": {0: "batch", -1: "time"}, "out": {0: "rows"}}
    names = {"input_names": ["in:0"], "output_names": ["out"]}
    program = pt2onnx.export(model, torch.randn(1, 3, 5), path, dynamic_axes=axes, **way, **names)
    assert ports(program) == ["in:0: float32[batch,3,time]", "out: float32[rows,4,time]"]
    assert "gain" in [item.name for item in program.model_proto.graph.initializer]
    x = torch.randn(3, 3, 7)
    assert_same(Written(path).run(x), model(x))
    assert_same(program(x), model(x))


@each_capture
def test_keywords_and_nested_values(way):
    model, (a, b, mask) = Keywords(), torch.randn(3, 2, 4)
    program = pt2onnx.export(model, ([a, a], {"bias": b, "mask": mask, "scale": 3}), **way)
    assert [port.partition(":")[0] for port in ports(program)] == [
        "parts_0",
        "parts_1",
        "bias",
        "mask",
        "total",
        "kept",
    ]
    assert_same(program([a, b], 3, mask=a, bias=mask), model([a, b], 3, mask, a))
    with pytest.raises(pt2onnx.BadInputError, match="fixed at 3"):
        program([a, b], 4, a, a)


def test_dynamic_shapes_take_strings_and_dims():
    class Two(nn.Module):
        def forward(self, x, y, z):
            return x.sum(1) + y.sum(), z + 1

    n = Dim("n", max=100)
    args = (torch.randn(2, 3), torch.randn(6), torch.randn(4))
    program = pt2onnx.export(Two(), args, dynamic_shapes={"x": {0: "batch", 1: n}, "y": [2 * n], "z": {0: "batch"}})
    assert ports(program)[:2] == ["x: float32[batch,n]", "y: float32[2*n]"]
    args = (torch.randn(5, 4), torch.randn(8), torch.randn(5))
    assert_same(program(*args), Two()(*args))


@each_capture
def test_axes_with_one_name_are_equal_unless_the_example_differs(way):
    class Join(nn.Module):
        def forward(self, *parts):
            return torch.cat(parts)

    with pytest.warns(pt2onnx.ConversionWarning, match="n_1"):
        args = (torch.ones(2), torch.ones(2), torch.ones(3))
        program = pt2onnx.export(Join(), args, dynamic_shapes=(({0: "n"},) * 3,), **way)
    assert ports(program)[:3] == ["parts_0: float32[n]", "parts_1: float32[n]", "parts_2: float32[n_1]"]


def test_scripted_and_quantized_submodules():
    x = torch.randn(2, 3)
    model = nn.Sequential(torch.jit.script(nn.Linear(3, 2)))
    assert_same(pt2onnx.export(model, x)(x), model(x))
    assert pt2onnx.export(torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(3, 2))), x).report.nodes


def test_bad_dynamic_axes_are_errors():
    with pytest.raises(pt2onnx.BadInputError, match="`imput`"):
        export_net(input_names=["input"], dynamic_axes={"imput": [0]})
    with pytest.raises(pt2onnx.BadInputError, match="has 3 axes"):
        export_net(dynamic_axes={"x": [3]})
    fixed = torch.export.export(Net().eval(), (torch.randn(2, 3, 5),))
    with pytest.raises(pt2onnx.BadInputError, match="fixed it at 2"):
        pt2onnx.export(fixed, dynamic_axes={"x": [0]})


def test_programs_and_torchscript():
    def halve_until(x: torch.Tensor, limits: dict[str, float], extra: int = 1):
        while bool(x.abs().max() > limits["most"]):
            x = x / 2
        return x + extra

    model, x, other = Net().eval(), torch.randn(2, 3, 5), torch.randn(4, 3, 5)
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: Dim.DYNAMIC},))
    for captured in (exported, torch.jit.script(model), torch.jit.trace(model, x)):
        program = pt2onnx.export(captured, (x,), input_names=["x"], dynamic_axes={"x": {0: "batch"}})
        assert ports(program)[0] == "x: float32[batch,3,5]"
        assert_same(program(other), model(other))
    program = pt2onnx.export(torch.jit.script(halve_until), (x, {"most": 0.5}))
    assert_same(program(9 * x, {"most": 0.5}), halve_until(9 * x, {"most": 0.5}))


@pytest.mark.parametrize("layer", [nn.LSTM(3, 4, batch_first=True, bidirectional=True), nn.GRU(3, 4)], ids=str)
def test_recurrent_layers_keep_a_dynamic_length(layer):
    program = pt2onnx.export(layer, (torch.randn(2, 5, 3),), dynamic_shapes=({0: "a", 1: "b"},))
    x = torch.randn(3, 7, 3)
    assert_same(program(x), layer(x))


@each_capture
def test_the_model_is_left_as_it_was(way):
    class Forgetful(Net):
        def forward(self, x):
            assert torch.onnx.is_in_onnx_export()
            self.last = x.shape
            return super().forward(x.add_(1))

    model, x = Forgetful(), torch.zeros(2, 3, 5)
    model.conv.eval()
    before = copy.deepcopy(model.state_dict())
    with pytest.warns(pt2onnx.ConversionWarning):
        pt2onnx.export(model, (x,), **way, training=torch.onnx.TrainingMode.TRAINING)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert (model.training, model.conv.training, hasattr(model, "last")) == (True, False, False)
    assert not x.any() and not torch.onnx.is_in_onnx_export()


def test_tracing_defaults_to_eval_mode():
    model, x = Net(), torch.randn(2, 3, 5)
    assert_same(pt2onnx.export(model, (x,), dynamo=False)(x), model.eval()(x))


def test_weights_as_inputs():
    graph = export_net(export_params=False).model_proto.graph
    assert "conv.weight" in {item.name for item in graph.input} - {item.name for item in graph.initializer}
    graph = export_net(keep_initializers_as_inputs=True).model_proto.graph
    assert "conv.weight" in {item.name for item in graph.input} & {item.name for item in graph.initializer}


def test_folding_and_optimising_can_be_turned_off():
    assert "BatchNormalization" not in export_net().report.nodes
    assert "BatchNormalization" in export_net(optimize=False).report.nodes
    assert "BatchNormalization" in export_net(do_constant_folding=False).report.nodes


def test_destinations(tmp_path, capsys):
    stream = io.BytesIO()
    program = export_net(f=stream, opset_version=13, metadata={"a": "b"}, verbose=True)
    assert "compiled" in capsys.readouterr().out
    program.save(tmp_path / "one.onnx")
    assert (tmp_path / "one.onnx").read_bytes() == stream.getvalue()
    assert onnx.load(tmp_path / "one.onnx").opset_import[0].version == 13
    export_net(
        f=tmp_path / "two.onnx", use_external_data_format=True, dump_exported_program=True, artifacts_dir=tmp_path
    )
    assert sorted(os.listdir(tmp_path)) == ["one.onnx", "two.onnx", "two.onnx.data", "two.pt2"]
    with pytest.raises(pt2onnx.BadInputError, match="stream"):
        program.save(io.BytesIO(), external_data=True)


@pytest.mark.parametrize(
    "keywords",
    [
        {"export_modules_as_functions": True},
        {"profile": True},
        {"strip_doc_string": False},
        {"operator_export_type": torch.onnx.OperatorExportTypes.ONNX_FALLTHROUGH},
        {"input_names": "x"},
        {"example_outputs": torch.zeros(1)},
        {"training": "yes"},
        {"avoid": 3},
    ],
    ids=lambda keywords: next(iter(keywords)),
)
def test_what_is_not_honoured_is_rejected(keywords):
    with pytest.raises(pt2onnx.BadInputError, match=next(iter(keywords))):
        export_net(**keywords)


def test_unknown_keywords_are_type_errors():
    with pytest.raises(TypeError, match="opset_verison"):
        export_net(opset_verison=3)


def test_a_failed_capture_says_what_to_try():
    class Branches(nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    with pytest.raises(pt2onnx.CaptureError, match="capture") as caught:
        pt2onnx.export(Branches(), (torch.ones(2),), capture="torch.export")
    assert caught.value.diagnostics[0].file == __file__ and caught.value.__cause__


def test_only_the_missing_operator_is_decomposed():
    @torch.library.custom_op("export_test::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x + x

    class Model(nn.Module):
        def forward(self, x):
            return nn.functional.hardswish(twice(x))

    twice.register_fake(torch.empty_like)
    x = torch.randn(3)
    with pytest.raises(pt2onnx.ConversionError) as caught:
        pt2onnx.export(Model(), (x,))
    assert [(item.code, item.file) for item in caught.value.diagnostics] == [("unsupported-operator", __file__)]
    torch._decomp.register_decomposition(torch.ops.export_test.twice.default)(lambda x: x * 2)
    program = pt2onnx.export(Model(), (x,))
    assert "aten::hardswish" in program.report.operators
    assert_same(program(x), Model()(x))


def test_the_walk_gives_the_same_model_as_the_saved_file(tmp_path):
    for name in ("cond", "dynamic_image", "item", "keywords", "literals", "map", "odd_outputs", "shared_storage"):
        saved = ARCHIVES / "torch-2.13" / f"{name}.pt2"
        from_file = pt2onnx.convert(saved, tmp_path / "model.onnx")
        walked = pt2onnx.export(torch.export.load(saved)).report
        assert (walked.nodes, walked.inputs, walked.outputs) == (from_file.nodes, from_file.inputs, from_file.outputs)


def test_weights_of_other_devices_are_copied_through_a_file():
    storage = torch.arange(9, dtype=torch.uint8).untyped_storage()
    assert spilled(storage).tolist() == list(range(9))
    with pytest.raises(pt2onnx.BadInputError, match="meta"):
        pt2onnx.export(nn.Linear(2, 2, device="meta"), (torch.zeros(2, device="meta"),))


def test_patched_routes_other_callers():
    original, stream = torch.onnx.export, io.BytesIO()
    with pt2onnx.patched(opset_version=14):
        torch.onnx.export(Net().eval(), torch.randn(2, 3, 5), stream, opset_version=11)
    model = onnx.load_from_string(stream.getvalue())
    assert (model.producer_name, model.opset_import[0].version) == ("pt2onnx", 14)
    assert torch.onnx.export is original


def test_convert_does_not_import_torch(tmp_path):
    script = (
        "import sys, pt2onnx; print(pt2onnx.convert(*sys.argv[1:], opset_version=13).opset, 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, ARCHIVES / "torch-2.13" / "conv_bn.pt2", tmp_path / "model.onnx"]
    assert subprocess.check_output(command, text=True, env={"PYTHONPATH": str(ROOT / "python")}) == "13 False\n"
    with pytest.raises(pt2onnx.BadInputError) as caught:
        pt2onnx.convert(ARCHIVES / "not-programs" / "state_dict.pt", tmp_path / "model.onnx")
    assert caught.value.diagnostics[0].code == "bad-file"


def test_names_may_have_any_characters(tmp_path):
    layers = nn.Sequential()
    for name in ("größe 重み", 'a "quote"', "back\\slash"):
        layers.add_module(name, nn.Linear(4, 4))
    path, x = tmp_path / os.fsdecode(b"caf\xe9 au lait.onnx"), torch.randn(2, 4)
    pt2onnx.export(layers, (x,), path, input_names=["entrée 1"])
    written = Written(path.rename(tmp_path / "model.onnx"))
    assert {weight.name for weight in written.graph.initializer} == set(layers.state_dict())
    assert written.graph.input[0].name == "entrée 1"
    assert_same(written.run(x), [layers(x)])
