"""How time and memory grow when a model has ten times as much of one thing. The models are scripted or traced."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from run import HERE, PT2ONNX, run

VECTOR = "x:float32[batch,16]"


@dataclass(frozen=True)
class Family:
    build: Callable[[int], Any]
    small: int
    specs: Callable[[int], list[str]] = lambda count: [VECTOR]


def scripted(parameters: str, lines: list[str]) -> Any:
    import torch

    module = torch.jit.script(torch.nn.Module())
    module.define("\n  ".join([f"def forward(self, {parameters}):", *lines, "return x\n"]))
    return module


def nested_blocks(header: str) -> Callable[[int], Any]:
    def build(depth: int) -> Any:
        lines = []
        for level in range(depth):
            lines += ["  " * level + header.format(level=level)]
            lines += ["  " * (level + 1) + f"x = torch.sin(x) * {level + step}.5" for step in range(20)]
        return scripted("x", lines)

    return build


def writing_branches(count: int) -> Any:
    """Each branch may write to a tensor of its own, and all of those are read at the end."""
    lines = []
    for index in range(count):
        lines += [f"y{index} = x * {index}.5", f"if bool(x.sum() > {index}):", f"  y{index}.add_(x)"]
    return scripted("x", [*lines, f"x = torch.stack([{', '.join(f'y{index}' for index in range(count))}])"])


def nested_modules(depth: int) -> Any:
    import torch
    from torch import nn

    model = nn.Sequential()
    for _ in range(depth):
        model = nn.Sequential(*(nn.Linear(16, 16) for _ in range(20)), nn.Tanh(), model)
    return torch.jit.trace(model, torch.ones(2, 16), check_trace=False)


def weights(count: int) -> Any:
    import torch

    class Stacked(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.rows = torch.nn.ParameterList(torch.randn(1, 16) for _ in range(count))

        def forward(self, x: Any) -> Any:
            return torch.cat([x, *self.rows])

    return torch.jit.trace(Stacked(), torch.ones(2, 16), check_trace=False)


def dynamic_axes(count: int) -> Any:
    names = [f"x{index}" for index in range(count)]
    rows = ", ".join(f"{name}.view({name}.size(0) * 2, 8)" for name in names)
    return scripted(", ".join(names), [f"x = torch.cat([{rows}])", "x = x.view(x.size(0) * 2, 4)"])


FAMILIES = {
    "nested modules": Family(nested_modules, 8),
    "nested branches": Family(nested_blocks("if bool(x.sum() > {level}):"), 3),
    "branches that write in place": Family(writing_branches, 100),
    "nested loops": Family(nested_blocks("for i{level} in range(x.size(0)):"), 3),
    "weights": Family(weights, 1000),
    "dynamic axes": Family(dynamic_axes, 200, lambda count: [f"x{i}:float32[n{i},16]" for i in range(count)]),
}


def measure(name: str, count: int, folder: Path) -> dict[str, float]:
    saved = folder / f"{name} {count}.pt"
    if not saved.exists():  # In a process of its own, since a child's peak memory never reads below its parent's.
        subprocess.run([sys.executable, __file__, "--save", name, str(count), saved], check=True)
    inputs = [f"--input={spec}" for spec in FAMILIES[name].specs(count)]
    runs = [run([PT2ONNX, "convert", saved, "-o", folder / "model.onnx", *inputs]) for _ in range(5)]
    return {key: min(figures[key] for figures in runs) for key in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build" / "bench" / "growth")
    parser.add_argument("--save", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.save:
        name, count, path = options.save
        FAMILIES[name].build(int(count)).save(path)
        return

    options.folder.mkdir(parents=True, exist_ok=True)
    for name, family in FAMILIES.items():
        small, large = (measure(name, count, options.folder) for count in (family.small, 10 * family.small))
        changes = (
            f"{small[key]:.3f} to {large[key]:.3f} {key} ({large[key] / small[key]:.1f}x)" for key in ("seconds", "mib")
        )
        print(f"{family.small} to {10 * family.small} {name}:", ", ".join(changes), flush=True)


if __name__ == "__main__":
    main()
