"""The docs' commands run, and their links and lists of options are whole."""

import collections
import re
import runpy
import shlex
import shutil

import pytest
import torch

import pt2onnx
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


def snippets(page):
    """Those that export or convert, and need nothing from a hub or another library."""
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    is_ours = re.compile(r"pt2onnx\.(export|convert)\(").search
    return [block for block in blocks if is_ours(block) and not re.search("pretrained|YOLO|torchao", block)]


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(ARCHIVES / SAMPLES["traced.pt"], tmp_path / "traced.pt")
    layers = {f"layer{number}": torch.nn.Conv2d(3, 3, 1) for number in (1, 2, 3)}
    x = torch.randn(2, 3, 8, 8)
    given = {"model": torch.nn.Sequential(collections.OrderedDict(layers)).eval(), "x": x, "image": x, "args": (x,)}
    given |= {"torch": torch, "pt2onnx": pt2onnx, "batches": [x, x * 2]}
    (tmp_path / "snippets.py").write_text("\n".join(snippets(page)))
    runpy.run_path(str(tmp_path / "snippets.py"), given)
