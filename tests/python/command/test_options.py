"""Each option means the same as a flag and as a keyword, however it is typed."""

import json
import pickle

import numpy as np
import pytest

import pt2onnx
from harness import run_cli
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
        {"output_names": {"a", "b"}},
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
