import torch
import torch.nn.functional as F
from torch import nn

from harness import boolean, c64, case, convert, f32, i64, table


def ends(*numbers):
    return torch.tensor(numbers, dtype=torch.int32)


test_products = table(
    case(
        "matmul",
        lambda a, b, v: (a @ b, a @ v, v @ b, v @ v),
        f32("n", 2, 3),
        f32(3, 4),
        f32(3),
        opsets=(7, 20),
        routes=("traced",),
    ),
    case("empty", lambda a, b: (a @ b, a.T @ a, torch.einsum("ij,jk", a, b)), f32(2, 0), f32(0, 3)),
    case("integers", lambda a, b: (a @ b, torch.addmm(b[0], a, b, beta=2, alpha=-3)), i64(2, 3), i64(3, 4)),
    case("complex", lambda a, b: (a @ b, torch.vdot(a[0], b[:, 0])), c64(2, 3), c64(3, 4)),
    case(
        "linear",
        lambda x, w, b: (F.linear(x, w, b), F.linear(x, w[0]), F.linear(x[0], w)),
        f32("n", 3),
        f32(4, 3),
        f32(4),
    ),
    case("beta_zero_hides_nan", lambda a: torch.addmm(a * torch.nan, a, a, beta=0), f32(3, 3)),
    case(
        "batches",
        lambda c, a, b: (
            torch.addbmm(c, a, b, alpha=0.5),
            torch.baddbmm(c, a, b, beta=2),
            torch.addmv(c[:, 0], a[0], c[0, :3]),
        ),
        f32(2, 4),
        f32("n", 2, 3),
        f32("n", 3, 4),
    ),
    case(
        "outer", lambda a, b: (torch.outer(a, b), torch.addr(b, a, b), torch.addr(a > 0, a > 0, a < 0)), i64(3), f32(4)
    ),
    case(
        "contractions",
        lambda a, b: (
            torch.tensordot(a, b, ([0, 2], [2, 1])),
            torch.tensordot(a[:1], b, ([0], [0])),
            torch.inner(a, b[..., 0]),
            torch.kron(a, b[0]),
        ),
        f32(2, 3, 4),
        f32(5, 4, 2),
    ),
    case("bool_kron", torch.kron, boolean(2, 3), boolean(2)),
    case(
        "narrow_integers",
        lambda a, b: (
            torch.einsum("ij,k->ik", a, b),
            torch.einsum("ij,j->i", a, b),
            torch.trapezoid(a),
            torch.trapezoid(a, b),
            torch.cumulative_trapezoid(a, dx=0.5),
            torch.cumulative_trapezoid(a, b),
        ),
        torch.tensor([[200, 100, 250], [3, 255, 9]], dtype=torch.uint8),
        torch.tensor([7, 2, 130], dtype=torch.uint8),
    ),
    case("bilinear", nn.Bilinear(3, 4, 2), f32("n", 2, 3), f32("n", 2, 4), routes=("pt2", "decomposed", "traced")),
    case(
        "einsum",
        lambda a, b: (
            torch.einsum("...ij,...jK->...Ki", a, b),
            torch.einsum("...jj", a),
            torch.einsum("bij,ajA", a, b),
            torch.einsum("...ij->j", a),
            torch.einsum("bij,bjk->bik", a, b),
            torch.einsum("bij,i,->jib", a, b[0, :, 0], b.sum()),
        ),
        f32("n", 3, 3),
        f32(1, 3, 4),
        opsets=(9, 20),
        routes=("traced",),
    ),
    case(
        "grouped",
        lambda a, w, at: (torch._grouped_mm(a, w, at), torch._grouped_mm(w, a.T, at), torch._grouped_mm(a.T, a, at)),
        f32(8, 4),
        f32(3, 4, 4),
        ends(4, 4, 8),
        routes=("traced",),
    ),
)


def test_einsum_without_a_sum_is_plain():
    assert convert(lambda x: torch.einsum("ijk->kij", x), f32(2, 3, 4), route="traced").op_types == ["Transpose"]
