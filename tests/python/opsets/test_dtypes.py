"""Dtypes that a schema or ONNX Runtime lacks for an operator."""

import torch
import torch.nn.functional as F
from torch import nn

from harness import bf16, boolean, case, convert, f16, f64, i8, i16, i64, refusal, table, u8


def typed(name, model, *inputs, opsets=(7, 13, 20), **options):
    return case(name, model, *inputs, opsets=opsets, routes=("traced",), **options)


def everyday(a, b):
    arithmetic = a + b, a * b, a - b, -a, a.abs(), a.relu(), a @ b.T
    order = torch.maximum(a, b), a.amax(1), a.clamp(1, 3), torch.where(a < b, a, b), a == b
    return arithmetic, order, a.triu(), a.repeat(2, 1), F.pad(a, (1, 0)), a.cumsum(0)


def logic(a, b):
    return a + b, a * b, torch.where(a, b, a[0]), a.amax(1), a < b, a.tril(), F.pad(a, (1, 1)), a.sum(0)


test_carriers = table(
    typed("int8", everyday, i8("n", 4, low=-128, high=128), i8("n", 4, low=-128, high=128)),
    typed("uint8", everyday, u8("n", 4, high=256), u8("n", 4, high=256)),
    typed("int16", everyday, i16("n", 4, low=-30000, high=30000), i16("n", 4)),
    typed("int64", everyday, i64("n", 4, low=-(2**62), high=2**62), i64("n", 4), opsets=(20,)),
    typed("bool", logic, boolean("n", 4), boolean("n", 4)),
    typed("float16", everyday, f16("n", 4), f16("n", 4)),
    typed("bfloat16", everyday, bf16("n", 4), bf16("n", 4), opsets=(13, 22)),
    typed("float64", everyday, f64("n", 4), f64("n", 4), rtol=1e-12, atol=1e-12),
    typed("bfloat16_convolution", nn.Conv1d(2, 3, 2).bfloat16(), bf16(1, 2, 5), opsets=(13, 22)),
)

test_integers_stay_exact = table(
    typed("sums", lambda x: (x.sum(), x.sum(0)), i64("n", 3, low=-(2**62), high=2**62)),
    typed("products", lambda x: (x.prod(0), x.prod(1)), i64("n", 5, low=1000, high=9999), sizes={"n": (5, 0, 1, 8)}),
    typed("convolution", lambda x, w: F.conv1d(x, w, padding=1), i64(2, 2, 5, low=-(2**50), high=2**50), i64(3, 2, 2)),
    typed(
        "differences_that_wrap",
        lambda a, b: (F.pairwise_distance(a, b), F.margin_ranking_loss(a, b, b), F.triplet_margin_loss(a, b, a * 2)),
        u8(4, 3),
        u8(4, 3),
    ),
    typed("powers", lambda x, y: (x**y, x**25), i64(20), i64(20, low=-2, high=70)),
)


def test_integers_that_no_float_holds_at_old_opsets():
    def model(x, y):
        counted = (torch.arange(3) + y.item()).cumsum(0)
        return counted, F.pad(x, (1, 0)), *x.sort(), *x.topk(2), (y.int() + 0).long()

    x = torch.tensor([2**60 + 1, -(2**62), 2**60 + 2, 2**60, -1, 2**60 - 2**32, 2**31])
    for opset in (7, 10):
        convert(model, x, torch.tensor(2**60 + 1), opset=opset)


def test_what_the_runtime_cannot_compute_exactly_is_refused():
    message = refusal(lambda x: x.sort()[0], torch.tensor([3, 1], dtype=torch.uint64))
    assert "no-kernel" in message
    assert "--spec-only" in message


def test_exact_casts_are_silent():
    written = convert(torch.where, boolean(4), i16(4), i16(4), route="traced")
    assert "Cast" in written.op_types
    assert "warning" not in written.stderr


def test_float16_stays_float16():
    assert convert(nn.Conv1d(2, 3, 2).half(), f16(1, 2, 5), route="traced").op_types == ["Conv"]


def test_bfloat16_needs_opset_13():
    assert "converts is 13" in refusal(torch.exp, bf16(3), route="traced", opset=12)
