"""Each profile against its runtime. Nearly every case is one that the runtime rejects or gets wrong as it stands."""

import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torch.nn.utils import rnn

import pt2onnx
from harness import ROOT, assert_same, runtimes
from harness.api import exported

torch.manual_seed(0)
IMAGE, ROWS = torch.randn(2, 4, 6, 6), torch.randn(3, 5)
SPECIAL = torch.tensor([[float("nan"), 0.5, 3, -1], [-float("inf")] * 4])
LARGE = torch.tensor([2**28 + 1, -(2**28) - 3, 77])
BLIND = torch.tensor([[True, False, True], [False] * 3, [True] * 3])


class Neck(nn.Module):
    """What YOLO and MobileNet are made of."""

    def __init__(self):
        super().__init__()
        self.conv, self.gate = nn.Conv2d(4, 8, 3, padding=1), nn.Conv2d(4, 4, 1)

    def forward(self, x):
        first, second = F.silu(self.conv(x)).chunk(2, 1)
        second = second * F.hardsigmoid(self.gate(second.mean((2, 3), True)))
        return F.interpolate(torch.cat([first, second], 1), scale_factor=2)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.GRU(5, 2, bidirectional=True)

    def forward(self, x, lengths):
        steps, last = self.layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return rnn.pad_packed_sequence(steps)[0], last


CASES = {
    "neck": (Neck(), IMAGE),
    "group_norm_after_conv1d": (nn.Sequential(nn.Conv1d(4, 4, 3), nn.GroupNorm(4, 4)), IMAGE[..., 0]),
    "scatter_add": (lambda x, i: x.new_zeros(2, 5).scatter_add(0, i, x), ROWS, torch.randint(2, (3, 5))),
    "blind_rows": (lambda x, m: F.scaled_dot_product_attention(*[x[None, None]] * 3, m), ROWS, BLIND),
    "special_values": (lambda x: (x.relu(), x.clamp(0, 1), x.amax(1), x.exp(), F.hardsigmoid(x)), SPECIAL),
    "nan_in_activations": (lambda x: (x.tanh(), x.sigmoid(), x.bool(), x.softmax(1), (-x).log_softmax(0)), SPECIAL),
    "overflow": (lambda x: (F.softplus(x), x.log_softmax(1)), torch.tensor([[90.0, -30, 1]])),
    "large_integers": (lambda x: (x // 3, x % 1000, x.sum(0, True), x.amax(0, True)), LARGE),
    "wrapping": (lambda x: x.to(torch.uint8).float(), torch.tensor([-1, 300, 5])),
    "fourier": (lambda x: torch.view_as_real(torch.fft.rfft(x)), ROWS),
    "triangle": (lambda x: x.triu(-1), ROWS),
    "vector": (lambda x: (x.argmax(0, True), x.softmax(0)), ROWS[0]),
    "selection": (lambda x: x[x[:, 0] > -0.5], ROWS),
    "packed_sequence": (Packed(), torch.randn(4, 3, 5), torch.tensor([2, 4, 1])),
}
TENSORRT = pytest.param("tensorrt", marks=pytest.mark.sweep)


def results(target, program, args, folder):
    program.save(path := folder / "model.onnx")
    feed = {port.name: arg.contiguous().numpy() for port, arg in zip(program.report.inputs, args, strict=True)}
    return [torch.tensor(result) for result in runtimes.run(target, path, feed)]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("target", ["openvino", "opencv", TENSORRT])
def test_in_its_runtime(target, name, tmp_path):
    model, *args = CASES[name]
    assert_same(results(target, exported(model, *args, target=target), args, tmp_path), model(*args))


def detect(boxes, scores):
    is_likely = scores > 0.4
    return boxes[is_likely][
        torchvision.ops.batched_nms(boxes[is_likely], scores[is_likely], boxes[is_likely, 0] > 1, 0.2)
    ]


def count_out(x, owners):
    return x.new_zeros(int(owners.max()) + 1, 5).index_add(0, owners, x)


def solve(a, b):
    return torch.linalg.solve_triangular(a, b, upper=True)


BOXES, SCORES = torch.rand(40, 4) * 2 + torch.tensor([0, 0, 2, 2]), torch.rand(40)


@pytest.mark.parametrize("runtime", ["onnxruntime", TENSORRT])
@pytest.mark.parametrize(
    ("model", "calls"),
    [
        (detect, [(BOXES, SCORES), (BOXES, SCORES * 0), (BOXES, SCORES.round())]),
        (count_out, [(torch.randn(99, 5), torch.arange(99) // n) for n in (9, 50)]),
        (solve, [(torch.eye(40) + 0.1, BOXES)]),
    ],
    ids=["detect", "count_out", "solve"],
)
def test_tensorrt_with_sizes_from_data(runtime, model, calls, tmp_path):
    program = exported(model, *calls[0], target="tensorrt")
    assert not {"If", "NonZero", "NonMaxSuppression"} & set(program.report.nodes)
    for args in calls:
        assert_same(results(runtime, program, args, tmp_path), model(*args))


def test_tensorrt_refuses_such_sizes_in_a_loop():
    def model(x):
        while x.sum() < 9:
            x = x + x[x > 0].sum()
        return x

    with pytest.raises(pt2onnx.ConversionError, match="inside a branch or a loop"):
        exported(model, torch.ones(3), target="tensorrt")


def test_an_example_past_32_bits_is_refused_where_it_would_be_cut():
    with pytest.raises(pt2onnx.ConversionError, match="32-bit integers"):
        exported(torch.abs, torch.tensor([1, -(2**40)]), target="openvino")


def halves(x):
    first, second = x.chunk(2)
    return first.sum(0) - second.sum(0)


def joined_unless_empty(x):
    parts = []
    if x.numel() > 0:
        parts.append(x.sin())
    return torch.cat(parts)


@pytest.mark.parametrize("model", [halves, joined_unless_empty])
def test_sizes_on_which_pytorch_raises_need_no_check(model, tmp_path):
    program = exported(model, torch.randn(4, 5), axes=[{0: "rows"}], target="openvino")
    assert_same(results("openvino", program, [ROWS], tmp_path), model(ROWS))


def test_the_default_file_resizes_and_splits_in_opencv(tmp_path):
    def model(x):
        return F.interpolate(x, scale_factor=2).split(1)

    assert_same(results("opencv", exported(model, IMAGE), [IMAGE], tmp_path), model(IMAGE))


@pytest.mark.parametrize("target", ["rknn", "qnn"])
def test_profiles_from_documentation_keep_the_values(target, tmp_path):
    def model(x, index):
        return F.gelu(-x.abs()).tril()[index]

    program = exported(model, ROWS, index := torch.tensor([-1, 0]), target=target)
    assert not {"rknn": {"Abs", "Neg", "Trilu"}, "qnn": {"Erf", "Trilu"}}[target] & set(program.report.nodes)
    assert_same(results(target, program, [ROWS, index], tmp_path), model(ROWS, index))


@pytest.mark.sweep
@pytest.mark.skipif("OPENCV4" not in os.environ, reason="OPENCV4 names no folder with OpenCV 4")
def test_opencv4():
    cases = [f"{__file__}::test_with_the_profile_of_the_installed_opencv"]
    path = os.pathsep.join([os.environ["OPENCV4"], os.environ.get("PYTHONPATH", "")])
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *cases], env={**os.environ, "PYTHONPATH": path}, check=True, cwd=ROOT
    )


def test_with_the_profile_of_the_installed_opencv(tmp_path):
    import cv2

    target, model = "opencv4" if cv2.__version__.startswith("4") else "opencv", Neck()
    assert_same(results(target, exported(model, IMAGE, target=target), [IMAGE], tmp_path), model(IMAGE))
