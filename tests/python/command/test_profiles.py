"""Targets as data: the list, users' profiles, and what a target's limits do to a conversion."""

import json

import pytest
import torch
import torch.nn.functional as F

import pt2onnx
from harness import ARCHIVES, run_cli
from harness.api import agrees, exported

MODEL = ARCHIVES / "torch-2.13" / "conv_bn.pt2"
NAMES = ["onnxruntime", "tensorrt", "openvino", "opencv", "opencv4", "rknn", "qnn"]
X = torch.randn(2, 3, 4, 4)


@pytest.fixture
def profile(tmp_path):
    def write(**keys):
        (path := tmp_path / "npu.json").write_text(json.dumps({"profile_version": 1, "name": "NPU", **keys}))
        return path

    return write


def test_the_list_says_what_was_run():
    targets = json.loads(run_cli("targets", "--json").stdout)["targets"]
    assert [target["name"] for target in targets] == NAMES
    assert [target["name"] for target in targets if target["evidence"].startswith("not run")] == ["rknn", "qnn"]
    assert [line.split()[0] for line in run_cli("targets").stdout.splitlines()[1:]] == NAMES


def test_inspect_gives_the_verdict_of_convert_for_each_target(tmp_path):
    model = ARCHIVES / "torch-2.13" / "dynamic_batch.pt2"
    verdicts = {
        item["name"]: item["converts"] for item in json.loads(run_cli("inspect", model, "--json").stdout)["targets"]
    }
    assert set(verdicts.values()) == {True, False}
    for name in NAMES:
        assert verdicts[name] == (
            run_cli("convert", model, "-o", tmp_path / "m.onnx", "--target", name, status=None).returncode == 0
        )


def test_the_default_file_spells_out_attributes_and_types():
    graph = exported(lambda x: F.interpolate(x, scale_factor=2).split(1)[1].exp(), X).model_proto.graph
    attributes = {node.op_type: {item.name for item in node.attribute} for node in graph.node}
    assert "mode" in attributes["Resize"] and "axis" in attributes["Split"]
    declared = {item.name: [size.dim_value for size in item.type.tensor_type.shape.dim] for item in graph.value_info}
    assert [declared[node.input[0]] for node in graph.node[1:]] == [[2, 3, 8, 8], [1, 3, 8, 8]]


def test_a_target_picks_its_opset_and_knows_its_range():
    assert exported(torch.exp, X, target="RKNN").report.opset == 19
    with pytest.raises(pt2onnx.BadInputError, match="RKNN does not read opset 20"):
        exported(torch.exp, X, target="rknn", opset_version=20)
    with pytest.raises(pt2onnx.BadInputError, match="the nearest are `openvino`"):
        exported(torch.exp, X, target="open-vino")


def test_only_the_listed_operators_are_written(profile):
    operators = ["Mul", "Add", "Div", "Erf"]
    assert set(agrees(F.gelu, X, target=profile(operators=operators)).report.nodes) == set(operators)


def test_only_the_form_that_is_lacked_is_decomposed(profile):
    def pads(x):
        return F.pad(x, (1, 1)), F.pad(x, (1, 1, 0, 0), "reflect")

    assert agrees(pads, X, target=profile(lacks=["Pad mode!=constant rank>3"])).report.nodes == {"Pad": 1, "Gather": 1}
    assert agrees(pads, X, target=profile(lacks=["Pad mode!=constant rank>4"])).report.nodes == {"Pad": 2}


@pytest.mark.parametrize("lacks", [["Exp"], ["* output.size>10"]])
def test_a_refusal_names_the_operator_and_the_line(lacks, profile):
    with pytest.raises(
        pt2onnx.ConversionError, match=r"\[no-kernel\]: aten::exp needs Exp.*NPU lacks.*\n.*test_profiles.py:"
    ):
        exported(lambda x: x.exp(), X, target=profile(lacks=lacks))


def test_operators_that_stand_in_for_each_other_end_in_a_refusal(profile):
    with pytest.raises(pt2onnx.ConversionError, match="no-kernel"):
        exported(lambda x: x.repeat(2, 1, 1, 1), X, target=profile(lacks=["Tile rank>0", "Expand rank>0"]))


@pytest.mark.parametrize(
    ("function", "target", "axes", "message"),
    [
        (torch.exp, "rknn", [{0: "n"}], "needs fixed sizes"),
        (lambda x: x[x > 0], "qnn", [], "depends on the data"),
        (lambda x: x.double(), "openvino", [], "has no float64"),
        (lambda x: (x.double() * 0.7).floor().float(), "openvino", [], "could give another result"),
        (lambda x: x.long() + 2**40, "openvino", [], "32-bit integers"),
        (lambda x: x.long() * 1103515245 % 7, "openvino", [], "32-bit integers"),
    ],
)
def test_limits(function, target, axes, message):
    with pytest.raises(pt2onnx.ConversionError, match=message) as refused:
        exported(function, X, axes=axes, target=target)
    assert refused.value.diagnostics[0].code == "target-limit"


def test_float64_between_float32_values_is_narrowed():
    assert agrees(lambda x: x.double().sin().float(), X, target="openvino").report.nodes == {"Sin": 1}


EVEN = torch.randn(6, 3)


def halves(x):
    return x[::2] if x.shape[0] % 2 == 0 else x


def test_a_check_that_the_target_cannot_enforce_is_a_refusal():
    with pytest.raises(pt2onnx.ConversionError, match="n%2 == 0") as refused:
        exported(halves, EVEN, axes=[{0: "n"}], target="tensorrt", capture="torch.export")
    assert refused.value.diagnostics[0].code == "unenforceable-check"
    with pytest.warns(UserWarning, match="unchecked"):
        agrees(halves, EVEN, axes=[{0: "n"}], target="tensorrt", capture="torch.export", checks=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_is_read_however_it_was_saved(encoding, tmp_path):
    text = '// Für uns\r\n{"profile_version": 1, "extends": "rknn", "newest_opset": 13,}\r\n'
    (path := tmp_path / "my npu").write_bytes(text.encode(encoding))
    assert json.loads(run_cli("inspect", MODEL, "--target", path, "--json").stdout)["opset"] == 13


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"profile_version": 2}, "`profile_version` has to be 1"),
        ({"lack": []}, "the nearest are `lacks`"),
        ({"lacks": "Exp"}, "in `lacks`, it has to be a list"),
        ({"lacks": ["Layernorm"]}, "the nearest are `LayerNormalization`"),
        ({"lacks": ["Resize mod=cubic"]}, "the nearest are `mode`"),
        ({"lacks": ["Resize rank=four"]}, "wrong kind"),
        ({"lacks": ["Resize mode = cubic"]}, "is no test"),
        ({"quirks": {"32-bit-integer": True}}, "`32-bit-integers`"),
        ({"extends": "hailo"}, "there is no target `hailo`"),
        ({"opset": 11, "oldest_opset": 12}, "does not lie between"),
        ({"evidence": "x" * 2**20}, "larger than the limit"),
    ],
)
def test_a_bad_profile_gets_its_cause(keys, message, profile):
    assert message in run_cli("inspect", MODEL, "--target", profile(**keys), status=2).stderr


def test_a_profile_is_not_overwritten(profile):
    assert "would destroy" in run_cli("convert", MODEL, "--target", profile(), "-o", profile(), status=2).stderr
