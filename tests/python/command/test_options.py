"""Each option means the same as a flag and as a keyword, however it is typed."""

import json
import pickle

import numpy as np
import pytest
import torch

import pt2onnx
from harness import ARCHIVES, run_cli
from harness.capture import save
from pt2onnx._options import make_options


@pytest.mark.parametrize(
    ("keywords", "field", "stored"),
    [
        ({}, "state_as_io", None),
        ({"state_as_io": False}, "state_as_io", False),
        ({"state_as_io": True}, "state_as_io", True),
        ({}, "no_checks", False),
        ({"checks": False}, "no_checks", True),
        ({"checks": None}, "no_checks", False),
        ({"export_params": 0}, "no_params", True),
        ({"spec_only": np.True_}, "spec_only", True),
        ({"opset_version": np.int64(13)}, "opset", 13),
        ({"dtype": np.float16}, "dtype", "float16"),
        ({"dump": b"caf\xe9"}, "dump", "caf\udce9"),
        ({"lowerings": "ops.txt"}, "lowering_files", ["ops.txt"]),
        ({"output_names": iter("ab")}, "output_names", ["a", "b"]),
        ({"map_op": {"a::b": "c::D"}}, "operator_mappings", ["a::b=c::D"]),
    ],
)
def test_a_keyword_sets_its_field(keywords, field, stored):
    assert getattr(make_options(**keywords), field) == stored


@pytest.mark.parametrize(
    "keywords",
    [
        {"checks": "no"},
        {"opset_version": "13"},
        {"opset_version": 2**70},
        {"output_names": "scores"},
        {"output_names": {"a"}},
        {"metadata": {"epoch": 3}},
        {"custom_opsets": {"com.example": "1"}},
        {"map_op": ["a::b=c::D"]},
        {"example_inputs": (1, 2)},
        {"dump": "a\0b"},
    ],
    ids=str,
)
def test_a_bad_value_names_its_keyword(small, keywords):
    with pytest.raises(pt2onnx.BadInputError, match=next(iter(keywords))):
        pt2onnx.convert(small, **keywords)


@pytest.mark.parametrize(
    ("typed", "meant"), [("no_checks", "checks=False"), ("opset", "opset_version"), ("metdata", "metadata")]
)
def test_an_unknown_keyword_leads_to_the_right_one(small, typed, meant):
    with pytest.raises(pt2onnx.BadInputError, match=f"did you mean `{meant}`") as caught:
        pt2onnx.convert(small, **{typed: 1})
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), TypeError)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--state-as-io", "--drop-state"], "excludes"),
        (["--aten-only", "--aten-fallback"], "excludes"),
        (["--opset", "0x10"], "not a whole number"),
        (["--opset", 11, "--opset", 13], "--opset"),
        (["--custom-opset", "a=1", "--custom-opset", "a=2"], "twice"),
        (["--example-inputs", ""], "empty"),
        (["-o", ""], "empty"),
    ],
)
def test_flags_that_cannot_all_be_obeyed(small, flags, message):
    assert message in run_cli("convert", small, *flags, status=2).stderr


def test_numbers_are_decimal(small):
    assert json.loads(run_cli("convert", small, "--opset", "013", "--json").stdout)["opset"] == 13


def test_a_model_of_fixed_sizes_has_no_checks(small):
    assert json.loads(run_cli("inspect", small, "--json").stdout)["checks"] == []
    assert pt2onnx.convert(small).checks == ()


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--shapes=x:1x3"], "--input 'x:float32["),
        (["inputshape=[1,3]"], "--input 'x:float32["),
        (["--opset_version", 11], "--opset N"),
        (["-opset=11"], "--opset N"),
        (["-o=out.onnx"], "-o OUT"),
        (["out.onnx"], "-o out.onnx"),
        (["--fp16"], "--dtype float16"),
        (["--output-names", "y"], "--output-name NAME"),
        (["--input", "x:float32[1,", "3]"], "quote"),
    ],
)
def test_a_foreign_flag_gets_our_spelling(small, flags, advice):
    assert advice in run_cli("convert", small, *flags, status=2, cwd=small.parent).stderr
    assert list(small.parent.iterdir()) == [small]


def test_a_short_name_for_float16(small):
    assert "float16" in run_cli("convert", small, "--dtype", "fp16").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--map-op", "aten::Conv2D=com.example::Fast"], "the model has `aten::conv2d`"),
        (["--map-op", "aten::nothing=com.example::Fast"], "`aten::nothing` was not used"),
        (["--map-op", "aten::conv2d=a::One", "--map-op", "aten::conv2d=a::Two"], "`aten::conv2d` was not used"),
        (["--lowerings", "ops.txt"], "`mylib::twice` was not used"),
        (["--custom-opset", "com.example=2"], "`com.example` has no effect"),
        (["--example-inputs", ARCHIVES / "nested.inputs.pt"], "no effect on a .pt2"),
        (["--caffe2-int8"], "nothing quantized"),
    ],
)
def test_an_option_without_effect_is_reported(small, flags, message):
    function = '<domain: "mylib", opset_import: ["" : 13]> twice (x) => (y) { y = Add(x, x) }'
    small.with_name("ops.txt").write_text(function)
    stderr = run_cli("convert", small, *flags, cwd=small.parent).stderr
    assert stderr.count("warning[unused-option]") == 1
    assert message in stderr


def test_an_option_with_effect_is_not(small):
    assert run_cli("convert", small, "--map-op", "aten::conv2d=a::Conv", "--custom-opset", "a=2").stderr == ""


def test_output_names_that_are_joined_by_commas_are_reported(tied, tmp_path):
    assert "names one output" in run_cli("convert", tied[1], "-o", tmp_path / "m.onnx", "--output-name", "a,b").stderr


def test_float16_for_a_model_without_float32_is_reported(tmp_path):
    model, *_ = save("pt2", torch.nn.Linear(2, 2).double(), (torch.ones(2).double(),), [(2,)], tmp_path)
    assert "narrows only float32" in run_cli("convert", model, "--dtype", "float16").stderr
