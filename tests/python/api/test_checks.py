"""Assumptions of a saved program: each is proved, or checked when the file runs."""

import json

import pytest
import torch
import torch.nn.functional as F
from torch import randn
from torch.export import Dim

import pt2onnx
from harness import Written, assert_same, run_cli
from harness.capture import as_module


def saved(model, example, folder):
    shapes = (({0: Dim.DYNAMIC},),)
    torch.export.save(torch.export.export(as_module(model), (example,), dynamic_shapes=shapes), folder / "model.pt2")
    return folder / "model.pt2"


def converted(path, *arguments):
    done = run_cli("convert", path, "--input", "x:float32[n,3]", "-o", path.with_suffix(".onnx"), *arguments)
    return Written(path.with_suffix(".onnx"), done.stderr).optimized()


def padded(x):
    return F.pad(x, (0, 0, 0, -x.shape[0] % 4)).mean(0) if x.shape[0] % 4 else x.mean(0)


def large(x):
    return x * 2 if x.shape[0] > 4 else x + 100


@pytest.mark.parametrize(("model", "right", "stopped"), [(padded, 12, 6), (large, 5, 3)])
def test_a_guard_becomes_a_named_check(model, right, stopped, tmp_path):
    path = saved(model, randn(8, 3), tmp_path)
    written = converted(path)
    assert_same(written.run(x := randn(right, 3)), model(x))
    [check] = json.loads(run_cli("inspect", path, "--input", "x:float32[n,3]", "--json").stdout)["checks"]
    assert "n" in check["condition"] and check["condition"] in written.stop(randn(stopped, 3))
    assert str(tmp_path) not in str(written.model)

    unchecked = converted(path, "--no-checks")
    assert "warning[unchecked]" in unchecked.stderr and "pt2onnx check" not in str(unchecked.model)


@pytest.mark.parametrize("model", [lambda x: x.relu(), lambda x: x.reshape(-1)], ids=["plain", "flat"])
def test_a_batch_of_one_keeps_working(model, tmp_path):
    assert_same(converted(saved(model, randn(5, 3), tmp_path)).run(x := randn(1, 3)), model(x))


def test_a_squeeze_is_checked_only_where_its_rank_matters(tmp_path):
    def axes(model):
        traced = torch.jit.trace(model, randn(4, 3))
        pt2onnx.export(traced, (randn(4, 3),), tmp_path / "model.onnx", input_names=["x"], dynamic_axes={"x": [0]})
        return Written(tmp_path / "model.onnx")

    axes(lambda x: x.squeeze().softmax(0)).stop(randn(1, 3))
    assert_same(axes(lambda x: x.squeeze().sum()).run(x := randn(1, 3)), x.sum())


def test_a_trace_does_not_drop_rows(tmp_path):
    torch.jit.trace(lambda x: torch.stack(x.unbind(0)).sum(0), randn(4, 3)).save(str(tmp_path / "model.pt"))
    converted(tmp_path / "model.pt").stop(randn(7, 3))


def test_fixed_sizes_need_no_checks():
    assert pt2onnx.export(as_module(padded), (randn(6, 3),), capture="torch.export").report.checks == ()
