"""Which of the compiler's options have a meaning for a package. This needs neither torch nor transformers."""

from __future__ import annotations

from collections.abc import Mapping

from pt2onnx import _core
from pt2onnx._errors import bad_argument
from pt2onnx._options import make_options
from pt2onnx._report import read_report

#: A package decides its own inputs, outputs and files.
_DECIDED = {"external_data", "output_names", "method", "state_as_io", "keep_initializers_as_inputs", "export_params"}
_DECIDED |= {"operator_export_type", "caffe2_int8", "start_at", "stop_after"}


def keyword_of(option: _core.Option) -> str:
    return option.keyword.partition("=")[0]


def meaningful_options() -> list[_core.Option]:
    return [item for item in _core.option_table() if not item.needs_file and keyword_of(item) not in _DECIDED]


def checked_options(keywords: Mapping[str, object]) -> _core.Options:
    """Raises for a bad value now, and not after a download."""
    for keyword in sorted(_DECIDED & keywords.keys()):
        raise bad_argument(f"`{keyword}` has no meaning for a package, whose graphs have the form that runtimes expect")
    options = make_options(**{**keywords, "target": keywords.get("target") or "onnxruntime"})
    read_report(options.check())
    return options
