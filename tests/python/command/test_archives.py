"""The files in tests/archives, saved by many versions of PyTorch, against the outputs recorded with them."""

import re
import subprocess

import pytest
import torch

from harness import ARCHIVES, ROOT, Written, assert_same, run_cli
from harness.archives import input_flags, recorded
from harness.command import program

COARSE = re.compile("quant|autocast|dtypes")  # Their results pass through 8 or 16 bits.


@pytest.mark.parametrize("name", sorted(str(path.relative_to(ARCHIVES)) for path in ARCHIVES.glob("torch-*/*.pt*")))
def test_gives_the_recorded_outputs(name, tmp_path):
    path = ARCHIVES / name
    run_cli(
        "convert", path, "-o", tmp_path / "model.onnx", "--drop-state", *input_flags(path)
    )  # Each set is a first run.
    written = Written(tmp_path / "model.onnx")
    for number in (0, 1):
        inputs = [torch.tensor(array) for array in recorded(path, f"set{number}_input")]
        if len(inputs) > len(written.graph.input):  # torch.export fixes Python numbers, so they are not inputs.
            inputs = [tensor for tensor in inputs if tensor.ndim]
        expected = [torch.tensor(array) for array in recorded(path, f"set{number}_output")]
        assert_same(written.run(*inputs), expected, rtol=1e-3, atol=5e-2 if COARSE.search(name) else 1e-5)


def test_another_build_writes_the_bytes_of_the_release_build(tmp_path):
    """`make sanitize` tests a build by Clang, and the release build is by GCC."""
    release = ROOT / "build" / "release" / "pt2onnx"
    if not release.exists() or release.samefile(program()):
        pytest.skip("the release build is the one being tested")
    for path in sorted(ARCHIVES.glob("torch-2.13/*.pt*")):
        run_cli("convert", path, "-o", tmp_path / "ours.onnx", *input_flags(path))
        subprocess.run([release, "convert", path, "-o", tmp_path / "release.onnx", *input_flags(path)], check=True)
        assert (tmp_path / "ours.onnx").read_bytes() == (tmp_path / "release.onnx").read_bytes(), path


@pytest.mark.parametrize("name", sorted(path.name for path in ARCHIVES.glob("not-programs/*")))
def test_a_file_without_a_program_is_explained(name, tmp_path):
    done = run_cli("convert", ARCHIVES / "not-programs" / name, "-o", tmp_path / "model.onnx", status=2)
    assert "torch.export.save" in done.stderr
    assert not list(tmp_path.iterdir())
