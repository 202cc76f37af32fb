"""What calibration data may be, and what an export says when it is done."""

import io
import json
import os
import re
import sys

import pytest
import torch
from torch import nn

import pt2onnx
from harness import ROOT, run_cli
from harness.written import Written


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(32, 8)

    def forward(self, x, mask, scale=2):
        return self.layer(x) * mask * scale


def call(rows=4):
    return torch.randn(rows, 32), torch.ones(rows, 1)


def export(calibration, path=None, model=None, **options):
    options.setdefault("quantize", "int8")
    return pt2onnx.export(model or Masked(), call(), path, calibration=calibration, output_names=["y"], **options)


def printed_error(text):
    return float(re.search(r"relative error against .*: y ([\d.e-]+)%", text)[1]) / 100


def test_every_way_to_give_a_call_means_the_same(tmp_path):
    model, (x, mask) = Masked(), call()
    torch.save([(x, mask)], tmp_path / "calls.pt")
    ways = [
        [[x, mask]],
        [{"mask": mask, "x": x}],
        [(x, {"mask": mask})],
        iter([(x.numpy(), mask.numpy())]),
        tmp_path / "calls.pt",
    ]
    expected = export([(x, mask)], model=model).model_proto
    assert all(export(way, model=model, quantize=" INT8").model_proto == expected for way in ways)


def test_calls_may_differ_on_dynamic_axes():
    program = export([call(7), call(0), call(1)], dynamic_axes={"x": {0: "rows"}, "mask": {0: "rows"}})
    assert program(*call(3))[0].shape == (3, 8)


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ([call(), (torch.randn(4, 31), torch.ones(4, 1))], r"item 1 .* shape \[4, 31\] .* `x: float32\[4,32\]`"),
        ([(torch.randn(32), torch.ones(4, 1))], r"item 0 .* shape \[32\]"),
        ([(torch.randn(4, 32).double(), torch.ones(4, 1))], "has float64 where"),
        ([call(), call(), (torch.full((4, 32), torch.nan), torch.ones(4, 1))], "item 2 .* `x` has a NaN"),
        ([(torch.full((4, 32), -torch.inf), torch.ones(4, 1))], "item 0 .* an infinity"),
        ([torch.randn(4, 32)], "item 0 .* arguments"),
        ([("a text", torch.ones(4, 1))], "a str is given for `x"),
        ([], "is empty"),
        (torch.randn(4, 32), "list of calls, not a Tensor"),
        ("missing.pt", "`missing.pt` cannot be loaded: No such file"),
        (__file__, "no torch.save"),
    ],
)
def test_bad_data_is_refused(tmp_path, calibration, message):
    with pytest.raises(pt2onnx.BadInputError, match=message):
        export(calibration, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_data_needs_a_use():
    with pytest.raises(pt2onnx.BadInputError, match="no use without"):
        export([call()], quantize=None)


def test_the_data_is_never_overwritten(tmp_path):
    torch.save([call()], path := tmp_path / "calls.pt")
    with pytest.raises(pt2onnx.BadInputError, match="would destroy"):
        export(path, path)
    assert len(torch.load(path)) == 1


@pytest.mark.parametrize("mode", ["int8", "int8-weights", "int4-weights"])
@pytest.mark.parametrize("is_calibrated", [False, True])
def test_it_ends_by_printing_size_and_error(tmp_path, capsys, mode, is_calibrated):
    model, args, path = Masked(), call(), tmp_path / "model.onnx"
    options = {"calibration": [args]} if is_calibrated else {}
    options |= {"output_names": ["y"], "report": True, "artifacts_dir": tmp_path}
    pt2onnx.export(model, args, path, quantize=mode, **options)
    text, (y,), expected = capsys.readouterr().out, Written(path).optimized().run(*args), model(*args).detach()
    assert f"size {path.stat().st_size / 1000:.1f} kB" in text and "against PyTorch" in text
    assert printed_error(text) == pytest.approx(float((y - expected).norm() / expected.norm()), rel=0.01)
    assert re.search(r"<td>layer\.weight</td><td>Gemm</td><td>\d bits", (tmp_path / "model.report.html").read_text())


def test_verify_holds_the_float_model_to_pytorch(capsys):
    export(None, io.BytesIO(), quantize="int4-weights", verify=True)
    text = capsys.readouterr().out
    assert "ok" in text and printed_error(text) > 0.01


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    export([call(), call()])
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    export([call(), call()])
    assert re.search(r"\[#+\.+\] 1/2", capsys.readouterr().err)


def test_a_saved_model(tmp_path, capsys, monkeypatch):
    model, calls = Masked(), [call() for _ in range(30)]
    torch.export.save(torch.export.export(model, call()), saved := tmp_path / "model.pt2")
    report = pt2onnx.convert(saved, quantize="int8", calibration=calls, output_names=["y"])
    assert report.files == (str(tmp_path / "model.onnx"),) and "QuantizeLinear" in report.nodes
    assert 0.001 < printed_error(capsys.readouterr().out) < 0.02
    with pytest.raises(pt2onnx.BadInputError, match="would destroy"):
        pt2onnx.convert(saved, saved, quantize="int8", calibration=calls)

    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=":")
    torch.save(calls, tmp_path / "calls.pt")
    flags = ["--quantize=int8", "--calibration", tmp_path / "calls.pt", "--output-name", "y", "--json"]
    result = json.loads(run_cli("convert", saved, "-o", tmp_path / "same.onnx", *flags).stdout)
    assert 0.001 < result["relative_errors"]["y"] < 0.02
    assert (tmp_path / "same.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()
