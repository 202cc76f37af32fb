"""Complex tensors become real ones with a last axis of 2."""

import torch
import torch.nn.functional as F
from torch import nn

from harness import boolean, c64, case, f32, i64, table

ON_THE_AXES = torch.tensor([2, -2, 3j, -3j, 1e20 + 1e20j, 1e-25 - 1e-25j, complex(-4, -0.0)])


def moves(z, index, mask):
    picked = z[index], z.gather(0, index[:, None]), z[mask], torch.where(mask[:, None], z, z[0])
    shaped = z.T, z.reshape(2, -1), z[None, 1:, ::2].squeeze(0), z.expand(2, -1, -1), z.repeat(1, 2), z.split(3, -1)
    return picked, shaped, torch.cat([z, z], -1), F.pad(z, (1, 0), value=2), z.tril(), z.index_add(0, index, z[:3])


def contractions(a, b):
    sums = a.sum(0), a.mean(), a.prod(0), a.prod(1), a.cumsum(-1)
    return sums, a @ b, torch.addmm(b[0], a, b), torch.einsum("ij,jk,kk->i", a, b, b)


def iterated(z, c):
    for _ in range(z.size(0)):
        z = z * c if z.real.sum() > 0 else z + c
    return z


test_complex = table(
    case("arithmetic", lambda a, b: (a + b, a - b, a * b, a / b, -a, 1 / a, a * 2j, a == a[0]), c64("n", 3), c64(3)),
    case(
        "functions",
        lambda z: (z.exp(), z.log(), z.sqrt(), z.sin(), z.cos(), z.sinh(), z.cosh(), z**2, z**z),
        c64("n"),
        opsets=(9, 20),
    ),
    case("cuts_and_extremes", lambda z: (z.log(), z.sqrt(), 1 / z), ON_THE_AXES, routes=("pt2",)),
    case("casts", lambda z, x: (z.to(torch.complex128), z.bool(), x.to(torch.complex64), z * x), c64("n"), f32("n")),
    case("moves", moves, c64("n", 4), i64(3, low=0, high=5), boolean("n"), routes=("traced",), opsets=(9, 20)),
    case("contractions", contractions, c64("n", 3), c64(3, 3), routes=("traced",), atol=1e-4),
    case("weights", nn.Conv1d(2, 3, 2, dtype=torch.complex64), c64("n", 2, 4)),
    case("unfolded_weights", nn.Linear(2, 3, dtype=torch.complex64), c64("n", 2), flags=("--no-fold",)),
    case("unused_input", lambda x, _: x + 1, f32(2), c64("n"), routes=("pt2",)),
    case("control_flow", iterated, c64("n"), c64(), routes=("scripted",)),
)
