"""A damaged file gives a clear refusal or the very model of the whole file, in bounded time and memory."""

import os
import random
import resource
import subprocess

import pytest

from harness import ARCHIVES
from harness.command import program

MEMORY_LIMIT = 1 << 30
SECONDS_LIMIT = 10
SAMPLES = [
    "torch-2.13/conv_bn.pt2",
    "torch-2.13/cond.pt2",
    "torch-2.13/shared_storage.pt2",
    "torch-2.13/derived_dims.pt2",
    "torch-2.8/nested.pt2",
    "torch-2.4/conv_bn.pt2",
    "torch-2.13/conv_bn.traced.pt",
    "torch-2.13/conv_bn.scripted.pt",
    "torch-1.10/conv_bn.scripted.pt",
    "torch-1.6/conv_bn.traced.pt",
]


def damage(whole, generator):
    if generator.random() < 0.2:
        return whole[: generator.randrange(len(whole))]
    damaged = bytearray(whole)
    # The zip's directory is at its end, and no checksum covers it.
    first = generator.choice([0, len(whole) * 9 // 10])
    for _ in range(generator.choice([1, 1, 2, 8])):
        damaged[generator.randrange(first, len(whole))] ^= generator.randrange(1, 256)
    return damaged


def limit_memory():
    if "ASAN_OPTIONS" not in os.environ:  # The sanitizer reserves terabytes, and has a limit of its own.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))


def convert(contents, folder, arguments):
    """The command's outcome, and the model that it wrote."""
    source, target = folder / "model.bin", folder / "model.onnx"
    source.write_bytes(contents)
    target.unlink(missing_ok=True)
    done = subprocess.run(
        [program(), "convert", source, "-o", target, *arguments],
        capture_output=True,
        text=True,
        timeout=SECONDS_LIMIT,
        preexec_fn=limit_memory,
    )
    return done, target.read_bytes() if target.exists() else None


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 204), marks=pytest.mark.sweep)], ids=["few", "many"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_damage_is_found_or_harmless(sample, seeds, tmp_path):
    whole = (ARCHIVES / sample).read_bytes()
    arguments = [] if sample.endswith(".pt2") else ["--input", "x:float32[1,3,8,8]"]
    done, expected = convert(whole, tmp_path, arguments)
    assert done.returncode == 0, done.stderr
    for seed in seeds:
        done, written = convert(damage(whole, random.Random(f"{sample} {seed}")), tmp_path, arguments)
        outcome = f"seed {seed}: exit status {done.returncode}\n{done.stderr}"
        if done.returncode == 0:
            assert written == expected, outcome
        else:
            assert (done.returncode, written) == (2, None), outcome
            assert "error" in done.stderr, outcome
