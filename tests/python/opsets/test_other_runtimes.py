"""torchvision's classifiers in runtimes that share no code with ONNX Runtime."""

import functools
from importlib import import_module

import pytest
import torch
from torchvision import models
from torchvision.models.convnext import CNBlockConfig

from harness import assert_same, convert, f32
from harness.runtimes import openvino_core

pytestmark = pytest.mark.sweep

IMAGE = (1, 3, 64, 64)
CLASSIFIERS = {
    "convnext": lambda: models.ConvNeXt([CNBlockConfig(16, 32, 1), CNBlockConfig(32, None, 1)], layer_scale=1.0),
    "densenet": lambda: models.DenseNet(8, (2, 2), 16),
    "efficientnet": models.efficientnet_b0,
    "googlenet": lambda: models.googlenet(aux_logits=False, init_weights=False),
    "mnasnet": models.mnasnet0_5,
    "mobilenet_v2": lambda: models.mobilenet_v2(width_mult=0.5),
    "mobilenet_v3": models.mobilenet_v3_small,
    "regnet": models.regnet_y_400mf,
    "resnet": models.resnet18,
    "shufflenet": models.shufflenet_v2_x0_5,
    "squeezenet": models.squeezenet1_1,
    "swin": lambda: models.SwinTransformer([4, 4], 16, [2, 2], [2, 4], [4, 4]),
    "vit": lambda: models.VisionTransformer(64, 16, 2, 2, 16, 32),
}
#: Operators that the support table of onnx-tensorrt marks as supported in TensorRT 8.5, as far as classifiers go.
TENSORRT = set(
    """
    Add AveragePool BatchNormalization Cast Clip Concat Conv Div Equal Erf Expand Flatten Gather Gemm GlobalAveragePool
    HardSigmoid HardSwish Identity MatMul MaxPool Mul Pad Pow ReduceMean Relu Reshape Sigmoid Slice Softmax Split Sqrt
    Squeeze Sub Transpose Unsqueeze Where
    """.split()
)


def calibrated(name):
    """Fresh heads are zero and fresh statistics let the signal die out. Either would hide any fault."""
    torch.manual_seed(0)
    model = CLASSIFIERS[name]()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.reset_parameters()
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(8, *IMAGE[1:]))
    return model.eval()


@functools.lru_cache(maxsize=1)
def converted(name, opset):
    model = calibrated(name)
    return model, convert(model, f32(*IMAGE), route="traced", opset=opset, rtol=1e-3, atol=1e-3)


def in_openvino(path, image):
    core = openvino_core()
    return core.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})(image)[0]


def in_opencv(path, image):
    opencv = import_module("cv2")
    opencv.setNumThreads(1)
    net = opencv.dnn.readNetFromONNX(str(path))
    net.setInput(image)
    return net.forward()


@pytest.mark.parametrize("run", [in_openvino, in_opencv])
@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(name, opset, run, tmp_path):
    model, written = converted(name, opset)
    assert set(written.op_types) - {"LayerNormalization"} <= TENSORRT
    path, image = tmp_path / "model.onnx", torch.randn(IMAGE)
    path.write_bytes(written.model.SerializeToString())
    with torch.no_grad():
        assert_same([torch.tensor(run(path, image.numpy()))], model(image), rtol=1e-3, atol=1e-3)
