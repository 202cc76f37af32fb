"""Routes other libraries' exports to us."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any


def _rebind(old: object, new: object) -> None:
    """Also reaches modules that did `from torch.onnx import export as ...`."""
    for name, module in list(sys.modules.items()):
        members = getattr(module, "__dict__", {}) if name.partition(".")[0] not in ("pt2onnx", "torch") else {}
        for key in [key for key, value in list(members.items()) if value is old]:
            members[key] = new


@contextlib.contextmanager
def patched(**overrides: Any) -> Iterator[None]:
    """Makes `torch.onnx.export` be `pt2onnx.export` inside the block, for all threads.

    Keywords given here, such as `verify=True`, take the place of the caller's.
    """
    import torch.onnx

    from pt2onnx._export import export

    original = torch.onnx.export

    @functools.wraps(export)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return export(*args, **{**kwargs, **overrides})

    torch.onnx.export = replacement
    _rebind(original, replacement)
    try:
        yield
    finally:
        torch.onnx.export = original
        _rebind(replacement, original)
