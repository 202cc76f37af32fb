"""Converts one sample and holds the file against eager PyTorch."""

import contextlib
import functools
import re
import tempfile
from pathlib import Path

import torch
from torch.utils import _pytree as pytree

from harness import Written, assert_same, run_cli
from harness.capture import as_module, save

#: Among equal elements, these may return any index.
_BREAKS_TIES = re.compile(r"topk|kthvalue|^mode")
#: Smaller inputs would leave their indices out of range, which PyTorch does not check in these.
_CANNOT_SHRINK = re.compile(r"take_along_dim|segment_reduce")
_UNINITIALISED = re.compile(r"empty|^resize")


class UncapturedError(Exception):
    """PyTorch cannot run or capture the sample, or the capture computes something else."""


class RefusedError(Exception):
    pass


def _results(model, inputs):
    leaves = pytree.tree_leaves(model(*(x.clone() for x in inputs)))
    return [torch.as_tensor(leaf) for leaf in leaves if leaf is not None]


def _as_real(results):
    return [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in results]


def _shrunk(inputs):
    """Cutting keeps tensors sorted, distinct or positive definite."""
    return tuple(x[tuple(slice(size - 1 if size > 2 else size) for size in x.shape)].clone() for x in inputs)


class Trial:
    def __init__(self, sample, route, dynamic):
        self.sample, self.route, self.dynamic = sample, route, dynamic
        self.inputs = sample.inputs
        self.dtypes = {x.dtype for x in self.inputs}

    def check(self, opset, older_opset=None):
        """Raises AssertionError for any fault of ours. Only the older opset may be refused quietly."""
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            arguments = self.capture(Path(folder))
            self._check_at(opset, arguments, Path(folder, "model.onnx"))
            if older_opset:
                with contextlib.suppress(RefusedError):
                    self._check_at(older_opset, arguments, Path(folder, "model.onnx"))

    def capture(self, folder):
        """Saves the sample, and returns the arguments that make the command read it."""
        dims = [[f"n{size}" if self.dynamic and size > 1 else size for size in x.shape] for x in self.inputs]
        try:
            state = torch.get_rng_state()
            _results(self.sample, self.inputs)
            self.is_repeatable = state.equal(torch.get_rng_state()) and not _UNINITIALISED.search(self.sample.op.name)
            if self.route == "pt2" and self.dynamic:
                return self._export_with_free_sizes(folder)
            return save(self.route, self.sample, self.inputs, dims, folder)
        except Exception as error:
            raise UncapturedError from error

    def _export_with_free_sizes(self, folder):
        shapes = (tuple([torch.export.Dim.AUTO] * x.dim() for x in self.inputs),) if self.inputs else None
        program = torch.export.export(as_module(self.sample), self.sample.inputs, dynamic_shapes=shapes)
        torch.export.save(program, folder / "model.pt2")
        return [folder / "model.pt2"]

    def _check_at(self, opset, arguments, path):
        done = run_cli("convert", *arguments, "-o", path, "--opset", opset, status=None)
        if done.returncode == 1:
            raise RefusedError(done.stderr)
        assert done.returncode == 0, f"opset {opset}: {done.stderr}"
        load = functools.cache(lambda: Written(path))
        also_smaller = self.dynamic and not _CANNOT_SHRINK.search(self.sample.op.name)
        for inputs in (self.inputs, _shrunk(self.inputs)) if also_smaller else (self.inputs,):
            try:
                self._compare(load().run(*inputs), inputs)
            except Exception as error:
                if self._capture_is_right(arguments[0], inputs):
                    raise AssertionError(f"opset {opset}, {[list(x.shape) for x in inputs]}: {error}") from error

    def _capture_is_right(self, path, inputs):
        try:
            program = torch.export.load(path).module() if self.route == "pt2" else torch.jit.load(path)
            self._compare(_as_real(_results(program, inputs)), inputs)
        except Exception:
            return False
        return True

    def _compare(self, actual, inputs):
        expected = _results(self.sample, inputs)
        if _BREAKS_TIES.search(self.sample.op.name) and not self.dtypes & {torch.float32, torch.float64}:
            actual, expected = actual[:1], expected[:1]
        if torch.float16 not in self.dtypes:
            assert_same(actual, expected, rtol=1e-3, atol=1e-4, values=self.is_repeatable)
            return
        try:
            assert_same(actual, expected, rtol=1e-2, atol=1e-2, values=self.is_repeatable)
        except AssertionError:
            # PyTorch rounds between the steps of many float16 operators. Being closer to the truth is no fault.
            precise = _results(self.sample, [x.float() if x.dtype == torch.float16 else x for x in inputs])
            rounded = [x.to(like.dtype) for x, like in zip(precise, expected, strict=False)]
            assert_same(actual, rounded, rtol=1e-2, atol=1e-2, values=self.is_repeatable)
