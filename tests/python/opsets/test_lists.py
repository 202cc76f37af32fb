"""Lists of unknown length, in opsets that have no sequences or cannot carry them through control flow."""

import torch

from harness import case, f32, table


def stacked_rows(x):
    rows = []
    for i in range(x.size(0)):
        rows.append(x[i] * i)
    return torch.stack(rows, 1), torch.cat(rows), rows[-2], len(rows)


def ragged_pieces(x):
    tops, lefts = [], []
    for i in range(x.size(0)):
        tops.append(x[:i])
        lefts.append(x.t()[:, i:])
    return torch.cat(tops), torch.cat(lefts, 1), lefts[1]


def edited(x):
    pieces = list(x.split(2))
    if x.sum() > 0:
        pieces.insert(1, -x)
    else:
        pieces.pop(0)
    return torch.cat(pieces), torch.stack(x.unbind(0), 1)


def returned(x):
    same, growing = [], []
    for i in range(x.size(0)):
        same.append(x[i])
        growing.append(x[: i + 1])
    return same, growing


def listed(model, *opsets):
    return case(model.__name__, model, f32("n", 3), routes=("scripted",), opsets=opsets)


test_lists = table(
    listed(stacked_rows, 7, 11, 13),
    listed(ragged_pieces, 9, 12, 13),
    listed(edited, 10, 12, 13),
    listed(returned, 11, 13),
)
