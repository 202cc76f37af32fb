"""What is recorded beside the files in tests/archives."""

import numpy as np

from .command import ARCHIVES


def recorded(path, prefix):
    with np.load(path.with_name(path.name.split(".")[0] + ".npz")) as saved:
        return [saved[f"{prefix}{i}"] for i in range(sum(key.startswith(prefix) for key in saved))]


def input_flags(path):
    """TorchScript has no shapes: an axis is dynamic where the two recorded sets of inputs differ."""
    if path.suffix == ".pt2":
        return []
    example = ARCHIVES / (path.name.split(".")[0] + ".inputs.pt")
    flags = ["--example-inputs", example] if example.exists() else []
    for i, (first, second) in enumerate(zip(recorded(path, "set0_input"), recorded(path, "set1_input"), strict=True)):
        dims = [str(a) if a == b else f"n{a}_{b}" for a, b in zip(first.shape, second.shape, strict=True)]
        flags += ["--input", f"input_{i}:{first.dtype}[{','.join(dims)}]"]
    return flags
