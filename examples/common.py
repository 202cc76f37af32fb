"""Capture with torch.export, convert with the command, run in ONNX Runtime."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

OUTPUT_FOLDER = Path(__file__).resolve().parents[1] / "build" / "examples"
PT2ONNX = os.environ.get("PT2ONNX", str(Path(sys.executable).with_name("pt2onnx")))


def convert(
    name: str, model: torch.nn.Module, args: tuple[Any, ...], dynamic_shapes: Any, flags: Sequence[str] = ()
) -> onnxruntime.InferenceSession:
    OUTPUT_FOLDER.mkdir(parents=True, exist_ok=True)
    saved, converted = OUTPUT_FOLDER / f"{name}.pt2", OUTPUT_FOLDER / f"{name}.onnx"
    with torch.no_grad():
        torch.export.save(torch.export.export(model.eval(), args, dynamic_shapes=dynamic_shapes), saved)
    subprocess.run([PT2ONNX, "convert", saved, "-o", converted, *flags], check=True)
    return onnxruntime.InferenceSession(converted)


def run(session: onnxruntime.InferenceSession, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    feed = {value.name: tensor.numpy() for value, tensor in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(np.asarray(output)) for output in session.run(None, feed)]
