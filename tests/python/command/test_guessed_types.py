"""TorchScript does not record what a custom operator returns, so the command guesses."""

import pytest
import torch

from harness import Written, assert_same, run_cli
from harness.capture import as_module


@torch.library.custom_op("guessed_test::opaque", mutates_args=())
def opaque(x: torch.Tensor, axes: torch.Tensor) -> torch.Tensor:
    for axis in axes.tolist():
        x = x.unsqueeze(axis)
    return x.clone()


def test_a_wrong_guess_stops_the_file(tmp_path):
    model, x, none = as_module(lambda x, axes: opaque(x, axes).sum(-1)), torch.randn(2, 3), torch.zeros(0).long()
    torch.jit.trace(model, (x, none)).save(path := tmp_path / "model.pt")
    inputs = "--input", "x:float32[2,3]", "--input", "axes:int64[n]"
    run_cli("convert", path, *inputs, "--map-op", "guessed_test::opaque=Unsqueeze")
    written = Written(path.with_suffix(".onnx"))
    with pytest.raises(Exception, match="pt2onnx check: the result's rank"):
        written.run(x, torch.tensor([0]))
    assert_same(written.run(x, none), model(x, none))
