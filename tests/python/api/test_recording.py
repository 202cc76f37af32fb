"""What the recorder follows besides control flow, and its defences where it cannot."""

import collections
import dataclasses
import math
import random
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.export import Dim
from torch.nn.utils import parametrizations, rnn

import pt2onnx
from harness import assert_same
from harness.api import agrees, exported, stops

ROWS = [{0: "n"}]


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x / len(x),
        lambda x: x / math.sqrt(x.shape[0]),
        lambda x: x[: max(1, min(3, x.shape[0] - 1))],
        lambda x: x[: math.ceil(x.shape[0] * 0.3)],
        lambda x: x[: int(x.shape[0] / 2)],
        lambda x: x * x.max().item() + float(x[0]),
        lambda x: torch.tensor(x.shape) + x.shape.numel(),
        lambda x: torch.tensor(x.tolist()),
        lambda x: x * int(np.ceil(x.shape[0] / 2)),
        lambda x: F.interpolate(x[None, None], scale_factor=8 / x.shape[0]),
    ],
)
def test_sizes_and_values_stay_symbolic(model):
    assert not agrees(model, randn(4), randn(1), randn(2), randn(8), axes=ROWS).report.checks


def test_axes_that_only_share_a_name_are_not_equal():
    def model(x, y):
        return x.sum() / len(x) + y.sum() / len(y)

    agrees(model, (randn(4), randn(4)), (randn(4), randn(7)), axes=ROWS * 2)


def test_an_integer_may_be_negative():
    agrees(lambda x, y: (torch.arange(4) + y).clamp(min=0) + x, (randn(4), 3), (randn(4), -3), **INTEGER)


INTEGER = {"dynamic_shapes": ((None, Dim.DYNAMIC),)}


@dataclasses.dataclass
class Observation:
    image: torch.Tensor
    gain: float


class Box:
    def __init__(self, corner):
        self.corner = corner


Pair = collections.namedtuple("Pair", "low high")


def test_objects_go_in_and_out():
    class Model(nn.Module):
        def forward(self, seen, box):
            return Pair(seen.image * seen.gain, Box(box.corner + 1))

    program = pt2onnx.export(Model(), (Observation(randn(2), 1.5), Box(randn(3))))
    assert [port.name for port in (*program.report.inputs, *program.report.outputs)] == [
        *("seen_image", "box_corner"),
        *("output_0", "corner"),
    ]
    image, corner = randn(2), randn(3)
    assert_same(program(Observation(image, 1.5), Box(corner)), (image * 1.5, corner + 1))


def test_hooks_and_parametrizations():
    model = parametrizations.weight_norm(nn.Linear(3, 2))
    model.register_forward_pre_hook(lambda _, args: (args[0] * 2,))
    model.register_forward_hook(lambda _, __, result: result.relu())
    x = randn(5, 3)
    assert_same(exported(model, randn(2, 3), axes=ROWS)(x), model(x))


def test_an_export_under_autocast():
    model, x = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Linear(5, 2)).eval(), randn(6, 4)
    with torch.no_grad(), torch.autocast("cpu", torch.float16):
        assert_same(exported(model, randn(3, 4), axes=ROWS)(x), model(x))


def test_packed_sequences():
    class Model(nn.GRU):
        def forward(self, x, lengths):
            packed = rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
            return rnn.pad_packed_sequence(super().forward(packed)[0])[0]

    sets = [(randn(max(lengths), len(lengths), 2), torch.tensor(lengths)) for lengths in ([3, 2], [1, 5, 4])]
    agrees(Model(2, 3), *sets, axes=[{0: "time", 1: "batch"}, {0: "batch"}])


def test_a_tensor_subclass():
    class Doubling(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            return result + result if function is torch.sin else result

    agrees(lambda x: torch.sin(x.as_subclass(Doubling)).as_subclass(torch.Tensor), randn(3), randn(5), axes=ROWS)


def test_gradients():
    class Forces(nn.Sequential):
        def forward(self, positions):
            with torch.enable_grad():
                positions = positions.detach().requires_grad_()
                distances = ((positions[:, None] - positions).square().sum(-1, keepdim=True) + 1).sqrt()
                return -torch.autograd.grad(super().forward(distances).sum(), positions)[0]

    agrees(Forces(nn.Linear(1, 4), nn.SiLU(), nn.Linear(4, 1)), randn(3, 3), randn(6, 3), axes=ROWS)
    agrees(torch.func.grad(lambda x: (x.sin() * x.mean()).sum()), randn(3), randn(6), axes=ROWS)


def test_vmap():
    agrees(lambda x: torch.vmap(torch.dot)(x, x), randn(2, 3), randn(4, 3), axes=ROWS)


def test_a_sparse_weight():
    weight = torch.eye(3).roll(1, 0).to_sparse()
    agrees(lambda x: torch.sparse.mm(weight, x), randn(3, 2), randn(3, 5), axes=[{1: "n"}])


def test_libraries_see_the_export():
    def model(x):
        return x + (torch.onnx.is_in_onnx_export() and torch.compiler.is_exporting())

    assert exported(model, torch.zeros(1))(torch.zeros(1))[0] == 1
    assert not torch.onnx.is_in_onnx_export() and not torch.compiler.is_exporting()


def in_a_thread(x):
    results = []
    thread = threading.Thread(target=lambda: results.append(x * 2))
    thread.start()
    thread.join()
    return results[0] + 1


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x + torch.from_numpy(x.numpy().max(keepdims=True)),
        lambda x: x + torch.from_dlpack(x.__dlpack__()).flip(0),
        lambda x: x + len(repr(x)),
        lambda x: x + (type(x.shape[0]) is int),
        lambda x: x + hash(x.shape[0]),
        in_a_thread,
    ],
)
def test_what_leaves_our_sight_is_never_wrong(model):
    try:
        program = exported(model, randn(3), axes=ROWS)
    except pt2onnx.CaptureError:
        return
    for x in (randn(3) * 100, randn(5)):
        try:
            results = program(x)
        except Exception:
            stops(program, x)
        else:
            assert_same(results, model(x))


def test_pythons_random_numbers_are_refused():
    with pytest.raises(pt2onnx.CaptureError):
        exported(lambda x: x + random.random(), randn(3))
