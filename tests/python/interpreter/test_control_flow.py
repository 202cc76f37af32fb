"""Branches and loops, scripted and exported."""

import functools

import pytest
import torch
from torch import Tensor
from torch._higher_order_ops import scan, while_loop
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch._higher_order_ops.map import map as map_rows

from harness import case, convert, f32, refusal, table
from interpreter.random_programs import function_of

scripted = functools.partial(case, routes=("scripted",), sizes={"n": (5, 2, 7, 1, 4, 3)})
exported = functools.partial(case, routes=("pt2",), sizes={"n": (5, 2, 7, 4, 3)})


def early_exits(x):
    total = torch.zeros(3)
    for i in range(x.size(0)):
        if x[i, 0] > 1:
            break
        if x[i, 1] < 0:
            continue
        if x[i, 2] > 1:
            return -total, i
        total += x[i]
    return total, -1


def optional_accumulator(x):
    best: Tensor | None = None
    for row in x:
        best = row if best is None else torch.maximum(best, row)
    assert best is not None
    return best


def previous_rows(x):
    rows: list[Tensor] = []
    for i in range(x.size(0)):
        rows.append(x[i] + rows[-1] if i > 0 else x[i])
    return torch.stack(rows)


def growing_tensor(x):
    kept = x[:1]
    for row in x:
        if row[0] > 0:
            kept = torch.cat([kept, row[None]])
    return kept


def nested_loops(x):
    out = torch.zeros(x.size(0), x.size(0))
    for i in range(x.size(0)):
        for j in range(i, -1, -1):
            out[i, j] = (x[i] * x[j]).sum()
    return out


def sequences(x):
    rows = list(x.unbind(0))
    rows.insert(1, x[0] * 2)
    rows[-1] = rows[0] + 1
    first = rows.pop(0)
    rows.extend(x.unbind(0))
    rows.reverse()
    return first, torch.stack(rows), torch.cat(rows[1::2]), rows[:-1], len(rows)


def lists_of_numbers(x):
    signs: list[int] = []
    for row in x:
        signs.append(1 if row[0] > 0 else -1)
    column: list[float] = x[:, 0].tolist()
    return sum(signs), signs[-1], max(column), [10, 20, 30][x.size(0) % 3], torch.tensor(signs)


def ranks_differ_for_a_while(x):
    y = x[0] if x[0, 0] > 0 else x
    return y.sum() * y.dim()


def containers_differ(x):
    found = {"a": x}
    if x[0, 0] > 0:
        found["a"] = x * 2
        pair, mode = (x + 1, 2.5), "sum"
    else:
        pair, mode = (x[:1], float(x[0, 1])), "mean"
    return found["a"], pair[0] * pair[1], x.sum() if mode == "sum" else x.mean(), {1: x, 2: -x}.get(x.size(0), x * 3)


def long_loop(x):
    for i in range(5000):
        x = x + i % 2
    return x


def inner_loop_must_succeed(x):
    """The first iteration of the inner loop alone would make the outer one raise."""
    total = torch.zeros(3)
    for i in range(x.size(0)):
        found = False
        for j in range(x.size(0) + 1):
            found = found or j > i
        if not found:
            raise ValueError("not found")
        total += x[i]
    return total


def deeply_nested_loops(depth):
    headers = [
        f"{' ' * level}for i{level} in range(x.size(0) if {level} < 2 else x.size(0) // x.size(0)):"
        for level in range(depth)
    ]
    return function_of([*headers, " " * depth + "x = x * 0.9 + i1", "return x"], "x")


test_scripted = table(
    scripted("inner_loop_must_succeed", inner_loop_must_succeed, f32("n", 3)),
    scripted("deeply_nested_loops", deeply_nested_loops(19), f32("n", 3)),
    scripted("early_exits", early_exits, f32("n", 3), opsets=(13, 20)),
    scripted("optional_accumulator", optional_accumulator, f32("n", 3)),
    scripted("previous_rows", previous_rows, f32("n", 3), opsets=(13, 20)),
    scripted("growing_tensor", growing_tensor, f32("n", 3)),
    scripted("nested_loops", nested_loops, f32("n", 3)),
    scripted("sequences", sequences, f32("n", 3)),
    scripted("lists_of_numbers", lists_of_numbers, f32("n", 3)),
    scripted("ranks_differ_for_a_while", ranks_differ_for_a_while, f32("n", 3)),
    scripted("containers_differ", containers_differ, f32("n", 3)),
    scripted("long_loop", long_loop, f32("n", 3)),
)


def decided_at_export(x, scale: float | None = None):
    if x.dim() != 2 or x.size(0) > 1000:
        raise ValueError(f"unexpected shape {x.shape}")
    assert bool((x < 100).all())
    parts = [x[:, i] for i in range(x.size(1))]
    while len(parts) > 2:
        parts.pop()
    return torch.stack(parts) * (2.0 if scale is None else scale)


def test_what_is_known_leaves_no_control_flow():
    written = convert(decided_at_export, f32("n", 3), route="scripted")
    assert not [name for name in written.op_types if name in ("If", "Loop") or "Sequence" in name]


def dtypes_differ(x):
    return x if x.sum() > 0 else x.long()


def always_raises(x):
    if x.dim() == 1:
        raise ValueError(f"rank {x.dim()} is too low")
    return x


@pytest.mark.parametrize(
    ("model", "message"),
    [(dtypes_differ, "float32 of rank 1 on one path and int64"), (always_raises, "rank 1 is too low")],
)
def test_refusals(model, message):
    assert message in refusal(model, f32(3), route="scripted")


def exported_cond(x):
    return torch.cond(x[0, 0] > 0, lambda t: (t.sin(), t[:1] + 1), lambda t: (t * 2, t + 2), (x,))


def exported_while(x):
    return while_loop(lambda i, t: i < x.size(0), lambda i, t: (i + 1, t + x), (torch.tensor(0), x * 0))


def running_sums(x):
    """The operator itself: its public wrapper takes only tensors on a GPU."""
    return associative_scan_op(lambda a, b: [a + b], [x], ())


def exported_scans(x):
    return (
        scan(lambda total, row: (total + row, total * row), torch.ones(3), x),
        map_rows(lambda row, scale: row.cos() * scale, x, x[0] + 1),
    )


def regions(x):
    with torch.no_grad():
        y = x + 1
    with torch.autocast("cpu", torch.bfloat16):
        product = y @ y.t()
        return product, product + y.sum(1), torch.nn.functional.mse_loss(product, product * 0)


test_exported = table(
    exported("cond", exported_cond, f32("n", 3)),
    exported("while_loop", exported_while, f32("n", 3)),
    exported("scan_and_map", exported_scans, f32("n", 3)),
    exported("associative", running_sums, f32(4)),
    exported("no_grad_and_autocast", regions, f32("n", 3), rtol=3e-2, atol=3e-2),
)
