import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ARCHIVES, ROOT, Written
from harness.command import program


def test_another_project_builds_against_the_installed_library(tmp_path):
    build = Path(program()).parent
    if not (build / "libpt2onnx.so").exists():
        pytest.skip("only a release build can be installed")
    prefix, example = tmp_path / "prefix", tmp_path / "example"
    for command in (
        ["cmake", "--install", build, "--prefix", prefix],
        ["cmake", "-S", ROOT / "examples" / "cpp", "-B", example, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["cmake", "--build", example],
        [example / "convert_example", ARCHIVES / "torch-2.13" / "conv_bn.pt2", tmp_path / "out.onnx"],
        [prefix / "bin" / "pt2onnx", "--version"],
    ):
        subprocess.run(command, check=True)
    written = Written(tmp_path / "out.onnx")
    assert written.opset == 17
    assert "LeakyRelu" in written.op_types
    assert "Relu" not in written.op_types


@pytest.mark.parametrize(
    ("hidden", "package"),
    [("-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=ONLY", "g++"), ("-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY", "libcli11-dev")],
)
def test_a_missing_prerequisite_is_named(hidden, package, tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", hidden, "-DPT2ONNX_LIBRARIES=system"]
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *nowhere], capture_output=True, text=True)
    assert f"sudo apt-get install {package}" in done.stderr


def test_the_readme_lists_the_packages_that_the_build_asks_for():
    listed = re.search(r"apt-get install ((?:.*\\\n)*.*)", (ROOT / "README.md").read_text())[1].split()
    asked = re.findall(
        r"^\s*(?:require|expect)\w*\(.* ([a-z][\w+-]+)\)$",
        "".join(path.read_text() for path in ROOT.glob("cmake/*.cmake")),
        re.MULTILINE,
    )
    assert len(asked) > 5
    assert set(asked) <= set(listed)


def check_installation(requirement, folder):
    """In a new environment without torch, both the command and the package convert a model."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    shutil.copyfile(ARCHIVES / "torch-2.13" / "conv_bn.pt2", folder / "model.pt2")
    in_python = "import pt2onnx; pt2onnx.convert('model.pt2', 'b.onnx')"
    for name, *arguments in (
        ["pip", "install", requirement],
        ["pt2onnx", "convert", "model.pt2", "-o", "a.onnx"],
        ["python", "-I", "-c", in_python],
    ):
        subprocess.run([folder / "venv" / "bin" / name, *arguments], cwd=folder, check=True)
    assert (folder / "a.onnx").read_bytes() == (folder / "b.onnx").read_bytes()
    assert not list(folder.glob("venv/lib/*/site-packages/torch"))
    assert "Conv" in Written(folder / "a.onnx").op_types


@pytest.mark.sweep
def test_pip_installs_from_the_repository(tmp_path):
    check_installation(f"git+{ROOT.as_uri()}", tmp_path)


@pytest.mark.sweep
def test_the_wheel_installs(tmp_path):
    subprocess.run(["make", "wheel"], cwd=ROOT, check=True)
    check_installation(max(ROOT.glob("dist/*.whl"), key=lambda path: path.stat().st_mtime), tmp_path)
