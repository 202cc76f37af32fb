"""Undoes writes to tensors."""

from __future__ import annotations

from typing import Any

import torch


class _Write:
    def __init__(self, tensor: torch.Tensor, changes_view: bool) -> None:
        self.tensor = tensor
        self._changes_view = changes_view
        self._view = tensor.detach()
        for axis, stride in enumerate(() if changes_view else tensor.stride()):
            if stride == 0 and tensor.shape[axis] > 1:  # PyTorch does not copy into a broadcast tensor.
                self._view = self._view.narrow(axis, 0, 1)
        self._values = self._view if changes_view else self._view.clone()

    def swap(self) -> None:
        with torch.inference_mode(self.tensor.is_inference()), torch.no_grad():
            if self._changes_view:
                now, self.tensor.data = self.tensor.detach(), self._values
            else:
                now = self._view.clone()
                self._view.data.copy_(self._values)  # Through `data`, so that it counts as no new version.
        self._values = now


class Journal:
    """Keeps what the watched tensors held, and what any tensor held while a trial is open."""

    def __init__(self) -> None:
        self.trials = 0
        self._writes: list[_Write] = []
        self._watched: dict[int, Any] = {}

    def watch(self, tensor: torch.Tensor) -> None:
        if tensor.layout == torch.strided:
            storage = tensor.untyped_storage()
            self._watched[id(storage)] = storage

    def watches(self, tensor: torch.Tensor) -> bool:
        return id(tensor.untyped_storage()) in self._watched

    def before_write(self, tensor: torch.Tensor, *, changes_view: bool = False) -> None:
        if self.trials or self.watches(tensor):
            self._writes.append(_Write(tensor, changes_view))

    def mark(self) -> int:
        return len(self._writes)

    def undo(self, mark: int = 0) -> list[_Write]:
        """Gives what `redo` takes."""
        undone, self._writes[mark:] = self._writes[mark:], []
        for write in reversed(undone):
            write.swap()
        return undone

    def redo(self, undone: list[_Write]) -> None:
        for write in undone:
            write.swap()
        self._writes += undone

    def written(self) -> set[int]:
        """The ids of the storages."""
        return {id(write.tensor.untyped_storage()) for write in self._writes}
