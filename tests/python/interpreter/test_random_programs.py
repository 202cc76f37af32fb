"""A random program converts to what eager PyTorch computes, or is refused because its aliasing cannot be known."""

import re

import pytest

from harness import case, f32
from interpreter.random_programs import branches_and_loops, views_and_writes


def count_converted(programs, route, spec, sizes):
    converted = 0
    for program in programs:
        try:
            case("random", program, spec, sizes=sizes, rtol=1e-3, atol=1e-3).check(route)
            converted += 1
        except AssertionError as error:
            assert set(re.findall(r"error\[(.*?)\]", str(error))) == {"unknown-aliasing"}, f"{error}\n{program.source}"
    return converted


def seeds(everyday, sweep):
    return pytest.mark.parametrize(
        "seeds", [range(everyday), pytest.param(range(everyday, sweep), marks=pytest.mark.sweep)], ids=["few", "many"]
    )


@seeds(4, 80)
@pytest.mark.parametrize("route", ["pt2", "traced"])
def test_views_and_writes(route, seeds):
    programs = [views_and_writes(seed, [(4, 6, 2)]) for seed in seeds]
    assert count_converted(programs, route, f32(4, 6, 2), {}) >= (1 if route == "pt2" else 0.9) * len(seeds)


@seeds(10, 150)
def test_views_and_writes_of_any_size(seeds):
    programs = [views_and_writes(1000 + seed, [(6, 8, 4), (10, 8, 4)]) for seed in seeds]
    assert count_converted(programs, "scripted", f32("n", 8, 4), {"n": (6, 10)}) >= 0.7 * len(seeds)


@seeds(25, 300)
def test_branches_and_loops(seeds):
    programs = map(branches_and_loops, seeds)
    assert count_converted(programs, "scripted", f32("n", 3), {"n": (5, 3, 7, 4, 6, 2)}) >= 0.5 * len(seeds)
