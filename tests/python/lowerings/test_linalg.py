import math

import torch
from torch import linalg

from harness import c64, case, f32, f64, i64, refusal, table

CLOSE = {"rtol": 1e-3, "atol": 1e-4}
SINGULAR = torch.tensor([[1.0, 2.0, 0.0], [2.0, 4.0, 0.0], [0.0, 1.0, 0.0]])


def positive(a):
    return a @ a.mH + torch.eye(a.shape[-1])


test_elimination = table(
    case("needs_pivoting", lambda a: linalg.inv(a * (1 - torch.eye(3))), f64("n", 3, 3), opsets=(7, 20)),
    case("dynamic_order", lambda a: (linalg.inv(a), linalg.det(a), *linalg.slogdet(a), a.logdet()), f64(2, "n", "n")),
    case(
        "solve",
        lambda a, b: (linalg.solve(a, b), linalg.solve(a, b[:, 0]), linalg.solve(a, b.mT, left=False)),
        f64(2, 3, 3),
        f64(3, 4),
    ),
    case("complex", lambda a: (linalg.inv(a), linalg.det(a)), c64(3, 3), **CLOSE),
    case("factors", lambda a: (*linalg.lu(a), *linalg.lu_factor(a.mT)), f64(2, 4, 3)),
    case("singular", lambda a: (linalg.det(a), linalg.inv_ex(a).info, linalg.cholesky_ex(a).info), SINGULAR),
)

test_triangular = table(
    case(
        "reads_one_triangle",
        lambda a, b: (
            linalg.solve_triangular(a, b, upper=True),
            linalg.solve_triangular(a, b.mT, upper=False, left=False, unitriangular=True),
        ),
        f64(3, 3),
        f64("n", 3, 2),
    ),
    case("cholesky", lambda a: (f := linalg.cholesky(positive(a)), f.cholesky_inverse()), f64(2, 9, 9)),
    case("cholesky_upper_complex", lambda a: linalg.cholesky(positive(a), upper=True), c64(3, 3), **CLOSE),
)

test_singular_values = table(
    case("tall_and_wide", lambda a: (linalg.svdvals(a), linalg.pinv(a.mT), linalg.cond(a)), f32("n", 7, 4), **CLOSE),
    case("dynamic_sides", lambda a: (linalg.svdvals(a), linalg.pinv(a)), f64("n", "m"), routes=("traced",)),
    case("rank_deficient", lambda a: (linalg.matrix_rank(a), linalg.pinv(a)), SINGULAR, **CLOSE),
    case("eigenvalues", lambda a: (linalg.eigvalsh(a), linalg.eigvalsh(a, "U")), f32(2, 5, 5), **CLOSE),
    case("least_squares", lambda a, b: linalg.lstsq(a, b).solution, f64(5, 3), f64(5, 2), routes=("traced",)),
)

test_matrix_functions = table(
    case(
        "norms",
        lambda a: [linalg.matrix_norm(a, p, (2, 0), True) for p in (1, -1, math.inf, -2, "fro", "nuc")],
        f32(3, 2, 4),
        **CLOSE,
    ),
    case("powers", lambda a: (*(linalg.matrix_power(a, p) for p in (0, 5, -2)), (4 * a).matrix_exp()), f64("n", 3, 3)),
    case("reflections", lambda a, t: (linalg.householder_product(a, t), torch.ormqr(a, t, a)), f64(4, 3), f64(3)),
    case("vectors", lambda a: (linalg.cross(a, a[:1]), a.trace(), linalg.vander(a, N=4)), i64("n", 3)),
    case(
        "covariance",
        lambda x, w: (x.cov(aweights=w), x.corrcoef(), x[0].cov()),
        f32(3, "n"),
        f32("n", low=1),
        routes=("traced",),
    ),
)


def test_refuses_vectors_whose_signs_are_arbitrary():
    assert "linalg_eigh" in refusal(lambda a: linalg.eigh(a).eigenvectors, f32(3, 3))
