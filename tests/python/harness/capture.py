"""Saves a model in each of the formats that pt2onnx reads, or records it."""

import copy
import warnings

import torch

import pt2onnx

from .inputs import tensors_in


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def as_module(model):
    return model if isinstance(model, torch.nn.Module) else Function(model)


def save_exported(model, args, dims, folder, decompose):
    module = as_module(model)
    shapes = torch.export.ShapesCollection()
    for tensor, axes in zip(tensors_in(args), dims, strict=True):
        shapes[tensor] = {axis: torch.export.Dim.DYNAMIC for axis, dim in enumerate(axes) if isinstance(dim, str)}
    program = torch.export.export(module, args, dynamic_shapes=shapes.dynamic_shapes(module, args))
    torch.export.save(program.run_decompositions() if decompose else program, folder / "model.pt2")
    return [folder / "model.pt2"]


def save_torchscript(program, args, dims, folder):
    program.save(str(folder / "model.pt"))
    arguments = [folder / "model.pt"]
    if not all(isinstance(arg, torch.Tensor) for arg in args):
        torch.save(args, folder / "inputs.pt")
        arguments += ["--example-inputs", folder / "inputs.pt"]
    for i, (tensor, axes) in enumerate(zip(tensors_in(args), dims, strict=True)):
        arguments += ["--input", f"input_{i}:{str(tensor.dtype).removeprefix('torch.')}[{','.join(map(str, axes))}]"]
    return arguments


def save(route, model, args, dims, folder):
    """Captures the model into `folder`, and returns the arguments that make `pt2onnx convert` read it."""
    model, args = copy.deepcopy(model), copy.deepcopy(args)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if route in ("pt2", "decomposed"):
            return save_exported(model, args, dims, folder, decompose=route == "decomposed")
        if route == "traced":
            traced = torch.jit.trace(as_module(model), copy.deepcopy(args), strict=False, check_trace=False)
            return save_torchscript(traced, args, dims, folder)
        assert route == "scripted", f"unknown route {route}"
        return save_torchscript(torch.jit.script(model), args, dims, folder)


def record(model, args, dims, path, opset):
    """Exports the model with the Python package, and returns the warnings. Each run of the file is a first run."""
    names = [f"input_{i}" for i in range(len(dims))]
    axes = [{axis: dim for axis, dim in enumerate(sizes) if isinstance(dim, str)} for sizes in dims]
    options = {"input_names": names, "dynamic_axes": dict(zip(names, axes, strict=True)), "opset_version": opset}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pt2onnx.export(as_module(model), args, path, state_as_io=False, **options)
    return "\n".join(str(warning.message) for warning in caught)
