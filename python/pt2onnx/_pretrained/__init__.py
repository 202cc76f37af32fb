"""From a Hugging Face model to a folder that runtimes load. Nothing here knows any one architecture."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pt2onnx._errors import bad_argument
from pt2onnx._options import CompilerOptions, path_of
from pt2onnx._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack


def require_packages() -> None:
    for package in ("torch", "transformers", "onnx", "onnxruntime", "psutil"):
        if not importlib.util.find_spec(package):
            raise bad_argument(f"`pretrained` needs `{package}`", "install it: pip install 'pt2onnx[pretrained]'")


def export_pretrained(
    name_or_folder: str | os.PathLike[str],
    output_folder: str | os.PathLike[str],
    task: str | None = None,
    *,
    revision: str | None = None,
    trust_remote_code: bool = False,
    all_logits: bool = False,
    verify: bool = False,
    calibration: Iterable[Any] | str | os.PathLike[str] | None = None,
    opset_version: int | None = None,
    optimize: bool = True,
    do_constant_folding: bool = True,
    **compiler_options: Unpack[CompilerOptions],
) -> dict[str, Report]:
    """Turns a Hugging Face model into a folder that runtimes load, and gives a report for each graph in it.

    The task is told from the model's configuration, and its weights are never loaded; docs/pretrained.md has the
    rest. With `verify` they are, to compare the package with PyTorch.

    Raises `BadInputError` if the model cannot be fetched or read, and `ConversionError` if it cannot be converted.
    Either way `output_folder` stays as it was.
    """
    name, output = path_of(name_or_folder, "name_or_folder"), path_of(output_folder, "output_folder")
    if trust_remote_code not in (False, True):
        raise bad_argument(f"`trust_remote_code` has to be True or False, not {trust_remote_code!r}")
    require_packages()
    from pt2onnx._pretrained.export import Request, make_package

    given = {"opset_version": opset_version, "optimize": optimize, "do_constant_folding": do_constant_folding}
    keywords = given | dict(compiler_options)
    package = make_package(
        Request(name, output, task, revision, trust_remote_code, all_logits, bool(verify), calibration, keywords)
    )
    if package.outcome:
        print(package.outcome)
    return package.reports
