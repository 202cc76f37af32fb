"""Sizes and values that go round PyTorch's operators. The file is right, stops, or is refused."""

import ctypes
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import randn

import pt2onnx
from harness.api import agrees, exported, stops

ROWS = [{0: "n"}]


def reads_an_address(x):
    return x * 2 if ctypes.c_float.from_address(x.data_ptr()).value > 50 else x


def writes_to_an_array(x):
    array = np.zeros(3, np.float32)
    torch.from_numpy(array).add_(x[0])
    return x * 2 if array.max() > 50 else x


def changes_an_array(x):
    array = np.zeros((), np.float32)
    shared = torch.from_numpy(array)
    x = x + shared
    array.fill(1)
    return x + shared


def starts_a_thread(x):
    found = []
    thread = threading.Thread(target=lambda: found.append(bool(x.max() > 50)))
    thread.start()
    thread.join()
    return x * 2 if found[0] else x


def rounds_to_digits(x):
    return x * round(x.max().item(), 2)


def tosses_a_coin(x):
    return x * 2 if random.random() < 0.5 else x


def drops_out_alike_each_time(x):
    torch.manual_seed(0)
    return torch.dropout(x, 0.5, True)


@pytest.mark.parametrize(
    "model",
    [
        reads_an_address,
        writes_to_an_array,
        changes_an_array,
        starts_a_thread,
        rounds_to_digits,
        tosses_a_coin,
        drops_out_alike_each_time,
    ],
)
def test_refused(model):
    random.seed(0)
    with pytest.raises(pt2onnx.CaptureError):
        exported(model, randn(3), axes=ROWS)


def asks_a_pool(x):
    with ThreadPoolExecutor(1) as pool:
        return x * 2 if pool.submit(lambda: bool(x.max() > 50)).result() else x


def draws_a_number_in_vain(x):
    return x * 2 if random.random() > 1 else x


def adds_fixed_noise(x):
    return x + torch.randn((), generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("model", [asks_a_pool, draws_a_number_in_vain, adds_fixed_noise])
def test_right(model):
    agrees(model, randn(3), randn(5) + 100, axes=ROWS)


def test_an_integer_past_64_bits_stops():
    stops(agrees(lambda x: x * ((1 << len(x)) >> (len(x) - 1)), randn(3), randn(40), axes=ROWS), randn(70))
