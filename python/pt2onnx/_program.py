"""What `export` returns."""

from __future__ import annotations

import functools
import io
import os
import tempfile
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any

import torch

from pt2onnx import _core
from pt2onnx._capture.captured import Captured
from pt2onnx._options import Path
from pt2onnx._report import Report, read_report
from pt2onnx._runtime import Session, needed
from pt2onnx._save import save

if TYPE_CHECKING:
    import onnx


def open_session(compiled: _core.Compiled) -> Session:
    with tempfile.TemporaryDirectory(prefix="pt2onnx-") as folder:
        read_report(compiled.save(path := os.path.join(folder, "model.onnx"), False))
        return Session(path)


class ONNXProgram:
    """A converted model. It reads the weights from the PyTorch model each time it is written, and holds no copy."""

    def __init__(
        self, compiled: _core.Compiled, report: Report, captured: Captured, weights: Mapping[str, torch.Tensor]
    ) -> None:
        self._compiled = compiled
        self._captured = captured
        self._weights = weights
        self.report = report
        #: What torch.export captured. None if the model went through TorchScript.
        self.exported_program = captured.program

    def save(self, destination: Path | IO[bytes], *, external_data: bool | None = None) -> None:
        """Weights go to `destination` + ".data" if `external_data` is true or the model is past 2 GB."""
        save(self._compiled, destination, external_data=bool(external_data))

    @functools.cached_property
    def model_proto(self) -> onnx.ModelProto:
        """A copy of the model, with its weights. Changing it does not change what `save` writes."""
        self.save(stream := io.BytesIO())
        proto: onnx.ModelProto = needed("onnx").load_from_string(stream.getvalue())
        return proto

    @functools.cached_property
    def _session(self) -> Session:
        return open_session(self._compiled)

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Runs the model in ONNX Runtime, on arguments like the example's. Gives the flattened results."""
        inputs = self._captured.inputs_of(self._captured.example.like(args, kwargs))
        return tuple(self._session.run(inputs, self._weights))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.report.inputs, self.report.outputs))
        return f"<ONNXProgram ({inputs}) -> ({outputs}), opset {self.report.opset}>"
