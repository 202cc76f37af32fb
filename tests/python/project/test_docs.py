"""The docs' commands run, and their links and lists of options are whole."""

import re
import shlex
import shutil

import pytest

from harness import ARCHIVES, ROOT, run_cli
from pt2onnx._pretrained.command import keywords_of, parse
from pt2onnx._pretrained.keywords import checked_options

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
#: What stands for each file that the docs name.
SAMPLES = {
    "model.pt2": "torch-2.13/conv_bn.pt2",
    "traced.pt": "torch-2.13/dynamic_batch.traced.pt",
    "nested.pt": "torch-2.13/nested.scripted.pt",
    "quantized.pt": "torch-2.13/quantized.traced.pt",
    "args.pt": "nested.inputs.pt",
}


def shell_lines(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [
        words
        for block in blocks
        for line in block.replace("\\\n", "").splitlines()
        if (words := shlex.split(line, comments=True))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("PATH", str(ROOT / ".venv" / "bin"), prepend=":")
    for name, sample in SAMPLES.items():
        shutil.copyfile(ARCHIVES / sample, tmp_path / name)
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for program, *arguments in shell_lines(page):
        if program.rpartition("/")[2] == "pt2onnx" and arguments[0] == "pretrained":
            checked_options(keywords_of(parse(arguments[1:])))  # To run it would download a model.
        elif program.rpartition("/")[2] == "pt2onnx":
            run_cli(*arguments, cwd=tmp_path)
        elif program == "make" and arguments:
            assert arguments[0] in targets


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_option_is_documented():
    flags = set(re.findall(r"--[a-z-]+", run_cli("convert", "--help").stdout)) - {"--help"}
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs" / "command-line.md").read_text()))
