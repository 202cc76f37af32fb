"""Python scales sizes in float64. A target that has none must still come to the very same integers."""

import math

import pytest
import torch

from harness import runtimes
from harness.api import exported

SCALINGS = {
    "constant": lambda h, w: (int(h * 0.7), math.ceil(h * 0.55), round(h * 0.35), int(w * 1.15), int(w * (1 / 3))),
    "quotient": lambda h, w: (
        int(h * 800 / w),
        math.ceil(h / 32),
        round(h / w),
        int((h - 50) / 7),
        1 if h / w > 0.75 else 0,
    ),
    "ratio": lambda h, w: (int(w * (640 / w)), math.ceil(h * (100 / h)), int(h * (w / h)), round(h * (w / (h * 2)))),
    "letterbox": lambda h, w: tuple(int(side * min(640 / h, 480 / w)) for side in (h, w)),
}
SIZES = [(h, h * 37 % 211 + 1) for h in range(1, 400)] + [(1_000_010, 77), (49, 49), (90_000, 17_003)]


@pytest.mark.parametrize("name", SCALINGS)
@pytest.mark.parametrize("target", ["openvino", "tensorrt"])
def test_scaled_sizes(target, name, tmp_path):
    def model(x, y):
        return [torch.full((1,), size) for size in SCALINGS[name](len(x), len(y))]

    program = exported(model, torch.ones(9), torch.ones(7), axes=[{0: "h"}, {0: "w"}], target=target)
    if target == "openvino":
        program.save(path := tmp_path / "model.onnx")
        compiled = runtimes.openvino_core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for h, w in SIZES:
        x, y = torch.ones(h), torch.ones(w)
        actual = compiled([x.numpy(), y.numpy()]).to_tuple() if target == "openvino" else program(x, y)
        assert [size.item() for size in actual] == list(SCALINGS[name](h, w)), (h, w)
