"""What a tool under tools/ writes is what the repository holds."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, run_cli
from harness.command import program
from two_pytorches import HAS_TORCHSCRIPT

#: A new generator is run whole unless it is listed here.
MARKS = {"generate_operator_page.py": [pytest.mark.sweep, pytest.mark.skipif(not HAS_TORCHSCRIPT, reason="it traces")]}
#: They read several releases of PyTorch or ONNX Runtime, and a test has only one. tests/python/program has the first.
CHECKED_IN_PART = {"generate_schemas.py", "generate_kernel_gaps.py", "generate_target_gaps.py"}
GENERATORS = [
    pytest.param(path.name, marks=MARKS.get(path.name, []))
    for path in sorted(ROOT.glob("tools/generate_*.py"))
    if path.name not in CHECKED_IN_PART
]


def content(path):
    """Releases of clang-format break lines differently."""
    return b"".join(path.read_bytes().split()) if path.suffix in (".cc", ".h") else path.read_bytes()


@pytest.mark.parametrize("name", GENERATORS)
def test_running_the_generator_changes_nothing(name, tmp_path):
    for folder in ("docs", "python", "src", "tools", "tests/python"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / ".clang-format", tmp_path)
    environment = {**os.environ, "PT2ONNX": program()}
    subprocess.run([sys.executable, "-B", tmp_path / "tools" / name], cwd=tmp_path, env=environment, check=True)
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert [str(path) for path in files if content(tmp_path / path) != content(ROOT / path)] == [], f"run tools/{name}"


def gaps_in(table):
    rows = [line.split() for line in table.splitlines() if not line.startswith("#")]
    return {(*row[:3], dtype) for row in rows for dtype in row[3:] or [""]}


def test_the_kernel_gaps_include_those_of_the_installed_runtime():
    tool = runpy.run_path(str(ROOT / "tools" / "generate_kernel_gaps.py"))
    table = (ROOT / "src" / "target" / "onnxruntime_gaps.txt").read_text()
    listed = gaps_in(table)
    found = gaps_in(tool["table"]([tool["release"]()]))
    assert {gap for gap in found - listed if (*gap[:2], "*", "") not in listed} == set()


@pytest.mark.sweep
@pytest.mark.parametrize("target", ["openvino", "opencv", "tensorrt"])
def test_a_targets_gaps_are_those_of_the_installed_runtime(target):
    script = f"import generate_target_gaps as tool; print(tool.table({target!r}, sorted(tool.PROBES)))"
    found = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=ROOT / "tools", text=True)
    assert gaps_in(found.strip()) == gaps_in((ROOT / "src" / "target" / f"{target}_gaps.txt").read_text())


def test_the_operator_page_has_the_registrys_operators_and_limits():
    """Its opsets take minutes to measure, which is left to `make sweep`."""
    overloads = json.loads(run_cli("ops", "--json").stdout)["operators"]
    names = {overload["name"].removeprefix("aten::").split(".")[0] for overload in overloads}
    head, _, lists = (ROOT / "docs" / "operators.md").read_text().partition("\n## ")
    assert f"{len(names)} operators, in {len(overloads)} overloads" in head
    assert set(re.findall(r"(?:^\| |^|, )`([\w:]+)`(?= \||,|$)", lists, re.MULTILINE)) >= names
    assert [overload for overload in overloads if overload["limit"].replace("|", "\\|") not in lists] == []
