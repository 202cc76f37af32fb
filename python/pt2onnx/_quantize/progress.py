"""A progress bar, if standard error is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_WIDTH = 30


def with_progress(label: str, items: Sequence[_Item]) -> Iterator[_Item]:
    stream = sys.stderr
    if stream is None or not stream.isatty():
        yield from items
        return
    try:
        for done, item in enumerate(items):
            bar = "#" * (_WIDTH * done // len(items))
            print(f"\r{label} [{bar:.<{_WIDTH}}] {done}/{len(items)}\x1b[K", end="", file=stream, flush=True)
            yield item
    finally:
        print("\r\x1b[K", end="", file=stream, flush=True)
