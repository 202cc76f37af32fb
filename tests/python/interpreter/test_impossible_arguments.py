"""What fuzzing found: arguments that PyTorch would reject, which nothing checks before a script is saved."""

import pytest
import torch
import torchvision  # noqa: F401 - It registers its operators.

from harness import Written, run_cli

MOST = 2**63 - 1


def convert_call(call, spec, folder, status):
    class Empty(torch.nn.Module):
        pass

    module = torch.jit.script(Empty())
    module.define(f"def forward(self, x):\n  return {call}\n")
    module.save(folder / "model.pt")
    return run_cli("convert", folder / "model.pt", "--opset", 9, "--input", f"x:{spec}", status=status)


@pytest.mark.parametrize(
    ("call", "spec", "message"),
    [
        (f"torch.lstm(x, [x, x], [x, x], False, {MOST}, 0., False, True, False)", "float32[1,1,1]", "number of layers"),
        ("x.flatten().scatter(0, x.long(), x)", "float32[2,2]", "is scattered into"),
        (f"torch.conv_tbc(x, x, x[0, 0], -{MOST})", "float32[2,2,2]", "`pads`"),
        (f"torch.pixel_shuffle(x, {MOST})", "float32[1,4,1,1]", "`blocksize`"),
        (
            "torch.ops.torchvision.deform_conv2d(x, x[0, 0], x, x, x, 1, 1, 0, 0, 1, 1, 1, 1, False)",
            "float32[1,2,2,2]",
            "rank 4",
        ),
    ],
)
def test_is_refused(call, spec, message, tmp_path):
    assert message in convert_call(call, spec, tmp_path, status=1).stderr


def test_a_long_range_is_not_stored_for_an_opset_without_range(tmp_path):
    convert_call("x + torch.arange(1 << 32)", "int64[1]", tmp_path, status=0)
    assert "NonZero" in Written(tmp_path / "model.onnx").op_types
