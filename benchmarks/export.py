"""Times one call that exports a module in memory, capture included, beside PyTorch's two exporters."""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

from workloads import WORKLOADS, Workload

CONTENDERS = ("pt2onnx", "legacy", "dynamo")


def export(contender: str, model: Any, example: Any, axes: dict[int, str], out: Path) -> None:
    import torch

    options: dict[str, Any] = {"opset_version": 20, "input_names": ["input"]}
    if contender == "dynamo":
        options |= {"dynamic_shapes": (dict.fromkeys(axes, torch.export.Dim.DYNAMIC),), "verbose": False}
    else:
        options |= {"dynamic_axes": {"input": axes}, "dynamo": False}
    exporter = __import__("pt2onnx") if contender == "pt2onnx" else torch.onnx
    exporter.export(model, (example,), str(out), **options)


def measure(contender: str, workload: Workload, repeats: int) -> dict[str, float]:
    """In a process of its own. A small model goes first, so that imports are not counted."""
    import onnxruntime
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model, example, unseen = workload.prepared()
    expected = model(unseen)
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "model.onnx"), time.process_time()
        export(contender, torch.nn.Linear(2, 2).eval(), torch.ones(2, 2), {}, out)
        first, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        times = []
        for _ in range(repeats):
            out.unlink()
            start = time.process_time()
            export(contender, model, example, workload.dynamic_axes, out)
            times.append(time.process_time() - start)
        extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
        if contender == "pt2onnx":
            actual = torch.from_numpy(onnxruntime.InferenceSession(out).run(None, {"input": unseen.numpy()})[0])
            torch.testing.assert_close(actual, expected, rtol=0, atol=1e-3 * float(expected.abs().max()))
    return {"seconds": min(times), "first": first, "mib": extra}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--workloads", default="resnet50|bert-base|deep-llama|chain-1000", metavar="REGEX", help=", ".join(WORKLOADS)
    )
    parser.add_argument("--contenders", default="", metavar="REGEX", help=", ".join(CONTENDERS))
    parser.add_argument("--repeats", type=int, default=3, help="PyTorch's default exporter, being slow, runs once")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        contender, name = options.worker
        print(json.dumps(measure(contender, WORKLOADS[name], 1 if contender == "dynamo" else options.repeats)))
        return

    print(f"{'workload':14}{'contender':11}{'CPU s':>8}{'ratio':>8}{'first call':>12}{'more MiB':>10}")
    for name in (name for name in WORKLOADS if re.fullmatch(options.workloads, name)):
        base = None
        for contender in (contender for contender in CONTENDERS if re.search(options.contenders, contender)):
            command = [sys.executable, __file__, "--worker", contender, name, "--repeats", str(options.repeats)]
            figures = json.loads(subprocess.check_output(command).splitlines()[-1])
            base = base or figures["seconds"]
            line = "{:14}{:11}{seconds:8.3f}{:8.1f}{first:12.2f}{mib:10.0f}"
            print(line.format(name, contender, figures["seconds"] / base, **figures), flush=True)


if __name__ == "__main__":
    main()
