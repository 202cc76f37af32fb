"""Whatever `run_decompositions()` leaves in a graph has a lowering."""

import json

import torch

from harness import case, f32, run_cli, table

#: The interpreter answers these itself, since it knows each tensor's layout.
LAYOUT_QUERIES = {"sym_size.int", "sym_numel", "sym_stride.int", "sym_storage_offset", "sym_is_contiguous"}


def core_operators():
    for schema in torch._C._jit_get_all_schemas():
        namespace, name = schema.name.split("::")
        if namespace != "aten" or "backward" in name or schema.is_mutable:
            continue
        overload = getattr(getattr(torch.ops.aten, name, None), schema.overload_name or "default", None)
        if torch.Tag.core in getattr(overload, "tags", ()):
            yield f"{name}.{schema.overload_name}".removesuffix(".")


def test_every_core_operator_has_a_lowering():
    listed = {
        entry["name"].removeprefix("aten::") for entry in json.loads(run_cli("ops", "--json").stdout)["operators"]
    }
    core = set(core_operators())
    assert len(core) > 150
    assert sorted(core - listed - LAYOUT_QUERIES) == []


def decomposed_moves(x, mask):
    y = x.roll(1, 0).repeat_interleave(2, 1).unfold(1, 2, 3).flatten(1).tril(1)
    y[1:, ::2] = x[:-1, :3]
    y.diagonal(1).mul_(2)
    y[:, 0] = torch.where(mask > 0, y[:, 1], torch.linspace(0, 1, 4))
    return torch.nn.functional.pad(y[None], (2, 1), "circular"), *y.chunk(2), y.index_fill(1, mask.argmax(), 3)


test_decomposed = table(case("moves", decomposed_moves, f32(4, 4), f32(4), routes=("decomposed",)))
