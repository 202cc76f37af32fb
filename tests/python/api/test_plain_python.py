"""Python's own functions and containers, on sizes and values that vary."""

import collections
import dataclasses
import functools
import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import randn

import pt2onnx
from harness.api import agrees, exported, stops

ROWS = [{0: "n"}]


@functools.lru_cache
def cached_sizes(shape):
    return [shape[0] * 2, shape[1] // 2]


@dataclasses.dataclass
class Carried:
    hidden: torch.Tensor
    steps: int


def carries_a_dataclass(x):
    state = Carried(torch.zeros(4), 0)
    for row in x:
        state = Carried(state.hidden * 0.5 + row, state.steps + 1)
    return state.hidden * state.steps


def grows_a_tuple(x):
    states = ()
    for row in x:
        states += (row * 2,)
    return torch.stack(states)


def fills_lists_in_a_dict(x):
    found = collections.defaultdict(list)
    for row in x:
        found["high"].append(row.max())
    return torch.stack(found["high"])


def drops_repeats(x):
    tokens, previous = [9], -1
    for token in x.argmax(1).tolist():
        if token != previous and token != 0:
            tokens.append(token)
        previous = token
    return torch.tensor(tokens)


def returns_from_an_endless_loop(x):
    while True:
        x = x * 0.5
        if x.norm() < 1:
            return x


def counts_until_small(x):
    for steps in itertools.count():  # noqa: B007
        x = x / 2
        if x.abs().max() < 0.3:
            break
    return x * steps


def filters(x):
    kept = [row for row in x if row[0] > 0]
    return torch.stack(kept) if kept else x[:0]


def matches(x):
    match len(x) % 3:
        case 0:
            return x
        case 1:
            return x * 2
    return -x


def names_its_complaint(x):
    message = f"expected four columns, but got {x.shape}"
    assert x.shape[1] == 4, message
    return x


def has_a_foregone_condition(x, mask=None):
    first = len(x) > 2 and mask is not None
    second = len(x) > 2 and mask is None
    return x + first + 2 * second


MODELS = {
    "list of a range": lambda x: x[list(range(0, len(x), 2))],
    "range as an index": lambda x: x[range(len(x)), x.argmax(1)],
    "arange of NumPy": lambda x: x[np.arange(len(x)), x.argmax(1)],
    "prod of NumPy": lambda x: x.reshape(np.prod(x.shape)),
    "tensor of a range": lambda x: torch.tensor(list(reversed(range(len(x))))),
    "repeated list": lambda x: x * torch.tensor([2.0] * len(x))[:, None],
    "list before a list": lambda x: torch.stack([x[0]] + [b - a for a, b in zip(x, x[1:], strict=False)]),  # noqa: RUF007
    "old constructor": lambda x: x * torch.LongTensor([len(x)]) + torch.FloatTensor(len(x), 4).fill_(1),
    "map": lambda x: torch.stack(list(map(torch.sin, x))),
    "reduce": lambda x: functools.reduce(lambda a, b: a * 0.5 + b, x),
    "accumulate": lambda x: torch.stack(list(itertools.accumulate(x))),
    "product": lambda x: sum(x[i] * j for i, j in itertools.product(range(len(x)), range(3))),
    "any": lambda x: x if any(row.sum() > 2 for row in x) else -x,
    "int of a bool": lambda x: x * (len(x) > 3) + int(x.sum() > 0),
    "integer functions": lambda x: x * len(x).bit_length() + math.isqrt(len(x)) + math.lcm(len(x), 4),
    "closeness": lambda x: x * 2 if math.isclose(x.max().item(), 2, rel_tol=0.2) else x,
    "weights": lambda x: F.binary_cross_entropy(x.sigmoid(), x.abs().tanh(), x[0].abs()),
    "layout": lambda x: x * 2 if x.t().is_contiguous() else x,
    "cache": lambda x: x.reshape(cached_sizes(x.shape)),
    "split by counts": lambda x: torch.cat([p.flip(0) for p in x.split(torch.bincount(x.argmax(1)).tolist())]),
    "ragged rows": lambda x: torch.nn.utils.rnn.pad_sequence([row[row > 0] for row in x], batch_first=True),
}
FUNCTIONS = [carries_a_dataclass, grows_a_tuple, fills_lists_in_a_dict, drops_repeats, returns_from_an_endless_loop]
FUNCTIONS += [counts_until_small, filters, matches, names_its_complaint, has_a_foregone_condition]
MODELS |= {function.__name__: function for function in FUNCTIONS}


@pytest.mark.parametrize("name", MODELS)
def test_any_number_of_rows(name):
    torch.manual_seed(0)
    agrees(MODELS[name], *(randn(rows, 4) for rows in (6, 1, 2, 5, 8, 13)), -torch.ones(3, 4), axes=ROWS)


def depthwise_per_sample(x):
    batch, channels = x.shape[:2]
    kernels = x[..., :3, :3].reshape(batch * channels, 1, 3, 3)
    return F.conv2d(x.flatten(0, 1)[None], kernels, groups=batch * channels, padding=1, stride=2)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: F.avg_pool2d(x, x.shape[2:]),
        lambda x: F.max_pool2d(x, (x.size(2) // 2, x.size(3) // 2), stride=(x.size(2) // 3, 2)),
        depthwise_per_sample,
    ],
    ids=["whole", "overlapping", "groups"],
)
def test_sizes_where_onnx_wants_attributes(model):
    agrees(model, randn(2, 3, 12, 10), randn(1, 3, 8, 8), randn(3, 3, 7, 13), axes=[{0: "b", 2: "h", 3: "w"}])


def test_an_error_that_the_model_catches_is_not_passed_over():
    def largest_positive(x):
        try:
            return x[x > 0].max()
        except RuntimeError:
            return torch.tensor(0.0)

    stops(agrees(largest_positive, torch.ones(3), axes=ROWS), -torch.ones(3))


def test_a_size_in_numpy_is_refused_at_the_models_line():
    with pytest.raises(pt2onnx.CaptureError, match="cannot be dynamic") as refused:
        exported(lambda x: x + torch.from_numpy(np.linspace(0, 1, len(x))), randn(3), axes=ROWS)
    assert refused.value.diagnostics[0].file == __file__
