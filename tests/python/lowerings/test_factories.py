"""Tensors made of numbers, ranges, diagonals and triangles."""

import pytest
import torch

from harness import ALL_ROUTES, boolean, case, convert, f32, i32, i64, table


def filled(x):
    n = x.size(0)
    inferred = torch.full((n, 2), 2), torch.full((n,), 2.5), torch.full((2,), n), torch.ones(n), torch.zeros(())
    return *inferred, x.new_full((n,), 2.7), x.new_zeros(2, dtype=torch.bool), torch.ones_like(x), torch.eye(n, 3)


def listed(x):
    n, mean = x.size(0), float(x.mean())
    numbers = torch.tensor([[n, 2], [3, 1152921504606846977]]), torch.tensor([mean, 0.5]), torch.tensor([[0.1], [2.0]])
    return numbers, torch.tensor([True, n > 6]), torch.tensor(n, dtype=torch.float64), torch.as_tensor(1.5)


def ranges(x):
    n = x.size(0)
    whole = torch.arange(n), torch.arange(n, -1, -2), torch.arange(2.0, n), torch.arange(n, dtype=torch.int32)
    return *whole, torch.arange(0, n, 0.3), torch.arange(1, -1.05, -0.1), torch.arange(3, 3)


def ranges_cast_to_integers():
    bounds = [(0.5, 4.2, 1), (-2.5, 3.0, 1.5), (1, 7.5, 2), (5.5, 0, -2.5)]
    return [torch.arange(*bound, dtype=dtype) for bound in bounds for dtype in (torch.int32, torch.int64)]


def spaced(x):
    linear = [torch.linspace(-1.5, 9, steps, dtype=dtype) for steps in (0, 1, 7) for dtype in (None, torch.int64)]
    return (
        *linear,
        torch.linspace(0, 1, x.size(0)),
        torch.logspace(-1, 2, 5),
        torch.logspace(0, 5, 6, 2, dtype=torch.int64),
    )


def diagonals(x):
    taken = [x.diagonal(offset, -1, 0) for offset in (0, 2, -1, 20)]
    return (
        *taken,
        x.diagonal_scatter(-x.diagonal(1, 2, 1), 1, 2, 1),
        x[0].diag(-1),
        x[0, 0].diag(2),
        x.diag_embed(-1, 0, 2),
    )


def triangles(x):
    n = x.size(1)
    return (
        x.triu(),
        x.tril(-1),
        x.triu(n - 3),
        torch.tril_indices(4, 3, -1),
        torch.triu_indices(3, 5, 1, dtype=torch.int32),
    )


def filled_diagonals(x):
    return x.clone().fill_diagonal_(7), x.clone().fill_diagonal_(7, wrap=True), x.new_zeros(2, 2, 2).fill_diagonal_(1)


test_factories = table(
    case("filled", filled, i32("n", 2), opsets=(9, 20)),
    case("listed", listed, f32("n"), routes=("scripted",)),
    case("ranges", ranges, f32("n"), opsets=(9, 20)),
    case("ranges_cast_to_integers", lambda x: [x + r for r in ranges_cast_to_integers()], i32()),
    case("spaced", spaced, f32(6)),
    case(
        "spaced_by_size",
        lambda x: torch.linspace(-1, 1, x.size(0)),
        f32("n"),
        sizes={"n": (5, 8, 1)},
        routes=("traced",),
    ),
    case("diagonals", diagonals, f32("n", 3, 4)),
    case("triangles", triangles, boolean(2, "n", 4), routes=ALL_ROUTES, opsets=(9, 20)),
    case("triangle_of_dynamic_size", lambda x: torch.triu_indices(x.size(0), 4, 1), f32("n"), routes=("traced",)),
    case("filled_diagonals", filled_diagonals, i64(9, 3)),
)


@pytest.mark.parametrize(("route", "is_new"), [("pt2", True), ("pt2", False), ("traced", False), ("scripted", False)])
def test_int64_ranges_follow_the_release_that_saved_them(route, is_new):
    if is_new != (torch.__version__ >= "2.14"):
        pytest.skip("the other PyTorch runs it")

    def halves(x):
        return torch.arange(0, x.size(0) / 2, dtype=torch.int64), torch.arange(0.5, 4.7, 1.5, dtype=torch.int64)

    convert(halves, f32("n"), route=route, sizes={"n": (7, 9, 4)})
