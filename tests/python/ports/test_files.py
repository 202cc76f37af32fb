"""What docs/command-line.md promises about the files, on each port's side of the operating system."""

import json
import shutil
import subprocess

import pytest

from harness import ARCHIVES, run_cli

pytestmark = pytest.mark.sweep

MODEL = "модель.pt2"


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    """The model's bytes as ONNX, in a working folder that has only the model."""
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(ARCHIVES / "torch-2.13" / "lstm.pt2", MODEL)
    run_cli("convert", MODEL, "-o", "own.onnx")
    data = (tmp_path / "own.onnx").read_bytes()
    (tmp_path / "own.onnx").unlink()
    return data


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != MODEL}


def test_the_output_is_named_after_the_model(port, expected, tmp_path):
    (tmp_path / "модель.onnx").write_text("earlier")
    report = json.loads(port.run("convert", MODEL, "--json").stdout)
    assert [file["path"] for file in report["files"]] == ["модель.onnx"]
    assert contents(tmp_path) == {"модель.onnx": expected}


def test_a_path_may_be_long(port, expected, tmp_path):
    (folder := tmp_path.joinpath(*["長" * 50] * 6)).mkdir(parents=True)
    port.run("convert", MODEL, "-o", folder.relative_to(tmp_path) / "out.onnx")
    assert contents(folder) == {"out.onnx": expected}


def test_standard_output_takes_the_bytes_as_they_are(port, expected, tmp_path):
    assert port.run("convert", MODEL, "-o", "-").stdout == expected
    with open("out.onnx", "wb") as file:
        port.run("convert", MODEL, "-o", "-", stdout=file)
    assert contents(tmp_path) == {"out.onnx": expected}


def test_messages_do_not_mix_with_the_model(port):
    if port.name == "windows":  # Wine cannot look into a file that Linux has opened for it.
        line = ["wine", "cmd", "/c", "Z:" + port.command()[-1].replace("/", "\\"), "convert", MODEL, "-o", "-"]
        assert subprocess.run([*line, ">out.onnx", "2>&1"], env=port.environment).returncode == 2
        return
    with open("out.onnx", "wb") as file:
        port.run("convert", MODEL, "-o", "-", stdout=file, stderr=subprocess.STDOUT, status=2)


@pytest.mark.parametrize("output", [MODEL, f"./{MODEL}", "link.onnx"])
def test_the_model_is_not_overwritten(port, output, tmp_path):
    (tmp_path / "link.onnx").hardlink_to(tmp_path / MODEL)
    assert b"would destroy the input" in port.run("convert", MODEL, "-o", output, status=2).stderr


def test_a_damaged_weight_leaves_the_earlier_files(port, tmp_path):
    model = bytearray((ARCHIVES / "torch-2.13" / "conv_bn.pt2").read_bytes())
    start = model.index(b"data/weights/weight_0")
    model[model.index(b"PK\7\10", start) - 1] ^= 1
    (tmp_path / MODEL).write_bytes(model)
    earlier = {"out.onnx": b"earlier", "out.onnx.data": b"weights"}
    for name, data in earlier.items():
        (tmp_path / name).write_bytes(data)
    port.run("convert", MODEL, "-o", "out.onnx", "--external-data", status=2)
    assert contents(tmp_path) == earlier


def test_an_empty_file_is_filled_for_whoever_holds_it(port, expected):
    with open("out.onnx", "w+b") as holder:
        port.run("convert", MODEL, "-o", "out.onnx")
        assert holder.read() == expected


def test_a_private_file_stays_private(port, tmp_path):
    (output := tmp_path / "out.onnx").write_text("earlier")
    output.chmod(0o600)
    port.run("convert", MODEL, "-o", "out.onnx")
    others = 0o007 if port.name == "windows" else 0o077  # Wine has the group stand for SYSTEM.
    assert output.stat().st_mode & others == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent é.pt2"], "cannot read `absent é.pt2`: "),
        ([MODEL, "-o", "absent é/out.onnx"], "cannot write `absent é/out.onnx`: "),
        ([MODEL, "-o", "."], "cannot write `.`: Is a directory"),
    ],
)
def test_a_bad_path_is_named(port, arguments, message, tmp_path):
    assert message in port.run("convert", *arguments, status=2).stderr.decode()
    assert contents(tmp_path) == {}


def test_windows_ignores_case_and_has_its_own_devices(windows, tmp_path):
    assert b"would destroy the input" in windows.run("convert", MODEL, "-o", MODEL.upper(), status=2).stderr
    windows.run("convert", f".\\{MODEL}", "-o", "NUL")
    assert contents(tmp_path) == {}
