"""Each port passes the C++ tests, and writes the bytes that this machine's own build does."""

import shutil
import subprocess

import pytest
import torch
from torch import nn

from harness import ARCHIVES, ROOT
from harness.archives import input_flags
from harness.capture import save
from harness.command import program

pytestmark = pytest.mark.sweep

FOLDER = "modèles 模型 😀"


def differences(port, folder, *arguments):
    """Between the two builds' messages and files. The conversion must succeed."""
    results = []
    for build in ("own", "port"):
        (work := folder / build / FOLDER).mkdir(parents=True)
        words = ["convert", "--quiet", "-o", f"{FOLDER}/résultat.onnx"]
        for word in arguments:
            if not isinstance(word, str):
                shutil.copyfile(word, work / word.name)
            words.append(word if isinstance(word, str) else f"{FOLDER}/{word.name}")
        if build == "own":
            done = subprocess.run([program(), *words], cwd=work.parent, capture_output=True)
            assert done.returncode == 0, done.stderr
        else:
            done = port.run(*words, cwd=work.parent)
        results.append({"messages": done.stderr} | {path.name: path.read_bytes() for path in work.iterdir()})
        shutil.rmtree(work.parent)
    own, other = results
    return sorted(name for name in own.keys() | other.keys() if own.get(name) != other.get(name))


@pytest.mark.parametrize("folder", sorted(path.name for path in (ROOT / "tests" / "cpp").iterdir() if path.is_dir()))
def test_the_cpp_tests_pass(port, folder):
    assert b"[  PASSED  ]" in port.run("--gtest_brief=1", program=f"test_{folder}", cwd=ROOT).stdout


@pytest.mark.parametrize("name", sorted(str(path.relative_to(ARCHIVES)) for path in ARCHIVES.glob("torch-*/*.pt*")))
def test_a_sample_archive(port, name, tmp_path):
    assert differences(port, tmp_path, ARCHIVES / name, "--drop-state", *input_flags(ARCHIVES / name)) == []


class Weights(nn.Module):
    """Rows that fill no whole vector or block, and blocks of zeros, ties and very small and large numbers."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(301, 130)
        self.convolution = nn.Sequential(nn.Conv1d(130, 256, 3), nn.BatchNorm1d(256))
        self.layers = nn.Sequential(nn.Linear(256, 203), nn.GELU(), nn.Linear(203, 77))
        self.convolution[1].running_var.uniform_(0.1, 2)
        rows = self.layers[0].weight.data
        rows[0], rows[1], rows[2] = 0, torch.arange(256) % 31 / 2 - 7.5, -0.0
        rows[3:6] *= torch.tensor([[1e-38], [1e-7], [1e4]])

    def forward(self, ids):
        return self.layers(self.convolution(self.table(ids).mT).mT)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    torch.manual_seed(0)
    return save("pt2", Weights().eval(), (torch.randint(301, (2, 9)),), [[2, 9]], tmp_path_factory.mktemp("weights"))


@pytest.mark.parametrize(
    "flags",
    [
        "--external-data",
        "--opset 11",
        "--dtype float16",
        "--quantize int8-weights",
        "--quantize int4-weights --opset 21",
        "--quantize int8-weights --target onnxruntime",
        "--quantize int4-weights --target onnxruntime --external-data",
        "--quantize int4-weights --target onnxruntime --dtype float16",
    ],
)
def test_arithmetic_on_weights(port, weights, flags, tmp_path):
    assert differences(port, tmp_path, *weights, *flags.split()) == []


def special_functions(x):
    return x.erf(), x.erfc(), x.erfinv(), x.i0(), torch.special.i1e(x), x.lgamma(), x.digamma()


def folded_constants(x):
    steps = torch.arange(-8, 9, dtype=x.dtype) / 3
    return x.sum() + torch.stack([steps.exp(), steps.sin(), steps.tanh(), steps.sqrt(), steps.log(), steps / steps])


@pytest.mark.parametrize(
    ("function", "dtype"),
    [(special_functions, torch.float32), (special_functions, torch.float64), (folded_constants, torch.float32)],
)
def test_computed_constants(port, function, dtype, tmp_path):
    arguments = save("pt2", function, (torch.rand(3, dtype=dtype),), [[3]], tmp_path)
    assert differences(port, tmp_path, *arguments) == []
