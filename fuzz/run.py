"""Runs the fuzzers of the `fuzz` preset in turn, seeded from the sample archives.

Corpora and findings stay in build/fuzz/corpus and build/fuzz/findings. To repeat a finding, pass it to its fuzzer.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/fuzz"
TARGETS = sorted(path.stem for path in (ROOT / "fuzz/targets").glob("*.cc"))
LONGEST_SEED = 32_768
INPUT_SPECS = [b"image:float32[batch,3,224,224]", b"count:int64[]", b"x"]
#: The target that reads an archive's entry, by the entry's name.
READERS = {r".*pkl": "pickle", r".*\.py": "script", r".*(model|exported_program)\.json": "exported_program"}


def seeds() -> Iterator[tuple[str, bytes]]:
    yield from (("input_spec", spec) for spec in INPUT_SPECS)
    for path in sorted((ROOT / "tests/archives").rglob("*.pt*")):
        if not zipfile.is_zipfile(path):
            continue
        yield "archive", path.read_bytes()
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
        report = [f"-artifact_prefix={BUILD}/findings/{target}-", "-verbosity=0", "-print_final_stats=1"]
        print(f"fuzzing {target}", flush=True)
        if subprocess.call([BUILD / "fuzz" / f"fuzz_{target}", *limits, *report, BUILD / "corpus" / target]):
            failed.append(target)
    print(f"findings in {', '.join(failed)}" if failed else "no findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
