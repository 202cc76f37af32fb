"""Compares a converted model in ONNX Runtime with the model in PyTorch."""
