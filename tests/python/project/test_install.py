import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import tomllib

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


def test_the_docs_list_the_packages_that_the_build_asks_for():
    listed = re.search(r"apt-get install ((?:.*\\\n)*.*)", (ROOT / "docs" / "install.md").read_text())[1].split()
    asked = re.findall(
        r"^\s*(?:require|expect)\w*\(.* ([a-z][\w+-]+)\)$",
        "".join(path.read_text() for path in ROOT.glob("cmake/*.cmake")),
        re.MULTILINE,
    )
    assert len(asked) > 5
    assert set(asked) <= set(listed)


@pytest.fixture
def download(tmp_path):
    """Runs the build's `download_once` on an archive of our own."""
    (tmp_path / "library-1.0").mkdir()
    (tmp_path / "library-1.0" / "LICENSE").write_text("free")
    archive = Path(shutil.make_archive(tmp_path / "release", "gztar", tmp_path, "library-1.0"))

    def run(url=None, sha256=None):
        sha256 = sha256 or hashlib.sha256(archive.read_bytes()).hexdigest()
        call = f'download_once("{tmp_path}/source" "{url or archive.as_uri()}" {sha256})'
        module = ROOT / "cmake" / "SourceLibraries.cmake"
        (tmp_path / "run.cmake").write_text(f'cmake_minimum_required(VERSION 3.22)\ninclude("{module}")\n{call}')
        return " ".join(subprocess.getoutput(shlex.join(["cmake", "-P", str(tmp_path / "run.cmake")])).split())

    return run


def test_a_librarys_source_is_taken_only_if_it_is_the_pinned_one(download, tmp_path):
    assert "should be 1234" in download(sha256="1234")
    assert "set PT2ONNX_SOURCES" in download(url=(tmp_path / "absent").as_uri())
    assert not (tmp_path / "source").exists()
    download()
    assert (tmp_path / "source" / "LICENSE").read_text() == "free"


EXPORT_A_MODULE = """
import pt2onnx, torch

class Model(torch.nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        return y.relu() if y.sum() > 0 else -y

pt2onnx.export(Model(4, 3).eval(), (torch.randn(2, 4),), "module.onnx", verify=True)
"""
SAVE_A_HUB_MODEL = """
import transformers

config = transformers.GPT2Config(vocab_size=96, n_embd=32, n_layer=2, n_head=4, bos_token_id=1, eos_token_id=2)
transformers.GPT2LMHeadModel(config).save_pretrained("gpt2")
"""
CONVERT_A_FILE = """
import pt2onnx

pt2onnx.convert("model.pt2", "b.onnx")
try:
    pt2onnx._core.format_diagnostic(None)
except TypeError:  # It has crossed from the module's C++ runtime to the backend's.
    pass
"""


class Environment:
    """A new one outside the checkout, of a Python from conda-forge."""

    def __init__(self, folder, version):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        channel = ["--override-channels", "--channel", "conda-forge"]
        self.run(
            "micromamba", "create", "--quiet", "--yes", "--prefix", folder / "python", *channel, f"python={version}"
        )
        self.run(folder / "python" / "bin" / "python", "-m", "venv", folder / "venv")

    def run(self, *words):
        outside = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PT2ONNX")}
        subprocess.run(words, cwd=self.folder, env=outside, check=True)

    def converts_a_file_without_torch(self):
        shutil.copyfile(ARCHIVES / "torch-2.13" / "conv_bn.pt2", self.folder / "model.pt2")
        self.run(self.bin / "pt2onnx", "convert", "model.pt2", "-o", "a.onnx")
        self.run(self.bin / "python", "-c", CONVERT_A_FILE)
        assert (self.folder / "a.onnx").read_bytes() == (self.folder / "b.onnx").read_bytes()
        assert not list(self.folder.glob("venv/lib/*/site-packages/torch"))
        assert "Conv" in Written(self.folder / "a.onnx").op_types

    def add(self, extra):
        """uv links PyTorch's gigabytes from its cache, where pip would copy them."""
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        self.run(sys.executable, "-m", "uv", "pip", "install", "--python", self.bin / "python", *extras[extra])

    def exports_a_module(self):
        self.add("verify")
        (self.folder / "export.py").write_text(EXPORT_A_MODULE)
        self.run(self.bin / "python", "export.py")
        assert "If" in Written(self.folder / "module.onnx").op_types

    def exports_a_hub_model(self):
        self.add("pretrained")
        self.run(self.bin / "python", "-c", SAVE_A_HUB_MODEL)
        self.run(self.bin / "pt2onnx", "pretrained", "gpt2", "-o", "package", "--verify")
        assert (self.folder / "package" / "genai_config.json").exists()


@pytest.fixture(scope="module")
def wheel():
    """$PT2ONNX_WHEEL names one that is built already."""
    if "PT2ONNX_WHEEL" in os.environ:
        return Path(os.environ["PT2ONNX_WHEEL"]).resolve()
    with open(ROOT / "pyproject.toml") as turn:  # Among pytest's processes.
        fcntl.flock(turn, fcntl.LOCK_EX)
        subprocess.run(["make", "wheel"], cwd=ROOT, check=True)
    return max(ROOT.glob("dist/*.whl"), key=lambda path: path.stat().st_mtime)


@pytest.mark.sweep
def test_the_wheel_is_for_old_systems_and_has_its_licences(wheel):
    assert re.fullmatch(r"pt2onnx-[\d.]+-cp310-abi3-manylinux_2_28_\w+\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
    licensed = {match[1] for name in names if (match := re.search(r"\.dist-info/licenses/([^/]+)", name))}
    libraries = {"cli11", "fmt", "jemalloc", "libdeflate", "nanobind", "onnx", "protobuf", "rapidjson", "zlib"}
    assert licensed == {"LICENSE", *libraries}
    assert [name for name in names if ".so" in name] == ["pt2onnx/_core.abi3.so"]


@pytest.mark.sweep
def test_the_source_distribution_has_all_that_is_built(wheel):
    with tarfile.open(wheel.with_name("-".join(wheel.name.split("-")[:2]) + ".tar.gz")) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    folders = ["CMakeLists.txt", "LICENSE", "README.md", "cli", "cmake", "include", "python", "src"]
    assert set(subprocess.check_output(["git", "ls-files", *folders], cwd=ROOT, text=True).split()) <= names
    assert [name for name in names if name.endswith((".so", ".pt", ".pyc"))] == []


@pytest.mark.sweep
@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])
def test_the_wheel_does_each_job(wheel, version, tmp_path):
    environment = Environment(tmp_path, version)
    environment.run(environment.bin / "pip", "install", wheel)
    environment.converts_a_file_without_torch()
    environment.exports_a_module()
    if version != "3.10":  # transformers has left it.
        environment.exports_a_hub_model()


@pytest.mark.sweep
def test_pip_installs_from_the_repository(tmp_path):
    environment = Environment(tmp_path, "3.12")
    environment.run(environment.bin / "pip", "install", f"git+{ROOT.as_uri()}")
    environment.converts_a_file_without_torch()
    environment.exports_a_module()
    environment.exports_a_hub_model()
