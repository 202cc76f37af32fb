"""Arithmetic, comparison, rounding and activations, above all on the values that trip formulas up."""

from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

from harness import boolean, c64, case, convert, f16, f32, f64, i8, i32, i64, table, u8

EDGES = torch.tensor([nan, inf, -inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 1e-8, 0.1, 30.0, -30.0])
COLUMN = EDGES[:, None].clone()
INTEGERS = torch.tensor([-(2**63) + 1, -(2**60) - 1, -7, -1, 0, 6, 2**60 + 1, 2**63 - 1])[:, None]
DIVISORS = torch.tensor([-3, -1, 2, 7, 2**61])


def each(*functions):
    return lambda *args: tuple(function(*args) for function in functions)


def division(a, b):
    return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a // 3, a // -2, a % 5, 7 % b


def shifts(x, bits):
    return x << bits, x >> bits, x << 2, x >> 1, 1 << bits, x & bits, x | 5, x ^ bits, ~x


test_arithmetic = table(
    case(
        "promotion",
        lambda x, i, b: (x + i, 1.5 - i, i / 2, b * 3, b + b, b * b, torch.sub(x, i, alpha=2), b.square(), i > 0.5),
        f32("n", 3),
        i32(3),
        boolean("n", 1),
    ),
    case(
        "numbers_beyond_float16",
        lambda x: (x * 1e5, x * 1000 / 1e6, x * 1e4 * 1e-7),
        f16(9, low=0.1, high=0.6),
        atol=1e-7,
    ),
    case("float_division", division, COLUMN, EDGES),
    case("integer_division", division, INTEGERS, DIVISORS, opsets=(13, 20)),
    case("narrow_division", division, i8("n", low=-127, high=127), i8("n", low=1, high=100)),
    case("common_factors", each(torch.gcd, torch.lcm), i64("n", 1, low=-60, high=60), i64(7, low=-9, high=9)),
    case("powers", lambda x: [x**p for p in (0, 1, 2, 3, 0.5, -0.5, -1, 1.7)] + [2**x], EDGES[3:]),
    case(
        "integer_powers", lambda x, p: (x**p, x**21, 3 ** (p + 30), x**0), i64("n", 1, low=-7, high=8), i64(9, low=-3)
    ),
    case("signed_shifts", shifts, i32("n", 1, low=-1000, high=1000), torch.tensor([0, 1, 7, 31], dtype=torch.int32)),
    case("unsigned_shifts", shifts, u8("n", 1, high=256), u8(8, high=8)),
    case(
        "ternary",
        lambda a, b, w: (a.lerp(b, w), a.lerp(b, 0.8), a.addcmul(b, w, value=2), a.addcdiv(b, w, value=-1)),
        f32("n", 1),
        f32(4),
        f32("n", 4),
    ),
    case("complex", lambda z, w: (z * w - 2, z / w, z**3, z.abs(), z.sgn(), z == w, z.isnan()), c64("n"), c64("n")),
    case(
        "complex_functions",
        lambda z, w: (z.log(), z.sqrt(), z**w, z**-1.5, z.sin(), z.cos(), z.sinh(), z.cosh(), z.var(), z.norm()),
        c64("n"),
        c64("n"),
    ),
    case("complex_activations", lambda z: (z.tanh(), (z * 10).sigmoid(), F.silu(z)), c64("n")),
    case(
        "foreach",
        lambda a, b: [*torch._foreach_add([a, b], [b, a], alpha=2), *torch._foreach_norm(torch._foreach_exp([a, b]))],
        f32(3),
        f32(3),
        routes=("pt2",),
    ),
)

test_floats = table(
    case("rounding", each(torch.floor, torch.ceil, torch.round, torch.trunc, torch.frac, torch.sign), EDGES),
    case("decimals", lambda x: (x.round(decimals=2), (x * 100).round(decimals=-1)), f32("n")),
    case(
        "classes", each(torch.isnan, torch.isinf, torch.isfinite, torch.isposinf, torch.isneginf, torch.signbit), EDGES
    ),
    case("replacing", lambda x: (x.nan_to_num(), x.nan_to_num(1, 2, 3), x.nan_to_num(posinf=inf)), EDGES),
    case(
        "pairs",
        each(torch.atan2, torch.hypot, torch.copysign, torch.logaddexp, torch.logaddexp2, torch.xlogy),
        COLUMN,
        EDGES,
    ),
    case("neighbours", each(torch.nextafter, lambda a, _: tuple(a.frexp())), COLUMN, EDGES, rtol=0, atol=0),
    case("near_zero", each(torch.log1p, torch.expm1), EDGES, atol=0),
    case(
        "logarithms_of_powers",
        lambda x, y: (x.log2().floor(), x.log2().ceil(), y.log10().floor()),
        2.0 ** torch.arange(-40, 40),
        10.0 ** torch.arange(9),
    ),
)

test_selection = table(
    case(
        "extremes",
        each(torch.maximum, torch.minimum, torch.fmax, torch.fmin, torch.clamp_min, torch.heaviside),
        COLUMN,
        EDGES,
    ),
    case("clamp", lambda x: (x.clamp(min=0), x.clamp(max=1), x.clamp(2, 1), x.clamp(nan, 1)), EDGES, opsets=(9, 20)),
    case("clamp_integers", lambda x: (x.clamp(-1, 3), x.clamp(min=0.5), x.clamp(max=x.shape[0])), i64("n")),
    case(
        "comparisons",
        each(torch.eq, torch.ne, torch.le, torch.ge, torch.isclose, torch.logical_xor),
        COLUMN,
        EDGES,
        opsets=(9, 20),
    ),
    case("ordering_bools", each(torch.lt, torch.le, torch.gt, torch.ge, torch.maximum), boolean("n", 1), boolean(6)),
    case(
        "masks",
        lambda x, m: (x.masked_fill(m, -inf), torch.where(m, x, 0), torch.where(m, 1, 2.5)),
        f16("n", 3),
        boolean(3),
    ),
)

ACTIVATIONS = each(
    *(F.relu, F.relu6, F.elu, F.selu, F.silu, F.mish, F.softplus, F.logsigmoid, F.hardsigmoid, F.hardswish),
    *(F.hardtanh, F.hardshrink, F.softshrink, F.leaky_relu, F.rrelu),
    lambda x: (F.celu(x, 0.4), F.softplus(x, 2, 1), F.threshold(x, 0.5, -3), F.gelu(x, approximate="tanh")),
)

test_activations = table(
    case("edges", ACTIVATIONS, EDGES, opsets=(9, 20)),
    case("float64", ACTIVATIONS, f64("n"), routes=("traced",)),
    case("gates", lambda x, w: (F.prelu(x, w), F.prelu(x[0, 0], w[:1]), F.glu(x, 1)), f32("n", 4, 2), f32(4)),
    case(
        "softmax", lambda x, i: (x.softmax(0), x.sum().log_softmax(0), i.softmax(0, torch.float32)), f32("n", 3), i64(4)
    ),
)


@pytest.mark.parametrize(
    ("function", "op_types"),
    [
        (lambda x: x + 1, ["Add"]),
        (lambda x: x.clamp(min=0.5), ["Clip"]),
        (lambda x: x**2, ["Pow"]),
        (F.relu, ["Relu"]),
        (F.softplus, ["Softplus"]),
        (lambda x: x.softmax(-1), ["Softmax"]),
    ],
)
def test_common_operators_are_one_node(function, op_types):
    assert convert(function, f32("n", 4), route="traced").op_types == op_types
