"""Times whole processes that turn a saved model into an ONNX file, and takes their peak resident memory."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
PT2ONNX = os.environ.get("PT2ONNX", "pt2onnx")
#: Each contender, and the file that it reads.
CONTENDERS = {
    "cp": "model.pt2",
    "pt2onnx .pt2": "model.pt2",
    "pt2onnx TorchScript": "model.pt",
    "dynamo exporter": "model.pt2",
    "legacy exporter": "model.pt",
}
Command = list[str | Path]


def worker(task: str, name: str, *paths: Path) -> Command:
    return [sys.executable, HERE / "worker.py", task, name, *paths]


def command_for(contender: str, name: str, saved: Path, out: Path) -> Command:
    tool = contender.split()[0]
    if tool == "cp":
        return ["cp", "--reflink=never", saved, out]
    if tool == "pt2onnx":
        return [PT2ONNX, "convert", saved, "-o", out, "--input", WORKLOADS[name].spec]
    return worker(tool, name, saved, out)


def run(command: Command) -> dict[str, float]:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "mib": usage.ru_maxrss / 1024}


def measure(contender: str, name: str, folder: Path, repeats: int) -> dict[str, float]:
    """The least time and the most memory of several runs. PyTorch's exporters, being slow, run once."""
    saved, out = folder / CONTENDERS[contender], folder / "out" / contender / "model.onnx"
    runs = []
    for _ in range(1 if contender.endswith("exporter") else repeats):
        shutil.rmtree(out.parent, ignore_errors=True)
        out.parent.mkdir(parents=True)
        run(["dd", f"if={saved}", f"of={os.devnull}", "bs=1M"])  # All start with the input in the page cache.
        runs.append(run(command_for(contender, name, saved, out)))
    if contender.startswith("pt2onnx"):
        run(worker("check", name, folder / "expected.npz", out))
    if contender == "cp":
        shutil.rmtree(out.parent)
    return {key: (max if key == "mib" else min)(figures[key] for figures in runs) for key in runs[0]}


def time_in_onnxruntime(name: str, folder: Path) -> dict[str, float]:
    """Seconds for a run of each file that `measure` left, by contender. It removes the files."""
    seconds = json.loads(subprocess.check_output(worker("race", name, folder / "expected.npz", folder / "out")))
    shutil.rmtree(folder / "out")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workloads", default="resnet50|bert-base|deep-llama|chain-1000", metavar="REGEX", help=", ".join(WORKLOADS)
    )
    parser.add_argument("--contenders", default="", metavar="REGEX", help=", ".join(CONTENDERS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=HERE.parent / "build" / "bench", help="for models and results")
    options = parser.parse_args()

    results_path = options.folder / "results.json"
    results = json.loads(results_path.read_text()) if results_path.exists() else {}
    print(f"{'workload':14}{'contender':21}{'seconds':>9}{'CPU':>9}{'MiB':>7}")
    for name in (name for name in WORKLOADS if re.fullmatch(options.workloads, name)):
        folder = options.folder / name
        shutil.rmtree(folder / "out", ignore_errors=True)
        if not (folder / "expected.npz").exists():
            folder.mkdir(parents=True, exist_ok=True)
            run(worker("capture", name, folder))
        for contender in (contender for contender in CONTENDERS if re.search(options.contenders, contender)):
            figures = results.setdefault(name, {})[contender] = measure(contender, name, folder, options.repeats)
            print("{:14}{:21}{seconds:9.3f}{cpu_seconds:9.3f}{mib:7.0f}".format(name, contender, **figures), flush=True)
        for contender, seconds in time_in_onnxruntime(name, folder).items():
            results[name][contender]["run_seconds"] = seconds
            print(f"{name:14}{contender:21}{seconds:9.4f} to run its file in ONNX Runtime", flush=True)
        results_path.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
