"""What only older releases of ONNX Runtime get wrong. A sweep runs it in the oldest that we support."""

import os
import subprocess
import sys

import pytest
import torch.nn.functional as F

from harness import ROOT, case, f32, i8, i32, table, u8

test_what_older_releases_got_wrong = table(
    case("narrow_integers", lambda x, y: (x * 2 + 1, x > 3, y.clamp(-3, 3), y.maximum(-y)), u8(6), i8(6)),
    case("triangle", lambda x: x.tril(), i32(3, 3)),
    case("flags_of_nothing", lambda x: ((x[x[:, 0] > 99] > 0).all(0), (x[x[:, 0] > 99] > 0).any(0)), f32(4, 3)),
    case("relu_then_clip", lambda x: x.relu().clamp(2, 5), i32(9), flags=("--no-optimize",)),
    case(
        "zeros_then_max_pool",
        lambda x: F.max_pool2d(F.pad(x.long().float(), (1, 1)), 2),
        f32(1, 2, 4, 4),
        opsets=(9, 20),
    ),
)


@pytest.mark.sweep
@pytest.mark.skipif("OLD_ONNXRUNTIME" not in os.environ, reason="set OLD_ONNXRUNTIME to a folder with onnxruntime 1.20")
def test_in_the_oldest_release():
    files = [f"tests/python/opsets/test_{name}.py" for name in ("oldest_runtime", "float64", "special_values")]
    environment = {**os.environ, "PYTHONPATH": os.environ["OLD_ONNXRUNTIME"]}
    subprocess.run([sys.executable, "-m", "pytest", "-q", *files], cwd=ROOT, env=environment, check=True)
