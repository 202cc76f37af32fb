"""From a saved model to an ONNX file, without PyTorch."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pt2onnx import _core
from pt2onnx._errors import bad_argument
from pt2onnx._lowerings.registry import Lowerings
from pt2onnx._options import CompilerOptions, Path, make_options, path_of
from pt2onnx._report import Report, issue_warnings, read_report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def convert(
    model: Path,
    f: Path | None = None,
    *,
    opset_version: int | None = None,
    inputs: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    example_inputs: Path | None = None,
    calibration: Iterable[Any] | Path | None = None,
    external_data: bool = False,
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = None,
    do_constant_folding: bool = True,
    optimize: bool = True,
    operator_export_type: object = None,
    custom_opsets: Mapping[str, int] | None = None,
    **compiler_options: Unpack[CompilerOptions],
) -> Report:
    """Converts a `.pt2` or TorchScript file, as `pt2onnx convert` does.

    `f` defaults to the model's path, ending in `.onnx`. Each of `inputs` is `NAME` or `NAME:DTYPE[DIMS]`, such as
    `image:float32[batch,3,224,224]`. The other keywords mean what they do in `export`.
    """
    path = path_of(model, "model", "for a model in memory, use pt2onnx.export")
    options = make_options(
        {"inputs": inputs, "example_inputs": example_inputs},
        opset_version=opset_version,
        output_names=output_names,
        external_data=external_data,
        export_params=export_params,
        keep_initializers_as_inputs=keep_initializers_as_inputs,
        do_constant_folding=do_constant_folding,
        optimize=optimize,
        operator_export_type=operator_export_type,
        custom_opsets=custom_opsets,
        **compiler_options,
    )
    lowerings = Lowerings(options)
    lowerings.add_registered()
    output = os.path.splitext(path)[0] + ".onnx" if f is None else path_of(f, "f")
    if calibration is None:
        report = read_report(_core.convert(path, output, options), lowerings.take_failure())
    else:
        if not importlib.util.find_spec("torch"):
            raise bad_argument("calibration needs PyTorch", "install it: pip install 'pt2onnx[verify]'")
        from pt2onnx._quantize.files import convert_calibrated
        from pt2onnx._quantize.summary import stream_beside

        done = convert_calibrated(path, output, options, lowerings, calibration)
        report = done.report
        print(done.summary, file=stream_beside(output))
    issue_warnings(report)
    return report
