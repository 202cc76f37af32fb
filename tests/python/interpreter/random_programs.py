"""Seeded random programs, as functions whose source TorchScript can find."""

import linecache
import random

import torch


def function_of(lines, parameters):
    source = "\n".join([f"def program({parameters}):", *(f"    {line}" for line in lines), ""])
    name = f"<program {len(linecache.cache)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope = {"torch": torch, "__name__": "program"}
    exec(compile(source, name, "exec"), scope)
    scope["program"].source = source
    return scope["program"]


def _view(pick, rank):
    a, b = pick.randrange(-rank, rank), pick.randrange(rank)
    return pick.choice(
        [
            f"transpose({a}, {b})",
            f"permute({pick.sample(range(rank), rank)})",
            f"movedim({a}, {b})",
            f"select({a}, {pick.randint(-2, 1)})",
            f"narrow({a}, {pick.randint(0, 1)}, 2)",
            f"unsqueeze({a})",
            f"unbind({a})[1]",
            f"split(2, {a})[1]",
            f"chunk(2, {a})[0]",
            f"diagonal({pick.randint(-1, 1)}, {a}, {b})",
            f"unfold({a}, 2, 2)",
            f"unflatten({a}, [2, -1])",
            f"unsqueeze(0).expand([2] + [-1] * {rank})[1]",
            f"flatten({b})",
            "reshape(-1, 2)",
            "view(2, -1)",
            "contiguous()",
            "detach()",
            "to(torch.float32)",
            "clone()",
            "neg()",
        ]
    )


def _statement(pick, tensors, new):
    name, other = pick.choice(list(tensors)), pick.choice(list(tensors))
    number = pick.randint(2, 9)
    if tensors[name].dim() > 0 and pick.random() < 0.6:
        index = pick.choice(["[1:]", "[..., ::2]", "[..., :-1]"])
        return f"{new} = {name}" + (index if pick.random() < 0.2 else "." + _view(pick, tensors[name].dim()))
    writes = [f".add_({number})", ".mul_(-0.5)", f".fill_({number})", f".sub_({other}.mean())", f"[..., 0] = {number}"]
    return name + pick.choice([*writes, f".copy_({name}.flip(-1) * 2)", f".clamp_(max={number})"])


def views_and_writes(seed, shapes, length=30):
    """Takes a tensor of any of these shapes, and returns every tensor that it names."""
    pick = random.Random(seed)
    scopes = [{"t0": torch.zeros(shape)} for shape in shapes]
    lines = ["t0 = x + 1"]
    while len(lines) < length:
        new = f"t{len(scopes[0])}"
        line = _statement(pick, scopes[0], new)
        trials = [dict(scope) for scope in scopes]
        try:
            for trial in trials:
                exec(line, {"torch": torch}, trial)
        except (RuntimeError, IndexError, ValueError):
            continue
        if all(trial[new].numel() > 1 for trial in trials if new in trial):
            scopes = trials
            lines.append(line)
    return function_of([*lines, f"return {', '.join(f'{name} * 1' for name in scopes[0])}"], "x")


class _Scripted:
    """The tensors a, b and c always have x's shape, `row` is like one of its rows, and k is an int."""

    def __init__(self, seed):
        self.pick = random.Random(seed)
        self.loops = 0

    def tensor(self):
        return self.pick.choice("abc")

    def condition(self):
        tensor = self.tensor()
        return self.pick.choice(
            [f"{tensor}[0, 0] > 0", f"{tensor}[-1, 1] < 0.5 and k > 1", "x.size(0) > 4", "k % 2 == 0", "len(rows) > 1"]
        )

    def simple(self, loop):
        t, u, v = self.tensor(), self.tensor(), self.tensor()
        position = f"{loop} % x.size(0)" if loop else "-1"
        choices = [f"{t} = {u} * 0.5 - {v}", f"{t} = {u}.flip(0) + row", f"{t}.mul_(-0.5)", f"{t}[:, 1:] += 1"]
        choices += [f"{t}[{position}] = row * 2", f"row = {t}[{position}] - 1", f"k += int({t}[0, 2] > 0) + 1"]
        choices += [f"rows.append({t}[{position}] + k)", f"{t} += k"]
        aliasing = [f"{t} = {u}", f"row = {t}[{position}]", "row.add_(1)", "rows.append(row)", "rows[-1].neg_()"]
        return self.pick.choice(aliasing if self.pick.random() < 0.2 else choices)

    def block(self, depth, loop=None):
        return [f"    {line}" for _ in range(self.pick.randint(1, 3)) for line in self.statement(depth, loop)]

    def statement(self, depth, loop=None):
        kind = self.pick.random()
        if depth == 0 or kind < 0.45:
            return [self.simple(loop)]
        if kind < 0.7:
            return [f"if {self.condition()}:", *self.block(depth - 1, loop), "else:", *self.block(depth - 1, loop)]
        if kind < 0.8:
            leave = self.pick.choice(["break", "continue"]) if loop else "return c, b, a, row, k, rows[0]"
            return [f"if {self.condition()}:", f"    {leave}"]
        self.loops += 1
        i = f"i{self.loops}"
        if kind < 0.93:
            return [f"for {i} in range({self.pick.choice(['2', 'x.size(0) - 3'])}):", *self.block(depth - 1, i)]
        return [f"{i} = 0", f"while {i} < 3 and {self.condition()}:", f"    {i} += 1", *self.block(depth - 1, i)]


def branches_and_loops(seed):
    """Takes a tensor of n rows and 3 columns."""
    writer = _Scripted(seed)
    start = ["a, b, c = x + 1, x * 2, x.flip(1)", "row = x[0] - 1", "k = 1", "rows = [x[1] * 3]"]
    body = [line for _ in range(6) for line in writer.statement(2)]
    return function_of([*start, *body, "return a, b, c, row, k, torch.stack(rows).sum(0)"], "x")
