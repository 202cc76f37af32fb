import subprocess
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
