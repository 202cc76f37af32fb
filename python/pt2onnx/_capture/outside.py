"""Finds where the user's own code can keep something outside the model: globals, classes and functions."""

from __future__ import annotations

import collections
import dis
import functools
import gc
import itertools
import operator
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

#: The globals of an installed library are shared with the rest of the process, so they are left alone.
_LIBRARIES = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(os.path.dirname(__file__)) + os.sep, "<frozen")
_GLOBAL_WRITES = {dis.opmap["STORE_GLOBAL"], dis.opmap["DELETE_GLOBAL"]}


def _is_users(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and f"-packages{os.sep}" not in file


def _is_users_module(module: Any) -> bool:
    file = vars(module).get("__file__") if module else None
    return _is_users(file) if file else getattr(module, "__name__", "") == "__main__"


@functools.lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> tuple[frozenset[str], bool]:
    """The globals and attributes that it names, and whether it assigns to a global."""
    inner = [names_in(constant) for constant in code.co_consts if isinstance(constant, types.CodeType)]
    writes = not _GLOBAL_WRITES.isdisjoint(code.co_code[::2]) or any(writes for _, writes in inner)
    return frozenset(code.co_names).union(*(names for names, _ in inner)), writes


class Outside:
    """It follows only the members whose names the code from `forward` on mentions."""

    def __init__(self) -> None:
        self.deep: list[tuple[str, Any]] = []  #: Objects to look into.
        self.shallow: list[tuple[str, Any]] = []  #: Classes and tables of globals.
        self._names = {"forward", "__call__"}
        self._unnamed: dict[str, list[tuple[str, Any]]] = collections.defaultdict(list)
        self._seen: set[int] = set()

    def note(self, item: Any) -> None:
        if type(item) is types.FunctionType:
            return self._note_function(item)
        if type(item) in (staticmethod, classmethod, property):
            return self.deep.append(("", item.fget if type(item) is property else item.__func__))
        if isinstance(item, types.ModuleType):
            return self._note_members(item.__name__, vars(item)) if _is_users_module(item) else None
        kind = item if isinstance(item, type) else type(item)
        if id(kind) not in self._seen:
            for base in kind.__mro__:
                if id(base) not in self._seen and _is_users_module(sys.modules.get(base.__module__)):
                    self._note_members(base.__name__, base)
            self._seen.add(id(kind))

    def _note_members(self, path: str, holder: Any) -> None:
        if id(holder) not in self._seen:
            self._seen.add(id(holder))
            self.shallow.append((path, holder))
            for name, value in list((holder if type(holder) is dict else vars(holder)).items()):
                (self.deep if name in self._names else self._unnamed[name]).append((f"{path}.{name}", value))

    def _note_function(self, function: types.FunctionType) -> None:
        if not _is_users(function.__code__.co_filename):
            return
        (names, writes), table = names_in(function.__code__), function.__globals__
        self.shallow += [("globals", table)] * writes
        self.deep += [(f"globals.{name}", table[name]) for name in sorted(names & table.keys())]
        own = (vars(function), function.__defaults__, function.__kwdefaults__)
        self.deep += [(function.__name__, part) for part in own if part is not None]
        for name in sorted(names - self._names):
            self.deep += self._unnamed.pop(name, [])
        self._names |= names


def is_iterator(item: Any) -> bool:
    """Of Python's own kinds, whose place cannot be read or set as an attribute."""
    kind = type(item)
    return kind.__module__ in ("builtins", "itertools") and isinstance(item, Iterator)


def place_in(iterator: Any) -> Any:
    """Something that changes as it advances."""
    if type(iterator) is types.GeneratorType:
        frame = iterator.gi_frame
        parts = list(frame.f_locals.values()) if frame else []
        own: Any = frame and (frame.f_lasti, [part if type(part) is int else id(part) for part in parts])
    else:
        parts = gc.get_referents(iterator)
        own = repr(iterator) if type(iterator) is itertools.count else operator.length_hint(iterator)
    return own, [place_in(part) for part in parts if is_iterator(part)]
