"""pt2onnx compiles PyTorch models to ONNX.

`export` takes the place of `torch.onnx.export`. `convert` works on saved files, and does not import torch.
`export_pretrained` turns a Hugging Face model into a folder that runtimes load.
"""

from typing import TYPE_CHECKING, Any

from pt2onnx import _core
from pt2onnx._convert import convert
from pt2onnx._errors import (
    BadInputError,
    CaptureError,
    ConversionError,
    ConversionWarning,
    Diagnostic,
    Error,
    InternalError,
    VerificationError,
)
from pt2onnx._lowerings.registry import register_custom_op_symbolic, unregister_custom_op_symbolic
from pt2onnx._patched import patched
from pt2onnx._pretrained import export_pretrained
from pt2onnx._report import Report

__version__ = _core.version()
__all__ = [
    "BadInputError",
    "CaptureError",
    "ConversionError",
    "ConversionWarning",
    "Diagnostic",
    "Error",
    "InternalError",
    "ONNXProgram",
    "Report",
    "VerificationError",
    "convert",
    "export",
    "export_pretrained",
    "patched",
    "register_custom_op_symbolic",
    "unregister_custom_op_symbolic",
]

if TYPE_CHECKING:
    from pt2onnx._export import export
    from pt2onnx._program import ONNXProgram
else:

    def __getattr__(name: str) -> Any:
        """Imports the parts that need torch when they are first used."""
        if name not in ("export", "ONNXProgram"):
            raise AttributeError(f"module 'pt2onnx' has no attribute {name!r}")
        from pt2onnx import _export

        return getattr(_export, name)
