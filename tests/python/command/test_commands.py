import json
import os
import sys
from pathlib import Path

import onnx
import pytest
import torch

from harness import ARCHIVES, Written, run_cli


def save(module, args, path):
    torch.export.save(torch.export.export(module.eval(), args), path)
    return path


@torch.library.custom_op("pt2onnx_tests::mystery", mutates_args=())
def mystery(x: torch.Tensor) -> torch.Tensor:
    return x + 1


mystery.register_fake(torch.empty_like)


class Inner(torch.nn.Module):
    def forward(self, x):
        return mystery(x) + mystery(x * 2)


class Unsupported(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x):
        return self.inner(x), torch.linalg.eigvals(x).real


@pytest.fixture(scope="module")
def unsupported(tmp_path_factory):
    return save(Unsupported(), (torch.ones(3, 3),), tmp_path_factory.mktemp("unsupported") / "model.pt2")


def test_convert_writes_beside_the_model_and_sums_up(small):
    done = run_cli("convert", small)
    written = Written(small.with_suffix(".onnx"))
    assert written.opset == 20
    assert f"opset 20, {len(written.nodes)} node" in done.stdout
    assert f"{written.graph.input[0].name}: float32[" in done.stdout
    assert done.stderr == ""


def test_quiet_prints_nothing(small):
    done = run_cli("convert", "--quiet", small)
    assert (done.stdout, done.stderr) == ("", "")


def test_json_describes_the_file(small):
    report = json.loads(run_cli("convert", "--input", "image", "--output-name", "scores", small, "--json").stdout)
    out = small.with_suffix(".onnx")
    assert (report["ok"], report["opset"], report["diagnostics"]) == (True, 20, [])
    assert [port["name"] for port in report["inputs"] + report["outputs"]] == ["image", "scores"]
    assert report["files"] == [{"path": str(out), "bytes": out.stat().st_size}]
    assert sum(report["nodes"].values()) == len(Written(out).nodes)


def test_any_file_name_will_do(small):
    odd = small.rename(small.with_name("mödel ➜ v1"))
    run_cli("convert", odd.name, cwd=odd.parent)
    assert Written(odd.with_name("mödel ➜ v1.onnx")).op_types


def test_one_run_lists_every_unsupported_operator(unsupported, tmp_path):
    done = run_cli("convert", unsupported, "-o", tmp_path / "out.onnx", "--json", status=1)
    errors = {error["operator"].split(".")[0]: error for error in json.loads(done.stdout)["diagnostics"]}
    assert errors.keys() == {"pt2onnx_tests::mystery", "aten::linalg_eigvals"}
    error = errors["pt2onnx_tests::mystery"]
    assert (error["code"], error["count"], error["module"]) == ("unsupported-operator", 2, "inner")
    assert (Path(error["file"]).name, error["line"]) == (Path(__file__).name, Inner.forward.__code__.co_firstlineno + 1)
    assert error["help"]
    assert "(2 times)" in done.stderr
    assert f"{error['file']}:{error['line']}, module inner" in done.stderr


def test_a_refusal_leaves_an_earlier_output(unsupported, tmp_path):
    (tmp_path / "out.onnx").write_text("earlier")
    run_cli("convert", unsupported, "-o", tmp_path / "out.onnx", status=1)
    assert (tmp_path / "out.onnx").read_text() == "earlier"


def test_an_opset_too_old_names_the_oldest_that_works(tmp_path):
    model = ARCHIVES / "torch-2.13" / "nonzero.pt2"
    done = run_cli("convert", model, "-o", tmp_path / "out.onnx", "--opset", 7, "--json", status=1)
    oldest = json.loads(done.stdout)["oldest_opset"]
    assert f"the whole model converts is {oldest}" in done.stderr
    assert json.loads(run_cli("inspect", model, "--json").stdout)["oldest_opset"] == oldest
    run_cli("convert", model, "-o", tmp_path / "out.onnx", "--opset", oldest - 1, status=1)
    run_cli("convert", model, "-o", tmp_path / "out.onnx", "--opset", oldest)


def test_inspect_shows_the_model_and_writes_nothing(small):
    text = run_cli("inspect", small).stdout
    for expected in ("Inputs", "Outputs", "running_mean: float32[", "aten::conv2d", "oldest opset that works is 7"):
        assert expected in text
    assert os.listdir(small.parent) == [small.name]


def test_inspect_marks_what_is_unsupported(unsupported):
    operators = json.loads(run_cli("inspect", unsupported, "--json", status=1).stdout)["operators"]
    assert {use["name"].split(".")[0]: use["count"] for use in operators if not use["supported"]} == {
        "aten::linalg_eigvals": 1,
        "pt2onnx_tests::mystery": 2,
    }


def test_inspect_lists_the_operators_of_a_script_whose_inputs_are_unknown():
    done = run_cli("inspect", ARCHIVES / "torch-2.13" / "conv_bn.scripted.pt", "--json", status=2)
    operators = {use["name"]: use["supported"] for use in json.loads(done.stdout)["operators"]}
    assert {"aten::conv2d", "aten::batch_norm", "aten::linear"} <= operators.keys()
    assert all(operators.values())
    assert "--input" in done.stderr


def test_ops_filters_by_pattern():
    listed = [line.split()[0] for line in run_cli("ops", "MAX*2d").stdout.splitlines()]
    assert "aten::max_pool2d" in listed
    assert all("max" in name and "2d" in name for name in listed)
    assert [entry["name"] for entry in json.loads(run_cli("ops", "max*2d", "--json").stdout)["operators"]] == listed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--opset", 6], f"7 to {onnx.defs.onnx_opset_version()}"),
        (["--opset", 99], f"7 to {onnx.defs.onnx_opset_version()}"),
        (["--opset", "new"], "--opset"),
        (["--frobnicate"], "--frobnicate"),
        (["--metadata", "novalue"], "KEY=VALUE"),
        (["--metadata", "a=1", "--metadata", "a=2"], "twice"),
        (["--avoid", "Gelu,Jelly"], "Jelly"),
        (["--input", "x:float33[1]"], "float33"),
        (["--input", "x", "--output-name", "x"], "twice"),
        (["--example-inputs", "missing.pt"], "missing.pt"),
    ],
)
def test_bad_arguments(small, flags, message):
    done = run_cli("convert", small, *flags, "--json", status=2)
    assert message in done.stderr
    assert message in json.loads(done.stdout)["diagnostics"][0]["message"]
    assert os.listdir(small.parent) == [small.name]


def test_unreadable_models(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "No such file" in run_cli("convert", tmp_path / "missing.pt2", status=2).stderr
    assert "is a folder" in run_cli("convert", tmp_path, status=2).stderr
    assert "not a regular file" in run_cli("inspect", tmp_path / "pipe", status=2).stderr


def test_help():
    assert "command" in run_cli(status=2).stderr
    assert "torch.export.save" in run_cli("--help").stdout
    assert "NAME:DTYPE[DIMS]" in run_cli("convert", "--help").stdout


def test_names_from_the_model_cannot_act_on_a_terminal(tmp_path):
    name = "a\x1b[2J\u202e\nb"

    class Sly(torch.nn.Module):
        def forward(self, x):
            return {name: x + 1}

    model = save(Sly(), (torch.ones(1),), tmp_path / "sly.pt2")
    for command in ("convert", "inspect"):
        assert r"a\x1b[2J\u202e\x0ab" in run_cli(command, model).stdout
        text = run_cli(command, model, "--json").stdout
        assert text.isascii()
        assert json.loads(text)["outputs"][0]["name"] == name


def test_verify_hands_over_to_the_installed_package_and_not_to_the_working_folder(tmp_path):
    for folder, text in (("installed", "import sys; print(sys.argv[1:]); sys.exit(7)"), ("work", "print('wrong')")):
        (tmp_path / folder / "pt2onnx").mkdir(parents=True)
        (tmp_path / folder / "pt2onnx" / "__init__.py").touch()
        (tmp_path / folder / "pt2onnx" / "__main__.py").write_text(text)
    environment = {"PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(tmp_path / "installed")}
    done = run_cli("verify", "a b.pt2", "--json", status=7, cwd=tmp_path / "work", env=environment)
    assert done.stdout == "['verify', 'a b.pt2', '--json']\n"
