"""The parts of the benchmark that need PyTorch or ONNX Runtime, each run in a process of its own."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from workloads import WORKLOADS, Workload

OPSET = 20


def capture(workload: Workload, folder: Path) -> None:
    """Saves the model in both formats, and its output for an input that the captures have not seen."""
    import torch

    torch.set_grad_enabled(False)
    model, example, unseen = workload.prepared()
    axes = dict.fromkeys(workload.dynamic_axes, torch.export.Dim.DYNAMIC)
    torch.export.save(torch.export.export(model, (example,), dynamic_shapes=(axes,)), folder / "model.pt2")
    torch.jit.trace(model, (example,), strict=False, check_trace=False).save(str(folder / "model.pt"))
    np.savez(folder / "expected.npz", x=unseen.numpy(), y=model(unseen).numpy())


def dynamo(workload: Workload, saved: Path, out: Path) -> None:
    import torch

    torch.onnx.export(torch.export.load(saved), (), out, opset_version=OPSET, input_names=["input"], verbose=False)


def legacy(workload: Workload, saved: Path, out: Path) -> None:
    import torch

    options = {"opset_version": OPSET, "input_names": ["input"], "dynamic_axes": {"input": workload.dynamic_axes}}
    with torch.no_grad():
        torch.onnx.export(torch.jit.load(saved), (workload.example(8),), str(out), dynamo=False, **options)


def check(workload: Workload, expected: Path, out: Path) -> None:
    import onnxruntime

    with np.load(expected) as saved:
        actual = onnxruntime.InferenceSession(out).run(None, {"input": saved["x"]})[0]
        np.testing.assert_allclose(actual, saved["y"], rtol=0, atol=1e-3 * np.abs(saved["y"]).max(), strict=True)


def race(workload: Workload, expected: Path, folder: Path) -> None:
    """Prints the best time of each subfolder's model on one thread. They take turns, so noise meets them alike."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = {path.parent.name: onnxruntime.InferenceSession(path, options) for path in folder.glob("*/model.onnx")}
    feed, best = {"input": np.load(expected)["x"]}, dict.fromkeys(sessions, float("inf"))
    end, rounds = time.perf_counter() + 10, 0
    while sessions and ((rounds := rounds + 1) <= 3 or time.perf_counter() < end):
        for name, session in sessions.items():
            start = time.perf_counter()
            session.run(None, feed)
            best[name] = min(best[name], time.perf_counter() - start)
    print(json.dumps(best))


if __name__ == "__main__":
    task, name, *paths = sys.argv[1:]
    tasks = {function.__name__: function for function in (capture, dynamo, legacy, check, race)}
    tasks[task](WORKLOADS[name], *map(Path, paths))
