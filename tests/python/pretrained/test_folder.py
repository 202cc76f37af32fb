"""The output folder is whole or as it was, and the command says what it did."""

import json
import os
from pathlib import Path

import pytest

import pt2onnx
from harness import ROOT, run_cli
from harness.tiny_models import assert_generates
from pt2onnx._pretrained import folder, loading

FILES = ["config.json", "genai_config.json", "generation_config.json", "onnx/model.onnx", "onnx/model.onnx_data"]


def contents(path):
    return {name: (path / name).read_bytes() for name in folder.files_in(path)}


def test_only_the_models_settings_are_copied(gpt2, model_folder, package):
    for name in ("trainer_state.json", "notes.txt", "chat_template.jinja"):
        (model_folder / name).write_text("{}")
    pt2onnx.export_pretrained(model_folder, package)
    assert folder.files_in(package) == ["chat_template.jinja", *FILES]
    assert [name for name, data in contents(package).items() if os.fsencode(package.parent) in data] == []


def test_an_earlier_package_is_replaced_and_other_files_stay(gpt2, model_folder, package):
    pt2onnx.export_pretrained(model_folder, package, dtype="float16")
    (package / "onnx" / "mine.onnx").write_text("mine")
    pt2onnx.export_pretrained(model_folder, package)
    assert folder.files_in(package) == sorted([*FILES, "onnx/mine.onnx"])
    assert_generates(package, gpt2)


def test_a_package_that_differs_from_pytorch_is_not_written(gpt2, model_folder, package, monkeypatch):
    package.mkdir()
    (package / "config.json").write_text("earlier")
    gpt2.transformer.ln_f.weight *= 1.01
    monkeypatch.setattr(loading, "load_whole", lambda *_: gpt2)
    with pytest.raises(pt2onnx.VerificationError, match=r"\[mismatch\]"):
        pt2onnx.export_pretrained(model_folder, package, verify=True)
    assert contents(package) == {"config.json": b"earlier"}


@pytest.mark.parametrize("failing", range(5))
def test_a_failure_while_files_are_exchanged_undoes_all(failing, package, monkeypatch):
    package.mkdir()
    for name in ("config.json", "a", "kept"):
        (package / name).write_text("earlier")
    before, rename, calls = contents(package), Path.rename, []

    def rename_or_stop(path, target):
        calls.append(path)
        if len(calls) == failing + 1:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_or_stop)
    with pytest.raises(KeyboardInterrupt), folder.staged(package) as stage:
        for name in ("config.json", "a", "b"):
            (stage / name).write_text("later")
    assert contents(package) == before


def test_two_exports_do_not_share_a_folder(package):
    with folder.staged(package) as stage:
        with pytest.raises(pt2onnx.BadInputError, match="another export"), folder.staged(package):
            pass
        (stage / "config.json").touch()
    assert os.listdir(package.parent) == ["package"]


@pytest.mark.parametrize(
    ("output", "message"), [("model", "holds a PyTorch model"), ("model/config.json", "not a folder")]
)
def test_the_model_is_never_written_over(output, message, gpt2, model_folder, tmp_path):
    before = contents(model_folder)
    with pytest.raises(pt2onnx.BadInputError, match=message):
        pt2onnx.export_pretrained(model_folder, tmp_path / output)
    assert contents(model_folder) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "text-generaton"}, "did you mean `text-generation`"),
        ({"quantise": "int8"}, "did you mean `quantize`"),
        ({"quantize": "int3"}, "int3"),
        ({"state_as_io": True}, "no meaning for a package"),
        ({"trust_remote_code": "no"}, "True or False"),
    ],
)
def test_bad_options_are_refused_before_the_model_is_looked_for(options, message, package):
    with pytest.raises(pt2onnx.BadInputError, match=message):
        pt2onnx.export_pretrained("/no/such/folder", package, **options)


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PATH", str(ROOT / ".venv" / "bin"), prepend=os.pathsep)
    return lambda *arguments, **options: run_cli("pretrained", *arguments, **options)


def test_the_command_checks_the_package_and_says_how_to_run_it(command, gpt2, model_folder, package):
    printed = command(model_folder, "-o", package, "--metadata", "by=me").stdout
    assert "PyTorch chooses 12 of the 12 tokens too" in printed
    assert f"og.Model({str(package)!r})" in printed
    assert assert_generates(package, gpt2).get_modelmeta().custom_metadata_map["by"] == "me"


def test_the_command_reports_bad_arguments_as_json(command):
    result = json.loads(command("model", "--json", status=2).stdout)
    assert [item["code"] for item in result["diagnostics"]] == ["bad-argument"]
