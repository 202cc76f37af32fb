"""Small quantized models, made by PyTorch's own flows."""

import warnings

import onnx
import onnxruntime
import torch
from torch import nn
from torch.ao import quantization

#: Seven bits of activation, since more can overflow the 16-bit sums of PyTorch's and ONNX Runtime's AVX2 kernels.
ACTIVATIONS = quantization.MinMaxObserver.with_args(reduce_range=True)
PER_TENSOR = quantization.QConfig(ACTIVATIONS, quantization.default_weight_observer)
PER_CHANNEL = quantization.QConfig(ACTIVATIONS, quantization.default_per_channel_weight_observer)


def quantized(*layers, shape, qconfig=PER_TENSOR):
    """The layers after eager post-training quantization, between a float input and a float output."""
    model = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub()).eval()
    model.qconfig = qconfig
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        quantization.prepare(model, inplace=True)
        model(1.5 * torch.randn(16, *shape, generator=torch.Generator().manual_seed(0)))
        return quantization.convert(model)


def one_step(model):
    """The tolerance for a result that rounds the other way."""
    return 1.01 * float([module.scale for module in model.modules() if hasattr(module, "scale")][-1])


def fused_op_types(written, folder):
    """The operators that ONNX Runtime runs, once it has fused what it can."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    onnxruntime.InferenceSession(written.model.SerializeToString(), options)
    return [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]


def quantize(x, scale=0.03, zero_point=110, dtype=torch.quint8):
    return torch.quantize_per_tensor(x, scale, zero_point, dtype)


class Residual(nn.Module):
    def __init__(self, branch):
        super().__init__()
        self.branch = branch
        self.sum = torch.ao.nn.quantized.FloatFunctional()

    def forward(self, x):
        return self.sum.add_relu(x, self.branch(x))
