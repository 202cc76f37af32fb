"""Runs a file in the runtime of a target. tools/generate_target_gaps.py uses it too, so it imports no PyTorch."""

import functools
import sys
from importlib import import_module

import onnx


def _onnxruntime(path, feed):
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return runtime.InferenceSession(path, options).run(None, feed)


@functools.cache
def openvino_core():
    sys.modules["openvino.tools.ovc"] = None  # Importing its converter would send telemetry.
    return import_module("openvino").Core()


def _openvino(path, feed):
    exact = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino_core().compile_model(path, "CPU", exact)
    return list(model({port.any_name: feed[min(port.names & feed.keys())] for port in model.inputs}).to_tuple())


def _opencv(path, feed):
    opencv = import_module("cv2")
    opencv.setNumThreads(1)
    net = opencv.dnn.readNetFromONNX(path)
    for name, array in feed.items():
        net.setInput(opencv.Mat(array, wrap_channels=False), name)
    return list(net.forward([output.name for output in onnx.load(path, load_external_data=False).graph.output]))


def _tensorrt_bindings():
    import_module("tensorrt_rtx_libs")
    return import_module("tensorrt_rtx_bindings")


@functools.cache
def _tensorrt_builder():
    tensorrt = _tensorrt_bindings()
    logger = tensorrt.Logger(tensorrt.Logger.ERROR)
    return tensorrt.Builder(logger), logger


def _tensorrt(path, feed):
    """TensorRT-RTX builds an engine without a GPU. It cannot run it, so the values are ONNX Runtime's."""
    builder, logger = _tensorrt_builder()
    network = builder.create_network(0)
    parser = _tensorrt_bindings().OnnxParser(network, logger)
    assert parser.parse_from_file(path), str(parser.get_error(0))
    config, sizes = builder.create_builder_config(), builder.create_optimization_profile()
    for name, array in feed.items():
        sizes.set_shape(name, array.shape, array.shape, array.shape)
    config.add_optimization_profile(sizes)
    assert builder.build_serialized_network(network, config), "TensorRT does not build the engine"
    return _onnxruntime(path, feed)


_RUNNERS = {"openvino": _openvino, "opencv": _opencv, "opencv4": _opencv, "tensorrt": _tensorrt}


def run(target, path, feed):
    """The outputs, for inputs by name. Files for targets that have no runtime here run in ONNX Runtime."""
    return _RUNNERS.get(target, _onnxruntime)(str(path), feed)


def version(target):
    if target == "tensorrt":
        return f"TensorRT-RTX {_tensorrt_bindings().__version__}"
    name, module = {"openvino": ("OpenVINO", "openvino"), "onnxruntime": ("ONNX Runtime", "onnxruntime")}.get(
        target, ("OpenCV", "cv2")
    )
    number = import_module(module).__version__.partition("-")[0]
    assert module != "cv2" or number.startswith("4") == (target == "opencv4"), f"OpenCV {number} is not {target}"
    return f"{name} {number}"
