"""The keywords that `export` and `convert` share. src/compile/option_table.cc declares them."""

from __future__ import annotations

import contextlib
import difflib
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from pt2onnx import _core
from pt2onnx._errors import BadInputError, UnknownKeywordError, bad_argument

if TYPE_CHECKING:
    import torch

Path = str | os.PathLike[str]


class CompilerOptions(TypedDict, total=False):
    """What PyTorch's exporters have no parameter for. docs/command-line.md describes each."""

    # From here on by tools/generate_options.py.
    target: Path
    metadata: Mapping[str, str]
    dump: Path
    method: str
    start_at: str | Sequence[str]
    stop_after: str | Sequence[str]
    state_as_io: bool | None
    node_names: str
    avoid: Sequence[str]
    dtype: str | torch.dtype
    keep_io_dtypes: bool
    quantize: str
    spec_only: bool
    caffe2_int8: bool
    checks: bool
    lowerings: Sequence[Path]
    map_op: Mapping[str, str]
    # End of what is generated.


def names(values: Any, keyword: str) -> list[str]:
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str | set | frozenset):
        listed = list(values)
        if all(isinstance(value, str) for value in listed):
            return listed
    raise bad_argument(f"`{keyword}` has to be a list of strings")


def path_of(value: Any, keyword: str, help: str = "") -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise bad_argument(f"`{keyword}` has to be a path, not a {type(value).__name__}", help)
    path = os.fsdecode(value)
    with contextlib.suppress(UnicodeError):
        if b"\0" not in os.fsencode(path):
            return path
    raise bad_argument(f"`{keyword}` cannot be {path!r}: it has a character that no path can have")


def _truth(value: Any, keyword: str) -> bool:
    if value not in (False, True):
        raise bad_argument(f"`{keyword}` has to be True or False, not {value!r}")
    return bool(value)


def _integer(value: Any, keyword: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise bad_argument(f"`{keyword}` has to be an integer, not {value!r}") from None


def _paths(value: Any, keyword: str) -> list[str]:
    return [path_of(item, keyword) for item in ([value] if isinstance(value, str | bytes | os.PathLike) else value)]


def _fallback(value: Any, keyword: str) -> _core.AtenFallback:
    modes = {"ONNX": "never", "ONNX_ATEN_FALLBACK": "unsupported", "ONNX_ATEN": "all"}
    name = getattr(value, "name", value)
    if name not in modes:
        raise bad_argument(
            f"`{keyword}={name}` is not supported: it has to be one of {', '.join(modes)}",
            "to write an operator as a node of its own domain, pass map_op={'mylib::op': 'mylib::Op'}",
        )
    return _core.AtenFallback[modes[name]]


#: By the option's kind: from a value and its keyword to what the field holds.
_READERS: dict[str, Callable[[Any, str], object]] = {
    "switch": _truth,
    "choice": _truth,
    "fallback": _fallback,
    "integer": _integer,
    "text": lambda value, _: value,
    "dtype": lambda value, _: str(getattr(value, "__name__", value)).removeprefix("torch."),
    "path": path_of,
    "texts": names,
    "modules": lambda value, keyword: names([value] if isinstance(value, str) else value, keyword),
    "paths": _paths,
    "mappings": lambda value, _: [f"{key}={item}" for key, item in value.items()],
    "entries": lambda value, _: dict(value),
    "versions": lambda value, keyword: {key: _integer(item, f"{keyword}[{key!r}]") for key, item in value.items()},
}
_BY_KEYWORD = {option.keyword.partition("=")[0]: option for option in _core.option_table()}


def _set(options: _core.Options, keyword: str, value: object) -> None:
    option = _BY_KEYWORD[keyword]
    try:
        stored = _READERS[option.kind](value, keyword)
        is_inverted = option.kind == "switch" and option.keyword.endswith("=False")
        setattr(options, option.field, not stored if is_inverted else stored)
    except BadInputError:
        raise
    except (TypeError, ValueError, AttributeError, RuntimeError):
        raise bad_argument(f"`{keyword}` cannot be {value!r}") from None


def _unknown(keyword: str, known: list[str]) -> UnknownKeywordError:
    """A flag's name leads to its keyword, as a misspelling does."""
    flag = "--" + keyword.replace("_", "-")
    meant = [item.keyword for item in _core.option_table() if item.flag == flag and not item.needs_file]
    meant += difflib.get_close_matches(keyword, known, 1)
    error = bad_argument(f"unexpected keyword argument {keyword!r}", f"did you mean `{meant[0]}`?" if meant else "")
    return UnknownKeywordError(error.diagnostics)


def make_options(about_file: Mapping[str, object] | None = None, /, **keywords: object) -> _core.Options:
    """None keeps an option's default. `about_file` has the keywords that only a saved model takes."""
    known = [keyword for keyword, option in _BY_KEYWORD.items() if not option.needs_file]
    for keyword in keywords:
        if keyword not in known:
            raise _unknown(keyword, known)
    options = _core.Options()
    for keyword, value in {**(about_file or {}), **keywords}.items():
        if value is not None:
            _set(options, keyword, value)
    if keywords.get("keep_initializers_as_inputs") is None:  # As in PyTorch.
        options.keep_initializers_as_inputs = options.aten_fallback != _core.AtenFallback.never
    return options
