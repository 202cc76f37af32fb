"""Holds converted models against eager PyTorch, one table row per behaviour.

    test_softmax = table(
        case("inner_axis", lambda x: x.softmax(1), f32("n", 3, 4), opsets=(11, 20)),
        case("several_results", lambda x, y: (x + y, x // y), i64(5), i64(5, low=1)),
        case("loop", some_def_or_module, f32("n"), routes=("scripted",)),
    )

    def test_refuses_eig():
        assert "linalg_eig" in refusal(torch.linalg.eig, f32(3, 3))

    def test_fuses():
        assert convert(ConvBn(), f32(1, 3, 8, 8)).op_types == ["Conv"]

A named axis is dynamic: each file also runs with another size there. Whatever is not a spec such as `f32(...)` is
passed as it is, so an input may be a literal tensor, or a list or dict of inputs.
"""

from .cases import ALL_ROUTES, Case, case, convert, refusal, table
from .command import ARCHIVES, ROOT, run_cli
from .inputs import bf16, boolean, c64, f16, f32, f64, i8, i16, i32, i64, tensor, u8
from .written import Written, assert_same

__all__ = [
    "ALL_ROUTES",
    "ARCHIVES",
    "ROOT",
    "Case",
    "Written",
    "assert_same",
    "bf16",
    "boolean",
    "c64",
    "case",
    "convert",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "refusal",
    "run_cli",
    "table",
    "tensor",
    "u8",
]
