"""Provokes the codes that no other test names. tests/python/project holds that every code has a test."""

import json

import pytest
import torch

from harness import ARCHIVES, f32, refusal, run_cli
from harness.capture import as_module


@pytest.mark.parametrize(
    ("code", "status", "archive", "flags"),
    [
        ("bad-argument", 2, "conv_bn.pt2", ["--opset", 1]),
        ("invalid-model", 1, "dynamic_batch.traced.pt", ["--input", "x:float32[1,2,99]"]),
        ("limit-exceeded", 2, "dynamic_batch.traced.pt", ["--input", f"x:float32{[1] * 200}"]),
        ("opset-too-old", 1, "nonzero.pt2", ["--opset", 7]),
        ("cannot-avoid", 1, "nonzero.pt2", ["--avoid", "NonZero,ScatterND"]),
        ("bad-custom-lowering", 1, "conv_bn.pt2", ["--map-op", "aten::conv2d=Nonesuch"]),
        ("invalid-custom-node", 1, "conv_bn.pt2", ["--map-op", "aten::conv2d=Det"]),
        ("dropped-change", 0, "stateful.pt2", ["--drop-state"]),
    ],
)
def test_of_an_archive(code, status, archive, flags):
    done = run_cli("inspect", ARCHIVES / "torch-2.13" / archive, *flags, "--json", status=status)
    assert code in [diagnostic["code"] for diagnostic in json.loads(done.stdout)["diagnostics"]]


def test_a_model_without_results():
    assert "error[unsupported-use]" in refusal(lambda x: None, f32(2))


def test_a_result_whose_rank_depends_on_the_path():
    def either(x):
        return x.sum() if x.sum() > 0 else x

    assert "error[paths-differ]" in refusal(either, f32(2), route="scripted")


@torch.library.custom_op("diagnostics_test::mystery", mutates_args=())
def mystery(x: torch.Tensor) -> torch.Tensor:
    return x + 1


def test_a_custom_operator_of_unknown_type(tmp_path):
    torch.jit.trace(as_module(mystery), torch.ones(2)).save(path := tmp_path / "model.pt")
    done = run_cli("convert", path, "--input", "x:float32[2]", "--map-op", "diagnostics_test::mystery=a::Mystery")
    assert "warning[assumed-type]" in done.stderr
