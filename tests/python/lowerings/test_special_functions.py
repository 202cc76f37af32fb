"""Special functions, over their whole range and to nearly the precision of the dtype."""

from math import inf, nan

import torch
from torch import special

from harness import case, table

MAGNITUDES = torch.logspace(-6, 1.9, 200)
LINE = torch.cat([-MAGNITUDES, MAGNITUDES, torch.tensor([0, 1, 2, -3, nan])])
PROBABILITIES = torch.cat(
    [torch.logspace(-30, 0, 200), 1 - torch.logspace(-7, -0.3, 50), torch.tensor([0, -1, 2, nan])]
)
SINGLE, DOUBLE = {"rtol": 3e-5, "atol": 1e-36}, {"rtol": 1e-11, "atol": 1e-13}


def error_functions(x, p):
    return x.erfc(), special.erfcx(x), special.log_ndtr(x), (p * 2 - 1).erfinv(), special.ndtri(p)


def bessel_functions(x):
    return x.i0(), special.i0e(x), special.i1(x), special.i1e(x)


def gamma_functions(x):
    return x.lgamma(), x.digamma(), x.polygamma(2), x.polygamma(3), (x.abs() + 1.5).mvlgamma(3), special.zeta(x, 2.5)


def polynomials(x, degree):
    return tuple(getattr(special, name)(x, degree) for name in special.__all__ if "polynomial" in name)


GRID = torch.tensor([0, 1e-3, 0.5, 1, 2.5, 30, 400, inf, -1, nan])

test_special_functions = table(
    case("error_float32", error_functions, LINE, PROBABILITIES, **SINGLE),
    case("error_float64", error_functions, LINE.double(), PROBABILITIES.double(), routes=("traced",), **DOUBLE),
    case("bessel_float32", bessel_functions, LINE, **SINGLE),
    case("bessel_float64", bessel_functions, LINE.double(), routes=("traced",), **DOUBLE),
    case("gamma", gamma_functions, LINE.double(), rtol=1e-9, atol=1e-12),
    case(
        "polynomials",
        polynomials,
        torch.linspace(-1.5, 1.5, 7).double()[:, None],
        torch.arange(-1.0, 10).double(),
        routes=("traced",),
    ),
    case("trigamma", lambda x: x.polygamma(1), LINE),
    case("incomplete_gamma", lambda a, x: (torch.igamma(a, x), torch.igammac(a, x)), GRID[:, None].clone(), GRID),
    case(
        "at_infinity",
        lambda x: (x.erfc(), special.i0e(x), special.i1e(x), x.lgamma(), x.digamma()),
        torch.tensor([inf, -inf]),
    ),
)
