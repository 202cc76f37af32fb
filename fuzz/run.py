"""Runs the fuzzers of the `sanitize` preset in turn, seeded from the sample archives.

Corpora and findings stay in build/sanitize/corpus and build/sanitize/findings. To repeat one, pass it to its fuzzer.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/sanitize"
TARGETS = sorted(path.stem for path in (ROOT / "fuzz/targets").glob("*.cc"))
LONGEST_SEED = 32_768
INPUT_SPECS = [b"image:float32[batch,3,224,224]", b"count:int64[]", b"x"]
#: The target that reads an archive's entry, by the entry's name.
READERS = {r".*pkl": "pickle", r".*\.py": "script", r".*(model|exported_program)\.json": "exported_program"}


def conversion_seed(path: Path, opset: int, specs: list[str]) -> bytes:
    """In the form that targets/conversion.cc describes, and without the records that only diagnostics use."""
    seed = "\n".join([str(opset), *specs]).encode()
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if not re.search("debug_pkl|_inputs|serialization_id", name):
                contents = re.sub(rb'"metadata": \{("(\\.|[^"\\])*"|[:, ])*\}', b'"metadata": {}', archive.read(name))
                seed += b"<entry>" + name.encode() + b"\n" + contents
    return seed


def recorded_specs(path: Path) -> list[str]:
    """TorchScript needs them. They are those of the first inputs recorded beside the archive."""
    with np.load(path.with_name(path.name.split(".")[0] + ".npz")) as saved:
        inputs = [saved[key] for key in sorted(saved) if key.startswith("set0_input") and path.suffix == ".pt"]
    return [f"x{i}:{array.dtype}{list(array.shape)}" for i, array in enumerate(inputs)]


def seeds() -> Iterator[tuple[str, bytes]]:
    yield from (("input_spec", spec) for spec in INPUT_SPECS)
    yield from (("profile", path.read_bytes()) for path in (ROOT / "src/target/profiles").glob("*.json"))
    for path in sorted((ROOT / "tests/archives").rglob("*.pt*")):
        if not zipfile.is_zipfile(path):
            continue
        yield "archive", path.read_bytes()
        if path.parent.name.startswith("torch-"):
            yield from (("conversion", conversion_seed(path, opset, recorded_specs(path))) for opset in (11, 20))
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                contents = archive.read(name)
                yield from ((target, contents) for pattern, target in READERS.items() if re.fullmatch(pattern, name))
                yield from (("size_expression", text) for text in re.findall(rb'"expr_str": "(.*?)"', contents))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: 600)")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {', '.join(sorted(unknown))}")

    for folder in ("findings", *(f"corpus/{target}" for target in TARGETS)):
        (BUILD / folder).mkdir(parents=True, exist_ok=True)
    for target, seed in seeds():
        if len(seed) <= LONGEST_SEED:
            (BUILD / "corpus" / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    failed = []
    for target in options.targets or TARGETS:
        limits = [f"-max_total_time={options.seconds}", "-timeout=10", "-malloc_limit_mb=1024"]
        limits.append("-entropic=0")  # With this much code, that schedule takes most of the time.
        report = [
            f"-artifact_prefix={BUILD}/findings/{target}-",
            "-verbosity=0",
            "-print_funcs=0",
            "-print_final_stats=1",
        ]
        print(f"fuzzing {target}", flush=True)
        if subprocess.call([BUILD / "fuzz" / f"fuzz_{target}", *limits, *report, BUILD / "corpus" / target]):
            failed.append(target)
    print(f"findings in {', '.join(failed)}" if failed else "no findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
