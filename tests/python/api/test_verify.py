"""Verification, and the report."""

import json
import shutil

import onnx
import pytest
import torch
from torch import nn

import pt2onnx
from harness import ARCHIVES
from harness.api import each_capture
from pt2onnx.__main__ import main
from two_pytorches import HAS_TORCHSCRIPT


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 4)

    def forward(self, x):
        hidden = self.linear(x).tanh()
        return nn.functional.softsign(torch.asinh(3 * hidden)).sum(1)


@each_capture
def test_a_planted_wrong_lowering_is_named(way, tmp_path, capsys):
    keywords = {"dynamic_axes": {"x": {0: "batch"}}, "verify": True, **way}
    pt2onnx.export(Model(), (torch.randn(2, 3),), **keywords)
    assert "batch=3:\n  output_0  ok" in capsys.readouterr().out

    pt2onnx.register_custom_op_symbolic("aten::asinh", lambda g, x: g.op("Sinh", x), 9)
    try:
        with pytest.raises(pt2onnx.VerificationError, match="first operator to diverge is `aten::asinh`") as caught:
            pt2onnx.export(Model(), (torch.randn(2, 3),), tmp_path / "model.onnx", **keywords)
    finally:
        pt2onnx.unregister_custom_op_symbolic("aten::asinh", 9)
    [diagnostic] = caught.value.diagnostics
    assert (diagnostic.file, diagnostic.line) == (__file__, Model.forward.__code__.co_firstlineno + 2)
    assert not (tmp_path / "model.onnx").exists()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_trace_is_its_own_reference():
    traced = torch.jit.trace(lambda x: x / len(x), torch.randn(2, 3))
    program = pt2onnx.export(traced, (torch.randn(2, 3),), dynamic_axes={"x": {0: "n"}}, verify=True)
    assert program(torch.ones(5, 3))[0].eq(0.5).all()


def test_random_and_narrow_outputs_verify(capsys):
    class Noisy(nn.Module):
        def forward(self, x, half):
            return x + torch.rand_like(x), half * 2

    pt2onnx.export(Noisy(), (torch.randn(8), torch.randn(4).bfloat16()), verify=True)
    assert "random" in capsys.readouterr().out


def test_a_narrowed_model_verifies(tmp_path):
    program = pt2onnx.export(Model(), (torch.randn(2, 3),), dtype=torch.float16, verify=True)
    assert program.report.inputs[0].dtype == "float16"
    model, output = str(ARCHIVES / "torch-2.13" / "conv_bn.pt2"), str(tmp_path / "out.onnx")
    pt2onnx.convert(model, output, dtype="float16")
    assert main(["verify", model, output, "--dtype", "float16"]) == 0


def test_the_report_is_one_page_and_keeps_names_as_text(tmp_path):
    pt2onnx.export(Model(), (torch.randn(2, 3),), input_names=["<b>x"], report=True, artifacts_dir=tmp_path)
    page = (tmp_path / "model.report.html").read_text()
    assert all(part in page for part in ("&lt;b&gt;x", "aten::asinh", "linear.weight", "<circle", "agrees"))
    assert not any(part in page for part in ("<b>", "<script", "http", "src="))


@pytest.mark.parametrize("name", ["dynamic_batch.pt2", "derived_dims.pt2", "conv_bn.traced.pt", "control.scripted.pt"])
def test_the_command_agrees(name, tmp_path, capsys):
    if name.endswith(".pt") and not HAS_TORCHSCRIPT:
        pytest.skip("this PyTorch cannot run TorchScript")
    model, output = str(ARCHIVES / "torch-2.13" / name), str(tmp_path / "out.onnx")
    pt2onnx.convert(model, output, inputs=["x:float32[n,3]", "steps:int64[]"] if "control" in name else None)
    assert main(["verify", model, output, "--json", "--report"]) == 0
    assert len(json.loads(capsys.readouterr().out)["comparisons"]) >= 2
    assert "Error by output" in (tmp_path / "out.report.html").read_text()


def test_the_command_finds_other_weights_and_bad_files(tmp_path, capsys):
    model = str(shutil.copy(ARCHIVES / "torch-2.13" / "conv_bn.pt2", tmp_path))
    [output] = pt2onnx.convert(model).files
    proto = onnx.load(output)
    proto.graph.initializer[-1].raw_data = bytes(len(proto.graph.initializer[-1].raw_data))
    onnx.save(proto, output)
    assert main(["verify", model, output]) == 1
    assert "other weights" in capsys.readouterr().err
    assert main(["verify", model, model]) == 2
    assert main(["verify", str(ARCHIVES / "not-programs" / "state_dict.pt"), output]) == 2
    assert "checkpoint" in capsys.readouterr().err
