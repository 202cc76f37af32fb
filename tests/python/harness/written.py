"""A file that pt2onnx wrote: its graph, and what it computes in ONNX Runtime."""

import copy
import functools

import onnx
import onnxruntime
import pytest
import torch
from torch.utils import _pytree as pytree

from .inputs import tensors_in

TOLERANCES = {torch.float16: (5e-3, 5e-3), torch.bfloat16: (3e-2, 3e-2)}  # Relative, absolute.
DEFAULT_TOLERANCE = (1e-4, 1e-5)


def _real(tensor):
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _to_runtime(tensor):
    tensor = _real(tensor.detach()).contiguous()
    if tensor.dtype == torch.bfloat16:  # NumPy has no such type.
        bits = tensor.view(torch.int16).numpy()
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(tensor.numpy())


def _from_runtime(value):
    if value.element_type() == onnx.TensorProto.BFLOAT16:
        return torch.from_dlpack(value).clone()
    return torch.tensor(value.numpy())


def _nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from _nodes(attribute.g)


def assert_same(actual, expected, rtol=None, atol=None, values=True):
    """Compares flattened results in shape, dtype and value. Integers must be equal."""
    expected = [_real(torch.as_tensor(leaf)) for leaf in pytree.tree_leaves(expected) if leaf is not None]
    assert len(actual) == len(expected), "the number of outputs differs"
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"output {i}"
        relative, absolute = TOLERANCES.get(theirs.dtype, DEFAULT_TOLERANCE)
        tolerance = {"rtol": relative if rtol is None else rtol, "atol": absolute if atol is None else atol}
        if not theirs.is_floating_point():
            tolerance = {"rtol": 0, "atol": 0}
        if values:
            torch.testing.assert_close(ours, theirs, **tolerance, equal_nan=True, msg=f"output {i}: {{}}".format)


class Written:
    """Loads the file, which must pass the full checker. `stderr` is what the conversion printed."""

    def __init__(self, path, stderr=""):
        onnx.checker.check_model(path, full_check=True)
        self.model = onnx.load(path)
        self.graph = self.model.graph
        self.stderr = stderr

    @property
    def opset(self):
        return next(entry.version for entry in self.model.opset_import if entry.domain == "")

    @property
    def nodes(self):
        """Every node but Constants, those of subgraphs included."""
        return [node for node in _nodes(self.graph) if node.op_type != "Constant"]

    @property
    def op_types(self):
        return [node.op_type for node in self.nodes]

    def optimized(self):
        """The same file, to be run with all of ONNX Runtime's fusions, as it is by default."""
        other = copy.copy(self)
        other.session = self._session(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL)
        return other

    @functools.cached_property
    def session(self):
        return self._session(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC)

    def _session(self, level):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.graph_optimization_level = level
        return onnxruntime.InferenceSession(self.model.SerializeToString(), options)

    def stop(self, *args):
        """The runtime's message for arguments that one of the file's checks must stop."""
        with pytest.raises(Exception, match="pt2onnx check") as stopped:
            self.run(*args)
        return str(stopped.value)

    def run(self, *args):
        """The flattened outputs, as tensors, for the tensors among `args`."""
        names = [value.name for value in self.session.get_inputs()]
        feed = dict(zip(names, map(_to_runtime, tensors_in(args)), strict=True))
        if any(output.type == "tensor(bfloat16)" for output in self.session.get_outputs()):
            return [_from_runtime(value) for value in self.session.run_with_ort_values(None, feed)]
        return [torch.tensor(leaf) for leaf in pytree.tree_leaves(self.session.run(None, feed)) if leaf is not None]
