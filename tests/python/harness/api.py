"""Exports through the Python package, and holds the result against eager PyTorch."""

import copy

import pytest
import torch

import pt2onnx

from .capture import as_module
from .written import assert_same

each_capture = pytest.mark.parametrize(
    "way", [{}, {"dynamo": False}, {"capture": "torch.export"}], ids=["record", "legacy", "torch.export"]
)


def exported(model, *args, axes=(), **keywords):
    """`axes` has the dynamic ones of each of the first tensors, as a dict of their names."""
    names = [f"x{position}" for position in range(len(axes))]
    if names:
        keywords |= {"input_names": names, "dynamic_axes": dict(zip(names, axes, strict=True))}
    return pt2onnx.export(as_module(model).eval(), args, **keywords)


def agrees(model, example, *others, **keywords):
    """The program, after it has given eager's result on each set of arguments. A lone tensor is such a set."""
    sets = [args if isinstance(args, tuple) else (args,) for args in (example, *others)]
    program = exported(model, *sets[0], **keywords)
    for args in sets:
        with torch.no_grad():
            assert_same(program(*args), copy.deepcopy(model)(*copy.deepcopy(args)))
    return program


def stops(program, *args):
    """The runtime's message for arguments that a check must stop."""
    with pytest.raises(Exception, match="pt2onnx check") as stopped:
        program(*args)
    return str(stopped.value)
