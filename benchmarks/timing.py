"""Runs small or large graphs in turns in ONNX Runtime, on one thread."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import numpy_helper, parser

Run = Callable[[], object]


def session(model: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def graph_run(
    body: str, feed: Mapping[str, Any], weights: Mapping[str, Any], caches: Mapping[str, str] | None = None
) -> Run:
    """`body` is ONNX text for the float `y`. `caches` has more outputs, each with any input that it overwrites."""
    types = {"float32": "float", "int32": "int32", "int64": "int64", "bool": "bool"}

    def declared(name: str, array: Any) -> str:
        axes = [f"n{size}" if axis < 2 else str(size) for axis, size in enumerate(array.shape)]
        return f"{types[array.dtype.name]}{'[' + ','.join(axes) + ']' if axes else ''} {name}"

    inputs = ", ".join(declared(*item) for item in feed.items())
    outputs = ", ".join(f"float[] {name}" for name in ["y", *(caches or {})])
    header = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'
    model: onnx.ModelProto = parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {body} }}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    runner = session(model.SerializeToString())
    if not caches or not all(caches.values()):
        return lambda: runner.run(None, feed)
    binding = runner.io_binding()
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in feed.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y")
    for name, overwritten in caches.items():
        binding.bind_ortvalue_output(name, values[overwritten])
    return lambda _kept=feed: runner.run_with_iobinding(binding)  # type: ignore[misc]


def race(runs: Mapping[str, Run], rounds: int) -> dict[str, float]:
    """The median seconds of CPU time of each."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds + 1):
        for name, run in runs.items():
            start = time.thread_time()
            run()
            times[name].append(time.thread_time() - start)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
