"""Provokes the codes that only the Python package has."""

import pytest
import torch
from torch import nn

import pt2onnx
from harness.capture import as_module
from pt2onnx.__main__ import main

X = torch.tensor([1.0, -2.0])


def warned(model, *args, **keywords):
    with pytest.warns(pt2onnx.ConversionWarning) as caught:
        pt2onnx.export(as_module(model).eval(), args, **keywords)
    return {item.message.diagnostic.code for item in caught if isinstance(item.message, pt2onnx.ConversionWarning)}


def raised(model, *args, **keywords):
    with pytest.raises(pt2onnx.Error) as caught:
        pt2onnx.export(as_module(model).eval(), args, **keywords)
    return {item.code for item in caught.value.diagnostics}


def test_a_model_that_cannot_be_captured():
    assert "capture-failed" in raised(lambda x: torch.tensor(list(x.numpy().tobytes())), X)


def test_checks_that_are_left_out():
    assert "unchecked" in warned(lambda x: x.sum() if x[0] > 0 else x, X, checks=False)


def test_state_that_is_no_tensor():
    class Remembers(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen = []

        def forward(self, x):
            self.seen.append(x)
            return sum(self.seen)

    assert "unpassable-state" in raised(Remembers(), X)


def test_verification_that_fails():
    assert "mismatch" in raised(nn.ReLU(), X, map_op={"aten::relu": "Abs"}, verify=True)
    assert "not-runnable" in raised(nn.ReLU(), X, map_op={"aten::relu": "com.example::Relu"}, verify=True)


def test_verification_that_finds_no_other_size(tmp_path, capsys):
    shapes = ({0: torch.export.Dim("n", min=1000, max=1001) * 97},)
    program = torch.export.export(nn.Unflatten(0, (-1, 97)), (torch.ones(97_000),), dynamic_shapes=shapes)
    torch.export.save(program, model := tmp_path / "model.pt2")
    pt2onnx.convert(model)
    assert main(["verify", str(model), str(model.with_suffix(".onnx"))]) == 0
    assert "warning[not-verified]" in capsys.readouterr().err


def test_axes_that_are_not_as_listed():
    names = {"input_names": ["a", "b"], "output_names": ["c"]}

    def totals(a, b):
        return torch.stack([a.sum(), b.sum()])

    axes = {"a": {0: "n"}, "b": {0: "n"}, "c": {0: "n"}}
    assert {"axis-renamed", "static-output-axis"} <= warned(totals, X, torch.ones(3), **names, dynamic_axes=axes)
