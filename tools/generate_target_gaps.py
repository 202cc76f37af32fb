"""Writes src/target/TARGET_gaps.txt: the operators and dtypes that a runtime rejects, or gets wrong.

    python tools/generate_target_gaps.py openvino opencv tensorrt

Each operator is tried as one small node for each dtype, against ONNX Runtime. `opencv4` needs OpenCV 4 in place of 5.
What depends on attributes, ranks or values is listed in the target's profile.
"""

import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper, parser

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests/python/harness"))
import runtimes  # noqa: E402

DTYPES = ["float32", "float16", "float64", "int64", "int32", "int16", "int8", "uint8", "bool"]
#: Attributes and inputs. x and y are computed and of the dtype on trial, as the constants from `typed` are.
NODES = {
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish": "(x)",
    "IsInf IsNaN LeakyRelu Log Mish Neg NonZero Not Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus": "(x)",
    "Sqrt Tan Tanh Trilu GlobalAveragePool GlobalMaxPool Unique": "(x)",
    "Add And BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual": "(x, y)",
    "MatMul Max Min Mul Or Pow Sub Xor": "(x, y)",
    "Mod": "<fmod = FLOAT> (x, y)",
    "BitShift": '<direction = "RIGHT"> (x, y)',
    "ArgMax ArgMin": "<axis = 2, keepdims = 1> (x)",
    "Flatten LogSoftmax Softmax": "<axis = 3> (x)",
    "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd": "<keepdims = 1> (x, three)",
    "ReduceSum": "<keepdims = 1> (x, three)",
    "AveragePool MaxPool": "<kernel_shape = [2, 2]> (x)",
    "Clip": "(x, low, high)",
    "Concat": "<axis = 1> (x, y)",
    "Conv": "<kernel_shape = [1, 1]> (x, filter)",
    "ConvTranspose": "<kernel_shape = [1, 1]> (x, filter)",
    "Col2Im": "(columns, image, block)",
    "Compress": "<axis = 1> (x, flags)",
    "CumSum": "(x, axis)",
    "DFT": "(signal)",
    "DepthToSpace": '<blocksize = 2, mode = "CRD"> (x)',
    "Einsum": '<equation = "abij,abjk->abik"> (x, y)',
    "Expand": "(x, doubled)",
    "Gather": "<axis = 1> (x, picks)",
    "GatherElements": "<axis = 3> (x, places)",
    "GatherND": "(x, points)",
    "GridSample": "(x, grid)",
    "InstanceNormalization": "(x, channel, channel)",
    "LayerNormalization": "<axis = 3> (x, row, row)",
    "PRelu": "(x, slopes)",
    "Pad": '<mode = "constant"> (x, pads)',
    "Reshape": "(x, rows)",
    "Resize": '<mode = "nearest", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, , zoom)',
    "ScatterElements": "<axis = 3> (x, places, y)",
    "ScatterND": "(x, points, planes)",
    "Slice": "(x, one, three, three)",
    "Tile": "(x, repeats)",
    "TopK": "<axis = 3> (x, one)",
    "Transpose": "<perm = [0, 2, 3, 1]> (x)",
    "Where": "(mask, x, y)",
}
PROBES = {name: text for names, text in NODES.items() for name in names.split()}
LISTS = {
    "one": [1],
    "three": [3],
    "axis": 3,
    "image": [3, 3],
    "block": [2, 2],
    "doubled": [2, 4, 3, 3],
    "picks": [2, 0],
    "points": [[0, 2], [0, 1]],
    "pads": [0, 0, 1, 0, 0, 0, 0, 2],
    "rows": [4, 9],
    "repeats": [1, 1, 2, 1],
}
SHAPE = (1, 4, 3, 3)


def typed(name: str, dtype: str) -> dict[str, Any]:
    """The computed operands, and then the constant ones. The numbers lie in the operator's domain."""
    random = np.random.default_rng(0)

    def numbers(*shape: int) -> Any:
        if dtype.startswith("float"):
            low, high = (1.1, 3) if name == "Acosh" else (0.1, 0.9) if name in ("Log", "Sqrt", "Pow") else (-0.9, 0.9)
            return random.uniform(low, high, shape).astype(dtype)
        signs = random.choice([1, 1 if name == "Pow" or dtype == "uint8" else -1], shape)
        return (random.integers(0 if dtype == "bool" else 1, 2 if dtype == "bool" else 4, shape) * signs).astype(dtype)

    shapes = {"x": SHAPE, "y": SHAPE, "columns": (1, 4, 4), "signal": (2, 4, 2), "grid": (1, 2, 2, 2)}
    shapes |= {"planes": (2, 3, 3), "filter": (4, 4, 1, 1), "channel": (4,), "row": (3,), "slopes": (4, 1, 1)}
    bounds = {"low": np.array(0, dtype), "high": np.array(1, dtype)}
    return {key: numbers(*shape) for key, shape in shapes.items()} | bounds


def probe(name: str, dtype: str, opset: int) -> tuple[onnx.ModelProto, dict[str, Any]]:
    text = PROBES[name].replace("FLOAT", str(int(dtype.startswith("float"))))
    if name.startswith("Reduce") and name != "ReduceSum" and opset < 18:
        text = "<keepdims = 1, axes = [3]> (x)"
    node = parser.parse_node(f"{'z, w' if name == 'TopK' else 'z'} = {name} {text}")
    values = {key: np.array(numbers, np.int64) for key, numbers in LISTS.items()} | typed(name, dtype)
    values |= {"places": np.broadcast_to(np.array([2, 0, 1]), SHAPE).copy(), "zoom": np.array([1, 1, 2, 2], np.float32)}
    values |= {"mask": np.arange(36).reshape(SHAPE) % 3 == 0, "flags": np.array([True, False, True, True])}
    used = {key: values[key] for key in node.input if key}
    feed = {key: used.pop(key) for key in ("x", "y", "columns", "signal", "grid", "planes") if key in used}
    inputs = [
        helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in feed.items()
    ]
    constants = [numpy_helper.from_array(value, key) for key, value in used.items()]
    graph = helper.make_graph([node], name, inputs, [onnx.ValueInfoProto(name="z")], constants)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", opset)])
    return onnx.shape_inference.infer_shapes(model), feed


def try_dtypes(target: str, name: str, dtypes: list[str], opset: int, pipe: Any) -> None:
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    for dtype in dtypes:
        model, feed = probe(name, dtype, opset)
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            onnx.save(model, file.name)
            try:
                (expected,) = runtimes.run("onnxruntime", file.name, feed)
            except Exception:
                pipe.send(True)  # The profile that this one extends has that gap already.
                continue
            try:
                (actual,) = runtimes.run(target, file.name, feed)
                tolerance = 1e-2 if dtype == "float16" else 1e-4
                is_alike = actual.dtype == expected.dtype and actual.shape == expected.shape
                pipe.send(is_alike and np.allclose(actual, expected, tolerance, tolerance / 10))
            except Exception:
                pipe.send(False)


def failing(target: str, name: str, dtypes: list[str], opset: int) -> Iterator[str]:
    """In a process of its own, since a runtime may crash."""
    while dtypes:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.get_context("fork").Process(
            target=try_dtypes, args=(target, name, dtypes, opset, theirs)
        )
        worker.start()
        theirs.close()
        try:
            while dtypes:
                if not ours.recv():
                    yield dtypes[0]
                dtypes = dtypes[1:]
        except EOFError:
            yield dtypes[0]
            dtypes = dtypes[1:]
        worker.join()


def table(target: str, names: list[str]) -> str:
    profile = (ROOT / f"src/target/profiles/{target}.json").read_text()
    opset = int(re.findall(r'"opset": (\d+)', profile)[0])
    absent = "".join(re.findall(r'"lacks_dtypes": (.*)', profile))
    runtimes.version("onnxruntime")
    lines = [
        f"# Generated by tools/generate_target_gaps.py from {runtimes.version(target)}, at opset {opset}.",
        "# An operator, then a type variable and its dtypes that fail, or * for all.",
    ]
    for name in names:
        if not defs.has(name, opset):
            continue
        operand = defs.get_schema(name, opset).inputs[1 if name == "Where" else 0]
        spelt = {"float32": "float", "float64": "double"}
        dtypes = [d for d in DTYPES if f"tensor({spelt.get(d, d)})" in operand.types and f'"{d}"' not in absent]
        if gaps := list(failing(target, name, dtypes, opset)):
            lines.append(f"{name} any " + ("*" if dtypes[0] in gaps else " ".join([operand.type_str, *sorted(gaps)])))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for chosen in sys.argv[1:]:
        (ROOT / f"src/target/{chosen}_gaps.txt").write_text(table(chosen, sorted(PROBES)))
