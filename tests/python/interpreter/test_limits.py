"""A small file cannot ask for much: it is refused with the limit's name, or converted in a cheaper form."""

import pytest
import torch
from torch import nn

from harness import case, convert, f32, refusal, run_cli, table


def doubling_list(x):
    items = [0]
    for _ in range(60):
        items = items + items
    return x * len(items)


def enormous_list(x):
    return x * len([0] * 10_000_000_000)


def copied_list(x):
    items = [0] * 200_000
    for _ in range(1_000):
        items = items[1:] + [1]  # noqa: RUF005 - TorchScript cannot unpack into a list.
    return x * len(items)


def many_axes(x):
    for _ in range(1_000):
        x = x.unsqueeze(0)
    return x


def listed_range(x):
    numbers: list[int] = torch.arange(100_000_000).tolist()
    return x * len(numbers)


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        (doubling_list, "262144 items"),
        (enormous_list, "262144 items"),
        (copied_list, "steps of interpretation"),
        (many_axes, "128 dimensions"),
        (listed_range, "ONNX nodes"),
    ],
)
def test_the_limit_is_named(model, limit):
    assert limit in refusal(model, f32(1), route="scripted", status=2)


def test_a_weight_cannot_repeat_itself_without_end(tmp_path):
    class Repeated(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.ones(1).expand(1 << 20, 1 << 20)

        def forward(self, x):
            return self.table * x

    torch.jit.script(Repeated()).save(tmp_path / "model.pt")
    done = run_cli("convert", tmp_path / "model.pt", "--input", "x:float32[1]", status=2)
    assert "whose strides repeat its elements" in done.stderr


def long_body(x):
    for i in range(2_000):
        x = torch.lgamma(x.abs() % 1 + 3) * 0.1 + i
    return x


def heavy_folding(x):
    table = torch.ones(1_000, 100).cumsum(1)
    for _ in range(400):
        table = table.softmax(1) + 1
    return x + table.sum(1)[:3]


test_the_rest_is_left_to_the_running_model = table(
    case("unrolling", long_body, f32(3), routes=("scripted",)),
    case("folding", heavy_folding, f32(3), routes=("scripted",)),
)


def test_rows_of_a_large_table_do_not_use_up_the_folding():
    class Rows(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter(torch.randn(20_000, 300))

        def forward(self, x):
            for row in range(100):
                x = x * self.table[row]
            return x

    assert set(convert(Rows(), f32(300), route="traced").op_types) == {"Mul"}
