"""The keywords that `export` and `convert` share, as the compiler's options."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypedDict

from pt2onnx import _core
from pt2onnx._errors import bad_argument

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack

Path = str | os.PathLike[str]


class CompilerOptions(TypedDict, total=False):
    """What PyTorch's exporters have no parameter for. Each means what the command's flag of that name does."""

    method: str
    state_as_io: bool
    metadata: Mapping[str, str]
    dtype: str | torch.dtype
    keep_io_dtypes: bool
    spec_only: bool
    avoid: Sequence[str]
    caffe2_int8: bool
    lowerings: Sequence[Path]
    map_op: Mapping[str, str]


_FALLBACKS = {
    "ONNX": "never",
    "ONNX_ATEN_FALLBACK": "unsupported",
    "ONNX_ATEN": "all",
}


def names(values: Sequence[str] | None, keyword: str) -> list[str]:
    if isinstance(values, str) or not all(isinstance(value, str) for value in values or ()):
        raise bad_argument(f"`{keyword}` has to be a list of strings")
    return list(values or ())


def _aten_fallback(operator_export_type: object) -> _core.AtenFallback:
    name = "ONNX" if operator_export_type is None else getattr(operator_export_type, "name", operator_export_type)
    if name not in _FALLBACKS:
        raise bad_argument(
            f"`operator_export_type={name}` is not supported: it has to be one of {', '.join(_FALLBACKS)}",
            "to write an operator as a node of its own domain, pass map_op={'mylib::op': 'mylib::Op'}",
        )
    return _core.AtenFallback[_FALLBACKS[str(name)]]


def _set_own_options(options: _core.Options, own: Mapping[str, Any]) -> None:
    for keyword, value in own.items():
        if keyword not in CompilerOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument {keyword!r}")
        try:
            if keyword == "lowerings":
                files = [value] if isinstance(value, str | os.PathLike) else value
                options.lowering_files = [os.fspath(file) for file in files]
            elif keyword == "dtype":
                options.dtype = str(value).removeprefix("torch.")
            elif keyword == "map_op":
                options.operator_mappings = [f"{operator}={node}" for operator, node in value.items()]
            else:
                setattr(options, keyword, value)
        except (TypeError, AttributeError):
            raise bad_argument(f"`{keyword}` cannot be {value!r}") from None


def make_options(
    *,
    opset_version: int | None,
    output_names: Sequence[str] | None,
    external_data: bool | None,
    export_params: bool,
    keep_initializers_as_inputs: bool | None,
    do_constant_folding: bool,
    optimize: bool,
    operator_export_type: object,
    custom_opsets: Mapping[str, int] | None,
    **own: Unpack[CompilerOptions],
) -> _core.Options:
    options = _core.Options()
    if opset_version is not None:
        if not isinstance(opset_version, SupportsIndex):
            raise bad_argument(f"`opset_version` has to be an integer, not {opset_version!r}")
        options.opset = opset_version
    options.output_names = names(output_names, "output_names")
    options.external_data = bool(external_data)
    options.aten_fallback = _aten_fallback(operator_export_type)
    if keep_initializers_as_inputs is None:
        keep_initializers_as_inputs = options.aten_fallback != _core.AtenFallback.never
    options.keep_initializers_as_inputs = bool(keep_initializers_as_inputs)
    options.no_params = not export_params
    options.no_fold = not do_constant_folding
    options.no_optimize = not optimize
    options.custom_opsets = dict(custom_opsets or {})
    _set_own_options(options, own)
    return options
