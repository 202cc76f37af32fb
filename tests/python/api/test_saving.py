"""Files and streams that are written from Python."""

import _thread
import functools
import io
import json
import os
import shutil
import signal
import sys
import tempfile

import onnx
import pytest
import torch
from torch import nn

import pt2onnx
from harness import ARCHIVES
from pt2onnx import _core
from pt2onnx.__main__ import main
from pt2onnx._verify.page import _without_folders


@pytest.fixture(scope="module")
def program():
    return pt2onnx.export(nn.Linear(64, 64).eval(), (torch.ones(1, 64),))


@pytest.fixture
def model(tmp_path):
    return shutil.copyfile(ARCHIVES / "torch-2.13" / "conv_bn.pt2", tmp_path / "model.pt2")


class Trickle(io.RawIOBase):
    def __init__(self):
        self.taken = b""

    def write(self, data):
        self.taken += bytes(data[:1000])
        return min(len(data), 1000)


def test_a_stream_has_the_whole_model_when_save_returns(program, tmp_path):
    with open(tmp_path / "model.onnx", "wb") as file:
        program.save(file)
        assert onnx.load(file.name) == program.model_proto
    program.save(trickle := Trickle())
    assert trickle.taken == (tmp_path / "model.onnx").read_bytes()


def test_an_open_temporary_file_sees_the_model(program):
    with tempfile.NamedTemporaryFile() as file:
        program.save(file.name)
        assert onnx.load_from_string(file.read()) == program.model_proto
        pt2onnx.export(nn.ReLU(), (torch.ones(1),), file.name)
        file.seek(0)
        assert [node.op_type for node in onnx.load_from_string(file.read()).graph.node] == ["Relu"]


def test_a_stream_that_fails_is_a_bad_input(program):
    (closed := io.BytesIO()).close()
    with open("/dev/full", "wb", buffering=0) as full:
        for destination in (io.StringIO(), closed, full, None, 3, "a\0b", "\ud800"):
            with pytest.raises(pt2onnx.BadInputError):
                program.save(destination)


def test_convert_takes_only_paths(model):
    for arguments in [(model, io.BytesIO()), (nn.ReLU(), "model.onnx"), (None,)]:
        with pytest.raises(pt2onnx.BadInputError, match="has to be a path"):
            pt2onnx.convert(*arguments)


def test_a_path_need_not_be_utf8(model):
    pt2onnx.convert(os.fsencode(model), output := os.fsencode(model.parent) + b"/caf\xe9.onnx")
    assert os.path.exists(output)


def test_ctrl_c_keeps_the_earlier_file(model):
    """No Python code runs between the two calls, so the signal is still pending when the writing begins."""
    (output := model.with_suffix(".onnx")).write_text("earlier")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    convert = functools.partial(_core.convert, str(model), str(output), _core.Options())
    calls = [functools.partial(_thread.interrupt_main), convert]
    try:
        with pytest.raises(KeyboardInterrupt):
            list(map(functools.partial.__call__, calls))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert output.read_text() == "earlier"


def test_export_does_not_write_over_its_lowerings(tmp_path):
    (functions := tmp_path / "ops.txt").write_text(
        '<domain: "aten", opset_import: ["" : 13]> relu (x) => (y) { y = Relu(x) }'
    )
    with pytest.raises(pt2onnx.BadInputError, match="would destroy"):
        pt2onnx.export(nn.ReLU(), (torch.ones(2),), functions, lowerings=[functions])


def test_the_report_is_not_written_over_an_input(model, capsys):
    torch.export.save(torch.export.export(nn.Linear(64, 64), (torch.ones(1, 64),)), model)
    files = pt2onnx.convert(model, external_data=True).files
    for path in (str(model), *files):
        size = os.path.getsize(path)
        assert main(["verify", str(model), files[0], "--report", path, "--json"]) == 2
        assert "would destroy" in json.loads(capsys.readouterr().out)["diagnostics"][0]["message"]
        assert os.path.getsize(path) == size


def test_neither_the_report_nor_the_model_has_a_local_path(tmp_path):
    class Drops(nn.Module):
        def forward(self, x):
            return nn.functional.dropout(x, training=True)

    with pytest.warns(pt2onnx.ConversionWarning):
        pt2onnx.export(Drops(), (torch.ones(2, 4),), tmp_path / "m.onnx", report=True, artifacts_dir=tmp_path)
    assert os.path.basename(__file__) in (tmp_path / "m.report.html").read_text()
    for path in tmp_path.iterdir():
        for folder in (os.path.dirname(__file__), tmp_path, sys.prefix):
            assert os.fsencode(folder) not in path.read_bytes()


def test_folders_leave_messages_and_names_of_nodes_stay(tmp_path):
    message = f"Load model from {tmp_path}/my models/m.onnx failed at `/layer1/0/Conv`, n/2, see https://a.b/usr/c"
    assert _without_folders(message) == message.replace(f"{tmp_path}/my models/", "")
