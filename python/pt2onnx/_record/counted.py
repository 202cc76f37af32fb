"""Iterables whose length depends on the inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any


class Counted:
    """A converted loop asks for its items by symbolic positions. Any other use pins the count."""

    def __init__(
        self, count: Any, item: Callable[[Any], Any], plain: Callable[[], Any], whole: Callable[[], Any] | None = None
    ) -> None:
        """`plain` gives what it stands for, and `whole` all its items as one tensor, if that needs no loop."""
        self.count, self.item, self.whole, self._plain = count, item, whole, plain
        self._iterator: Iterator[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        return self._iterator or iter(self._plain())

    def __next__(self) -> Any:
        self._iterator = iter(self)
        return next(self._iterator)

    def __len__(self) -> int:
        return int(self.count)

    def __getitem__(self, index: Any) -> Any:
        return self._plain()[index]

    @property
    def is_untouched(self) -> bool:
        return self._iterator is None
