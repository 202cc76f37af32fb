"""Seeded programs with nested branches, loops, counters and writes. A file is right, stops or is refused."""

import collections
import random

import pytest
import torch

import pt2onnx
from harness import assert_same
from harness.api import exported
from interpreter.random_programs import function_of

START = ["a, b = x.sum(0), x[0] * 2", "rows, count, kept = x.clone(), 1, [a]", "first = rows[0]"]
END = "return a, b, rows, torch.stack(kept).sum(0), a * count"


class Writer:
    """Values stay whole numbers or halves of them, so that no condition hangs on rounding."""

    def __init__(self, seed):
        self.pick = random.Random(seed)

    def number(self, indices):
        return self.pick.choice(["count", "len(x)", "x.shape[0] // 2", "len(kept)", "2", *indices])

    def condition(self, indices):
        pick = self.pick
        simple = [
            f"{self.number(indices)} {pick.choice(['>', '<', '==', '!='])} {pick.randint(1, 4)}",
            f"{self.number(indices)} % {pick.randint(2, 3)}",
            f"{pick.choice('ab')}.sum() > {pick.randint(-2, 2)}",
            f"({pick.choice('ab')} < 0).any()",
            "int(a[0]) % 2 == 0",
        ]
        first, second = pick.sample(simple, 2)
        return pick.choice([first, first, first, f"not {first}", f"{first} and {second}", f"{first} or {second}"])

    def simple(self, indices):
        pick, number = self.pick, self.number(indices)
        name, other = pick.sample("ab", 2)
        return pick.choice(
            [
                f"{name} = ({name} - {other} + {number}).clamp(-50, 50)",
                f"{name} = {other}.flip(0)",
                f"{name} = {other}",
                "a, b = b, a",
                f"{name}.sub_({number})",
                f"{name}[{pick.randint(0, 1)}] = {number}",
                f"first.add_({name}).clamp_(-50, 50)",
                f"rows[({number}) % len(x)] -= 1",
                f"{name} = rows[-1] * 1",
                f"count += {pick.randint(1, 2)}",
                f"count = max(1, count - {number})",
                f"kept.append({name} + 1)",
                f"{name} = {other} - 1 if {self.condition(indices)} else -{other}",
            ]
        )

    def statement(self, depth, indices):
        pick, index = self.pick, f"i{depth}"
        kind = pick.choice(["if", "if", "for", "while", "jump"]) if depth < 3 and pick.random() < 0.45 else ""
        if kind == "if":
            otherwise = ["else:", *self.block(depth + 1, indices)] if pick.random() < 0.5 else []
            return [f"if {self.condition(indices)}:", *self.block(depth + 1, indices), *otherwise]
        if kind == "for":
            heads = [f"{index} in range({pick.choice(['2', 'len(x)', '1, len(x), 2'])})", f"{index}, _ in enumerate(x)"]
            return [f"for {pick.choice(heads)}:", *self.block(depth + 1, [*indices, index])]
        if kind == "while":
            head = [f"{index} = 0", f"while {index} < 3 and ({self.condition(indices)}):", f"    {index} += 1"]
            return head + self.block(depth + 1, [*indices, index])
        if kind == "jump":
            return [
                f"if {self.condition(indices)}:",
                f"    {pick.choice(['break', 'continue', END]) if indices else END}",
            ]
        return [self.simple(indices)]

    def block(self, depth, indices):
        return [f"    {line}" for _ in range(self.pick.randint(1, 2)) for line in self.statement(depth, indices)]

    def program(self):
        return function_of([*START, *(line for _ in range(4) for line in self.statement(0, [])), END], "x")


def outcome(seed):
    model, generator = Writer(seed).program(), torch.Generator().manual_seed(seed)
    example, *others = (torch.randint(-3, 4, (rows, 2), generator=generator).float() for rows in (3, 3, 1, 2, 4, 5, 7))
    try:
        program = exported(model, example, axes=[{0: "n"}])
    except pt2onnx.ConversionError:
        return "refused"
    verdict = "right"
    for x in (example, *others):
        try:
            results = program(x)
        except Exception as error:
            assert "pt2onnx check" in str(error) and x is not example, model.source
            verdict = "stopped"
            continue
        try:
            assert_same(results, model(x.clone()))
        except AssertionError as error:
            raise AssertionError(f"seed {seed} on {x.tolist()}:\n{model.source}") from error
    return verdict


@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 600), marks=pytest.mark.sweep)], ids=["few", "many"]
)
def test_never_wrong_and_mostly_right(seeds):
    verdicts = collections.Counter(map(outcome, seeds))
    assert verdicts["right"] >= len(seeds) // 2, verdicts
