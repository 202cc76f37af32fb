"""No sample of any PyTorch operator may give a wrong or broken file, and only those in refusals.txt may be refused.

    pytest -m sweep tests/python/operator_samples -k 'cumsum or conv2d'

SWEEP_SEED=1 draws other samples, and SWEEP_DTYPES=float32,int64 leaves other dtypes out. Refusals are then only
printed, which `-rP` shows.
"""

import os
import random
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import torch

from operator_samples.samples import OPERATORS, draw
from operator_samples.trial import RefusedError, Trial, UncapturedError

pytestmark = pytest.mark.filterwarnings("ignore")

SEED = int(os.environ.get("SWEEP_SEED", "0"))
DTYPES = os.environ.get("SWEEP_DTYPES", "float32,float16,float64,int32,int64,bool").split(",")
IS_USUAL_DRAW = not {"SWEEP_SEED", "SWEEP_DTYPES"} & set(os.environ)
OPSET = 20
OLDER_OPSETS = (7, 9, 10, 11, 12, 13, 17)
#: Each dtype gets the first two, and float32 all. An export takes several times as long as a trace.
CAPTURES = (("traced", "static"), ("traced", "dynamic"), ("pt2", "static"), ("pt2", "dynamic"))


def read_refusals():
    lines = Path(__file__).with_name("refusals.txt").read_text().splitlines()
    return {name: patterns for name, *patterns in (line.split() for line in lines if line and line[0] != "#")}


KNOWN_REFUSALS = read_refusals()


def run_trials(name, dtypes, most=None):
    """Maps each trial that PyTorch could capture, such as `int64/traced/static`, to whether it was refused."""
    refused, faults = {}, []
    for dtype in dtypes:
        captures = CAPTURES[: most or (None if dtype == "float32" else 2)]
        for sample, (route, sizes) in zip(
            draw(name, getattr(torch, dtype), len(captures), SEED), captures, strict=False
        ):
            label = f"{dtype}/{route}/{sizes}"
            older_opset = random.Random(f"{name} {label} {SEED}").choice(OLDER_OPSETS)
            try:
                Trial(sample, route, sizes == "dynamic").check(OPSET, None if most else older_opset)
                refused[label] = False
            except RefusedError as error:
                refused[label] = True
                print(f"refused {name} {label} {sample}: {error}")
            except UncapturedError:
                continue
            except AssertionError as error:
                faults.append(f"{name} {label} {sample}: {error}")
    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)
    return refused


def summarise(refused):
    """The fewest patterns that match exactly the refused trials."""
    patterns, left = [], {label for label in refused if refused[label]}
    for pattern in ("*", "*/dynamic", "*/traced/dynamic", *(f"{dtype}/*" for dtype in DTYPES), *refused):
        matches = {label for label in refused if fnmatchcase(label, pattern)}
        if matches and matches <= left:
            patterns.append(pattern)
            left -= matches
    return patterns


@pytest.mark.sweep
@pytest.mark.parametrize("name", OPERATORS)
def test_every_dtype_and_capture(name):
    patterns = summarise(run_trials(name, DTYPES))
    if IS_USUAL_DRAW and patterns != KNOWN_REFUSALS.get(name, []):
        pytest.fail(
            f"refusals.txt, which may only shrink, does not match: {' '.join([name, *patterns])}", pytrace=False
        )


@pytest.mark.parametrize("name", [name for name in OPERATORS if zlib.crc32(name.encode()) % 5 == 0])
def test_one_sample(name):
    for label, is_refused in run_trials(name, ["float32"], most=1).items():
        is_known = any(fnmatchcase(label, pattern) for pattern in KNOWN_REFUSALS.get(name, []))
        assert not is_refused or is_known or not IS_USUAL_DRAW
