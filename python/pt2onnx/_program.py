"""What `export` returns."""

from __future__ import annotations

import functools
import io
import os
import tempfile
from collections.abc import Mapping
from typing import IO, TYPE_CHECKING, Any

import torch
from torch.utils import _pytree as pytree

from pt2onnx._capture.captured import Conversion
from pt2onnx._capture.context import attribute_set
from pt2onnx._capture.weights import Fingerprints
from pt2onnx._errors import BadInputError, Diagnostic, bad_argument
from pt2onnx._job import Job
from pt2onnx._options import Path, path_of
from pt2onnx._runtime import Session, needed, open_session
from pt2onnx._save import save

if TYPE_CHECKING:
    import onnx


class ONNXProgram:
    """A converted model. It reads the weights from the PyTorch model each time it is written, and holds no copy."""

    def __init__(self, job: Job, conversion: Conversion) -> None:
        self._job = job
        self._conversion = conversion
        self._fingerprints = Fingerprints(conversion.captured.borrowed)
        self._model: Any = None
        self.report = conversion.report

    @functools.cached_property
    def exported_program(self) -> torch.export.ExportedProgram | None:
        """What torch.export makes of the model, which it captures when this is first read. None for TorchScript."""
        return self._job.exported_program(self._conversion)

    @property
    def model(self) -> Any:
        """The model as an `onnx_ir.Model`, with its weights. Once it has been read, it is what is saved and run."""
        if self._model is None:
            with tempfile.TemporaryDirectory(prefix="pt2onnx-") as folder:
                self.save(path := os.path.join(folder, "model.onnx"))
                self._model = needed("onnx_ir").from_proto(needed("onnx").load(path))
        self.release()
        return self._model

    @model.setter
    def model(self, model: Any) -> None:
        self._model = model
        self.release()

    def save(
        self,
        destination: Path | IO[bytes],
        *,
        include_initializers: bool = True,
        keep_initializers_as_inputs: bool = False,
        external_data: bool | None = None,
    ) -> None:
        """Weights go to `destination` + ".data" if `external_data` is true or the model is past 2 GB."""
        if self._model is not None:
            if not include_initializers or keep_initializers_as_inputs:
                raise bad_argument(
                    "an edited `model` is saved as it is", "make its initializers inputs in `model` itself"
                )
            return self._save_edited(destination, bool(external_data))
        self._fingerprints.require_unchanged()
        compiled, compiler = self._conversion.compiled, self._job.compiler
        if not include_initializers or keep_initializers_as_inputs:
            with attribute_set(compiler.options, "no_params", not include_initializers):
                with attribute_set(compiler.options, "keep_initializers_as_inputs", keep_initializers_as_inputs):
                    compiled = self._job.convert().compiled
        save(compiled, destination, external_data=bool(external_data))

    def _save_edited(self, destination: Path | IO[bytes], external_data: bool) -> None:
        ir = needed("onnx_ir")
        if hasattr(destination, "write"):
            destination.write(ir.to_proto(self._model).SerializeToString())
            return
        folder, name = os.path.split(os.path.realpath(path_of(destination, "destination")))
        weights = sum(item.const_value.nbytes for item in self._model.graph.initializers.values() if item.const_value)
        try:
            with tempfile.TemporaryDirectory(prefix=".pt2onnx-", dir=folder) as stage:
                data = f"{name}.data" if external_data or weights > 2_000_000_000 else None
                ir.save(self._model, os.path.join(stage, name), format="protobuf", external_data=data)
                for file in sorted(os.listdir(stage), reverse=True):  # The data first.
                    os.replace(os.path.join(stage, file), os.path.join(folder, file))
        except OSError as error:
            raise BadInputError([Diagnostic("error", "bad-file", f"cannot write `{name}`: {error}")]) from error

    @property
    def model_proto(self) -> onnx.ModelProto:
        """A copy of the model, with its weights. Changing it does not change what `save` writes."""
        self.save(stream := io.BytesIO())
        proto: onnx.ModelProto = needed("onnx").load_from_string(stream.getvalue())
        return proto

    def optimize(self) -> None:
        """Does nothing: the model is optimised already."""

    def rename_axes(self, rename_mapping: Mapping[Any, str]) -> None:
        """Gives dynamic axes of the inputs and outputs other names."""
        names = {getattr(old, "value", old): new for old, new in rename_mapping.items()}
        for value in (*self.model.graph.inputs, *self.model.graph.outputs):
            if value.shape is not None:
                value.shape = needed("onnx_ir").Shape([names.get(getattr(n, "value", None), n) for n in value.shape])

    def initialize_inference_session(self) -> None:
        """Loads the model into ONNX Runtime now, and not at the first call."""
        self._session  # noqa: B018

    def release(self) -> None:
        """Frees ONNX Runtime's session."""
        vars(self).pop("_session", None)

    @functools.cached_property
    def _session(self) -> Session:
        return open_session(self.save)

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Runs the model in ONNX Runtime, on arguments like the example's. Gives the flattened results."""
        captured = self._conversion.captured
        if self._job.compiler.options.start_at:  # The part's inputs are not the model's.
            leaves = pytree.tree_leaves((args, kwargs))
            return tuple(self._session.run([leaf for leaf in leaves if leaf is not None], captured.weights))
        return tuple(self._session.run(captured.inputs_of(captured.example.like(args, kwargs)), captured.weights))

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, ports)) for ports in (self.report.inputs, self.report.outputs))
        return f"<ONNXProgram ({inputs}) -> ({outputs}), opset {self.report.opset}>"
