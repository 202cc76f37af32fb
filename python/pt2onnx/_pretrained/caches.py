"""Finds the tensors in whatever a model keeps between steps, by comparing what two runs of other sizes leave there."""

from __future__ import annotations

import contextlib
import copy
import enum
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import cache_utils

from pt2onnx._capture.context import attribute_set
from pt2onnx._pretrained.graphs import BATCH, Tensors
from pt2onnx._record.numbers import is_live

Path = tuple[Any, ...]

PAST = "past_sequence_length"
#: What transformers has called the cache, as an argument and as a result.
KEYWORDS = ("cache", "past_key_values", "cache_params", "state")
_OPAQUE = (torch.Tensor, torch.nn.Module, transformers.PreTrainedConfig, type, enum.Enum)
_SIDES = {"self_attention_cache": "decoder.", "cross_attention_cache": "encoder."}


class UnpassableError(Exception):
    """The cache holds something that cannot be an input."""


@dataclass
class Slot:
    paths: list[Path]  #: Layers may share a tensor.
    input: str
    output: str
    shape: list[int | str]
    dtype: torch.dtype


def empty_state(slots: list[Slot], batch: int) -> Tensors:
    def sizes(slot: Slot) -> list[int]:
        return [size if isinstance(size, int) else batch * (size == BATCH) for size in slot.shape]

    return {slot.input: torch.zeros(sizes(slot), dtype=slot.dtype) for slot in slots}


def next_state(slots: list[Slot], outputs: Tensors) -> Tensors:
    return {slot.input: outputs[slot.output] for slot in slots}


@contextlib.contextmanager
def whole_history() -> Iterator[None]:
    """Sliding layers keep all keys, as runtimes expect, and their masks hide the old ones. No length is special."""
    full, sliding = cache_utils.DynamicLayer, cache_utils.DynamicSlidingWindowLayer

    def length(layer: Any) -> Any:
        return layer.keys.shape[-2] if layer.is_initialized and layer.keys.dim() > 1 else 0

    with (
        attribute_set(full, "get_seq_length", length),
        attribute_set(sliding, "get_seq_length", length),
        attribute_set(sliding, "update", full.update),
        attribute_set(sliding, "get_mask_sizes", full.get_mask_sizes),
    ):
        yield


def _parts(item: Any) -> Mapping[Any, Any] | None:
    if isinstance(item, dict):
        return item
    if type(item) in (list, tuple):
        return dict(enumerate(item))
    is_leaf = isinstance(item, (*_OPAQUE, int, float)) or callable(item) or not hasattr(item, "__dict__")
    return None if is_leaf else vars(item)


def _leaves(item: Any, path: Path = ()) -> dict[Path, Any]:
    parts = _parts(item)
    if parts is None:
        return {path: item}
    return {inner: leaf for key, part in parts.items() for inner, leaf in _leaves(part, (*path, key)).items()}


def _rebuilt(item: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    parts = _parts(item)
    if parts is None:
        return change(path, item)
    changed = {key: _rebuilt(part, change, (*path, key)) for key, part in parts.items()}
    if type(item) in (list, tuple):
        return type(item)(changed.values())
    twin = copy.copy(item)
    (twin if isinstance(twin, dict) else vars(twin)).update(changed)
    return twin


def _names(path: Path, has_sides: bool) -> tuple[str, str]:
    """Those of transformers.js, where it has any."""
    side, rest = (_SIDES[path[0]] * has_sides, path[1:]) if path and path[0] in _SIDES else ("", path)
    match rest:
        case ("layers", layer, "keys" | "values" as kind):
            return f"past_key_values.{layer}.{side}{kind[:-1]}", f"present.{layer}.{side}{kind[:-1]}"
        case ("layers", layer, "conv_states" | "recurrent_states" as kind, index):
            name = f"{kind.removesuffix('_states')}.{layer}" + f".{index}" * bool(index)
            return f"past_{name}", f"present_{name}"
    name = ".".join(["state", *(str(key) for key in path if key != "layers")])
    return f"past_{name}", f"present_{name}"


def _layer(slot: Slot) -> int:
    return next((key for key in slot.paths[0] if isinstance(key, int)), 0)


def _count(leaf: Any) -> int | None:
    is_scalar = isinstance(leaf, torch.Tensor) and leaf.dim() == 0 and not leaf.is_floating_point()
    return int(leaf) if is_scalar or type(leaf) is int else None


class Layout:
    """Takes a cache apart into named tensors, and puts one together from them."""

    def __init__(
        self, first: Any, second: Any, axes: Mapping[tuple[int, int], str], *, has_sides: bool = False
    ) -> None:
        """`axes` has the names of the sizes in which the two runs differed."""
        self._template = first
        self._leaves, others = _leaves(first), _leaves(second)
        self._counters: set[Path] = set()
        if self._leaves.keys() != others.keys():
            raise UnpassableError("its cache has other parts after a longer prompt")
        slots: dict[int, Slot] = {}
        for path, a in self._leaves.items():
            b = others[path]
            if axes.get((_count(a), _count(b))) == PAST:  # type: ignore[arg-type]
                self._counters.add(path)
            elif not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
                if isinstance(a, torch.Tensor | int | float | None) and (type(a) is not type(b) or a != b):
                    raise UnpassableError(f"`{'.'.join(map(str, path))}` in its cache is neither a tensor nor a count")
            elif id(a) in slots:
                slots[id(a)].paths.append(path)
            elif a.dim() != b.dim():
                raise UnpassableError(f"`{'.'.join(map(str, path))}` in its cache changes its rank")
            elif a.shape != b.shape or not torch.equal(a, b):
                names = _names(path, has_sides)
                sizes = enumerate(zip(a.shape, b.shape, strict=True))
                shape = [m if m == n > 0 else axes.get((m, n), f"{names[0]}_dim{i}") for i, (m, n) in sizes]
                slots[id(a)] = Slot([path], *names, shape, a.dtype)
        self.slots = sorted(slots.values(), key=_layer)
        if not self.slots:
            raise UnpassableError("it keeps no cache")
        self._slot_at = {path: slot for slot in self.slots for path in slot.paths}

    def past_length(self, inputs: Tensors) -> Any:
        """None if no state grows with the text."""
        return next((inputs[s.input].shape[s.shape.index(PAST)] for s in self.slots if PAST in s.shape), None)

    def build(self, inputs: Tensors, past_length: Any) -> Any:
        # State of a fixed size is written to in place.
        own = {s.input: inputs[s.input] if PAST in s.shape else inputs[s.input].clone() for s in self.slots}

        def leaf_at(path: Path, leaf: Any) -> Any:
            if path in self._slot_at:
                return own[self._slot_at[path].input]
            if path in self._counters:
                return past_length if isinstance(leaf, int) else torch.full((), past_length, dtype=leaf.dtype)
            return leaf

        return _rebuilt(self._template, leaf_at)

    def read(self, cache: Any) -> Tensors:
        leaves = _leaves(cache)
        for path, leaf in leaves.items():
            is_new = isinstance(leaf, torch.Tensor) and not isinstance(self._leaves.get(path), torch.Tensor)
            if (is_new or is_live(leaf)) and path not in self._counters:
                raise UnpassableError(f"`{'.'.join(map(str, path))}` in its cache changes only for some lengths")
        return {slot.output: leaves[slot.paths[0]] for slot in self.slots}


def cache_in(result: Any) -> tuple[str, Any]:
    """With the keyword under which the model takes it back."""
    for keyword in KEYWORDS:
        if keyword in result.keys():
            return keyword, result[keyword]
    raise UnpassableError("it keeps no cache")
