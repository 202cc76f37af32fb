"""TorchScript's numbers, strings, containers and classes."""

import enum
import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harness import boolean, case, f16, f32, f64, i64, table

scripted = functools.partial(case, routes=("scripted",), sizes={"n": (5, 2, 8)})


def integers(x):
    n = x.size(0)
    results = [-n // 3, -n % 3, n % -3, abs(4 - n), min(n, 4), n << 2, -n >> 1, n & 6, n | 1, n ^ 3, math.gcd(n, 4)]
    return results, [sum(list(range(1, n, 3))), divmod(n, 3)[1], int(n / -2), int(n > 4 and n != 8), -7 // 2, -7 % 2]


def floats(x):
    n = float(x.size(0))
    rounded = [math.floor(-n / 3), math.ceil(n / 3)]
    return rounded, [n**-0.5, math.sqrt(n), math.log(n, 2), n % -1.5, n // 1.5, float(round(n / 2)), max(n, 3.5)]


def strings(x, text: str = " Ab,c "):
    parts = text.strip().lower().split(",")
    tests = ["-".join(parts) == "ab-c", text.startswith(" A"), "b," in text, text[1:3].isalpha(), text[-2] < "d"]
    return abs(x.data) * int("12"), tests, text.find(","), len(text.replace("b", "xyz")), len(f"{x.dim()}{[1, 2]}")


def lists_and_dicts(x):
    sizes = [3, 1, 2] * 2
    alias = sizes
    alias.remove(1)
    del sizes[0]
    sizes.sort(reverse=True)
    named = dict([("a", x), ("b", -x)])  # noqa: C406
    named.update({"c": x * 2})
    named.setdefault("a", x * 9)
    named.pop("b")
    return sizes[::-1], sizes.count(2), sizes.index(1), 3 in sizes, list(named.values()), "b" in named


class Mode(enum.Enum):
    ADD = "add"
    MUL = "mul"


class Pair(NamedTuple):
    left: Tensor
    right: Tensor


class Counter:
    def __init__(self, start: Tensor):
        self.total = start

    def add(self, x: Tensor, times: int = 1):
        self.total = self.total + x * times


def doubled(x: Tensor):
    return x * 2


class Classes(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode = Mode.MUL
        self.layers = nn.ModuleDict({"a": nn.Linear(3, 3), "b": nn.Tanh()})

    def forward(self, x, tensors: tuple[Tensor, Tensor], extra: int | Tensor):
        pair = Pair(tensors[0], tensors[1])
        counter = Counter(x[0])
        for row in x:
            counter.add(row, times=2)
        for name, layer in self.layers.items():
            x = layer(x) + len(name)
        if isinstance(extra, int):
            x = x + extra
        with torch.no_grad():
            future = torch.jit.fork(doubled, x)
        both = pair.left * pair.right if self.mode == Mode.MUL else pair.left + pair.right
        return Pair(torch.jit.wait(future), counter.total), both, len(self.mode.value)


class Encoder(nn.Module):
    """With a padding mask it runs on nested tensors if all padding comes last, which zeroes the padded positions."""

    def __init__(self, is_aligned):
        super().__init__()
        self.is_aligned = is_aligned
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)

    def forward(self, x, padding):
        padding = padding.cumsum(1) > 1 if self.is_aligned else padding & (torch.arange(x.size(1)) > 0)
        return self.encoder(x, src_key_padding_mask=padding)


def traced_numbers(i, h, d):
    return i * 0.5, i / 2, h + 1.5, h[0] * 2.5, d * 0.1, 3 - i, i * torch.tensor(0.5, dtype=torch.float64)


test_language = table(
    scripted("integers", integers, f32("n")),
    scripted("floats", floats, f32("n")),
    scripted("strings", strings, f32(2), " Ab,c "),
    scripted("lists_and_dicts", lists_and_dicts, f32(2)),
    scripted("classes", Classes(), f32("n", 3), (f32(2), f32(2)), 4),
    scripted("padding_last", Encoder(True), f32(3, "n", 8), boolean(3, "n")),
    scripted("padding_anywhere", Encoder(False), f32(3, "n", 8), boolean(3, "n")),
    scripted("overloaded_forward", nn.GRU(3, 2), f32("n", 1, 3)),
    case("traced_numbers", traced_numbers, i64(3), f16(3), f64(3)),
)
