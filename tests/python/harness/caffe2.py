"""Evaluates a model in Caffe2's int8 form: each Int8 operator in floats, and the rest by ONNX's reference."""

from typing import NamedTuple

import onnx
import torch
import torch.nn.functional as F
from onnx.reference import ReferenceEvaluator


class Int8(NamedTuple):
    """A Caffe2 tensor, as the real numbers that it stands for."""

    reals: torch.Tensor
    scale: float
    zero_point: int


def _in_nhwc(function):
    def run(x, *parameters, order, **attributes):
        assert order == b"NHWC"
        return function(x.permute(0, 3, 1, 2), *parameters, **attributes).permute(0, 2, 3, 1)

    return run


def _padded(x, pads, fill=0.0):
    top, left, bottom, right = pads
    return F.pad(x, (left, right, top, bottom), value=fill)


@_in_nhwc
def _conv(x, weight, bias, *, kernels, strides, pads, dilations, group):
    assert list(weight.shape[1:3]) == kernels
    return F.conv2d(_padded(x, pads), weight.permute(0, 3, 1, 2), bias, strides, 0, dilations, group)


@_in_nhwc
def _max_pool(x, *, kernels, strides, pads, dilations=1):
    return F.max_pool2d(_padded(x, pads, -torch.inf), kernels, strides, 0, dilations)


@_in_nhwc
def _average_pool(x, *, kernels, strides=None, pads=(0, 0, 0, 0), global_pooling=0):
    return F.avg_pool2d(_padded(x, pads), x.shape[2:] if global_pooling else kernels, strides)


def _slice(x, *, dim, start_idx, end_idx):
    start, end = (bound + x.size(dim) + 1 if bound < 0 else bound for bound in (start_idx, end_idx))
    return x[(slice(None),) * dim + (slice(start, end),)]


COMPUTING = {
    "Int8Quantize": lambda x: x,
    "Int8Conv": _conv,
    "Int8ConvRelu": lambda *inputs, **attributes: _conv(*inputs, **attributes).relu(),
    "Int8FC": lambda x, weight, bias: F.linear(x.flatten(1), weight, bias),
    "Int8Add": torch.add,
    "Int8Sigmoid": torch.sigmoid,
    "Int8AveragePool": _average_pool,
}
#: These need their inputs to have the scale and zero point of their result.
COPYING = {
    "Int8Relu": torch.relu,
    "Int8MaxPool": _max_pool,
    "Int8ResizeNearest": _in_nhwc(lambda x, output_size: F.interpolate(x, output_size)),
    "Int8Transpose": lambda x, axes: x.permute(axes),
    "Int8Reshape": lambda x, shape: x.reshape(shape.tolist()),
    "Int8Slice": _slice,
    "Int8Concat": lambda *parts, axis: torch.cat(parts, axis),
}


def _run_int8(node, inputs):
    if node.op_type == "Int8Dequantize":
        return inputs[0].reals
    attributes = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    grid = scale, zero_point = attributes.pop("Y_scale"), attributes.pop("Y_zero_point")
    if node.op_type in ("Int8GivenTensorFill", "Int8GivenIntTensorFill"):
        return Int8((torch.tensor(list(attributes["values"])).reshape(attributes["shape"]) - zero_point) * scale, *grid)
    if node.op_type in COPYING:
        assert all(x[1:] == grid for x in inputs if isinstance(x, Int8)), node.op_type
    y = (COMPUTING | COPYING)[node.op_type](*(x.reals if isinstance(x, Int8) else x for x in inputs), **attributes)
    return Int8((((y / scale).round() + zero_point).clamp(0, 255) - zero_point) * scale, *grid)


def _run_onnx(node, inputs, opset):
    feed = {name: x.numpy() for name, x in zip(node.input, inputs, strict=True)}
    return torch.tensor(ReferenceEvaluator(node, opsets={"": opset}).run(None, feed)[0])


def evaluate(written, *args):
    graph = written.graph
    values = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    values.update(zip([value.name for value in graph.input if value.name not in values], args, strict=True))
    for node in graph.node:
        inputs = [values[name] for name in node.input]
        values[node.output[0]] = (
            _run_int8(node, inputs) if node.domain == "caffe2" else _run_onnx(node, inputs, written.opset)
        )
    return [values[output.name] for output in graph.output]
