"""A saved model and its ONNX file, as a subject of verification."""

from __future__ import annotations

import collections
import math
import warnings
import zipfile
from dataclasses import dataclass, replace
from typing import Any

import torch

from pt2onnx import _core
from pt2onnx._capture import exported, scripted
from pt2onnx._capture.captured import Captured
from pt2onnx._capture.context import left_as_it_was
from pt2onnx._capture.example import Example
from pt2onnx._capture.snapshot import Snapshot
from pt2onnx._capture.trees import cloned
from pt2onnx._errors import Error, bad_argument
from pt2onnx._report import Port, Report, read_report
from pt2onnx._runtime import Session, needed
from pt2onnx._tensors import dtype_name, dtype_named
from pt2onnx._verify.inputs import names_in, size_of
from pt2onnx._verify.verification import Subject

_MADE_UP_SIZES = (2, 3, 8, 32, 64, 224)  # For the dynamic axes, until the model accepts one.


def describe_onnx(path: str) -> Report:
    onnx = needed("onnx")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise bad_argument(f"`{path}` cannot be read as an ONNX model: {error}") from error

    def dtype(number: int) -> Any:
        return onnx.helper.tensor_dtype_to_np_dtype(number)

    def port(value: Any) -> Port:
        is_sequence = value.type.HasField("sequence_type")
        tensor = (value.type.sequence_type.elem_type if is_sequence else value.type).tensor_type
        shape = tuple(
            size.dim_value if size.HasField("dim_value") else size.dim_param or f"{value.name}_dim{axis}"
            for axis, size in enumerate(tensor.shape.dim)
        )
        return Port(value.name, dtype(tensor.elem_type).name, shape, is_sequence)

    graph = model.graph
    initializers = {item.name: math.prod(item.dims) * dtype(item.data_type).itemsize for item in graph.initializer}
    return Report(
        opset=next((entry.version for entry in model.opset_import if not entry.domain), 0),
        inputs=tuple(port(value) for value in graph.input if value.name not in initializers),
        outputs=tuple(map(port, graph.output)),
        operators={},
        nodes=collections.Counter(node.op_type for node in graph.node),
        weight_bytes=sum(initializers.values()),
        files=(path,),
        diagnostics=(),
    )


def _load(path: str) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            is_script = any(name.endswith("constants.pkl") for name in archive.namelist())
        load_script: Any = getattr(torch.jit, "load", None)
        if is_script and load_script is None:
            raise RuntimeError("it no longer loads TorchScript; verify this file with PyTorch 2.13")
        with warnings.catch_warnings(), open(path, "rb") as file:
            warnings.simplefilter("ignore")
            return load_script(file, "cpu") if is_script else torch.export.load(file)
    except Exception as error:
        # Our own reader says best what a wrong file is.
        read_report(_core.Compiled(_core.Source(path), _core.Options(), _core.Extras()).report)
        raise bad_argument(f"PyTorch {torch.__version__} cannot load `{path}`: {error}") from error


def _made_up(port: Port, size: int) -> torch.Tensor:
    symbols = {name: size for axis in port.shape if isinstance(axis, str) for name in names_in(axis)}
    shape = [size if (number := size_of(axis, symbols)) is None else number for axis in port.shape]
    dtype, generator = dtype_named(port.dtype), torch.Generator().manual_seed(len(port.name))
    if dtype.is_floating_point:
        return torch.randn(shape, generator=generator).to(dtype)
    return torch.randint(0, 2, shape, generator=generator).to(dtype) if shape else torch.ones((), dtype=dtype)


@dataclass
class SavedPair:
    model_path: str
    onnx_path: str
    options: _core.Options
    narrowed: torch.dtype | None

    def __post_init__(self) -> None:
        self.described = describe_onnx(self.onnx_path)
        self.options.opset = self.described.opset
        loaded = _load(self.model_path)
        self._program = loaded if isinstance(loaded, torch.export.ExportedProgram) else None
        self._module = self._program.module() if self._program else loaded
        self.weights = {**dict(self._module.named_parameters()), **dict(self._module.named_buffers())}
        self.weights |= self._program.constants if self._program else scripted.attributes_of(loaded)
        self._ports = [port for port in self.described.inputs if port.name not in self.weights]
        if self.narrowed:
            narrow = dtype_name(self.narrowed)
            self._ports = [replace(port, dtype="float32") if port.dtype == narrow else port for port in self._ports]
        self._captured = self._capture(self._given_example())

    def _given_example(self) -> Example | None:
        if self.options.example_inputs:
            try:
                args = torch.load(self.options.example_inputs, "cpu", weights_only=True)
            except Exception as error:
                raise bad_argument(f"`{self.options.example_inputs}` cannot be loaded: {error}") from error
            return Example(args if isinstance(args, tuple) else (args,))
        return Example(*self._program.example_inputs) if self._program and self._program.example_inputs else None

    def _capture(self, example: Example | None) -> Captured:
        source = _core.Source(self.model_path)
        if example and self._program:
            return Captured(source, example, exported.inputs_mask(self._program))
        if example:
            return Captured(source, example, [isinstance(leaf, torch.Tensor) for leaf in example.leaves()])
        for size in _MADE_UP_SIZES:
            inputs = self._made_up_inputs(size)
            self._captured = Captured(source, Example(tuple(inputs)), [True] * len(inputs))
            try:
                self._reference(inputs)
                return self._captured
            except Exception as error:
                failure = error
        raise bad_argument(
            f"PyTorch cannot run the model on made-up inputs: {str(failure).strip().splitlines()[-1]}",
            "pass --example-inputs with a torch.save of the argument tuple",
        )

    def _made_up_inputs(self, size: int) -> list[Any]:
        inputs: list[Any] = [_made_up(port, size) for port in self._ports]
        declared = [] if self._program else getattr(self._module, self.options.method).schema.arguments[1:]
        for position, parameter in enumerate(declared[: len(inputs)]):
            if str(parameter.type) in ("int", "float", "bool"):
                inputs[position] = inputs[position].item()
        return inputs

    def _reference(self, inputs: list[Any]) -> Any:
        entry = self._module if self.options.method == "forward" else getattr(self._module, self.options.method)
        with left_as_it_was(Snapshot([("", self._module)])), torch.no_grad():
            return cloned(self._captured.call(entry, cloned(inputs)))

    def _compile(self, *, watch: bool) -> tuple[_core.Compiled, Report]:
        extras = _core.Extras()
        extras.watch = watch
        is_plain = not any(len(port.shape) == 0 or port.shape[-1] == 2 for port in self._ports)  # No number or complex.
        if not self._program or (is_plain and not watch):
            extras.inputs = [(port.name, port.dtype, list(port.shape)) for port in self._ports]
        compiled = _core.Compiled(self._captured.source, self.options, extras)
        return compiled, read_report(compiled.report)

    def conversion_report(self) -> Report | None:
        """Of converting the model again, which tells its operators and warnings."""
        try:
            return self._compile(watch=False)[1]
        except Error:
            return None

    def _conditions(self) -> list[str]:
        try:
            findings = self._compile(watch=False)[0].findings
        except Error:
            return []
        return sorted({*findings.branches, *(check.condition for check in findings.checks)})

    def subject(self, tolerance: float | None) -> Subject:
        return Subject(
            reference=self._reference,
            example=self._captured.inputs_of(self._captured.example),
            ports=self._ports,
            weights=self.weights,
            open_session=lambda: Session(self.onnx_path),
            compile_watched=lambda: self._compile(watch=True)[0],
            conditions=self._conditions(),
            tolerance=tolerance,
            narrowed=self.narrowed,
        )
