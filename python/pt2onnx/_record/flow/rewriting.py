"""Has the model's functions run their rewritten code for a while."""

from __future__ import annotations
import __future__

import ast
import collections
import contextlib
import copy
import gc
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pt2onnx._record.flow import source
from pt2onnx._record.flow.syntax import REGION, RUNTIME, Rewriter
from pt2onnx._record.plan import Plan


def _inner_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inner_codes(constant)


def _linked(code: CodeType, runtime: ModuleType) -> CodeType:
    def link(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _linked(constant, runtime)
        return runtime if type(constant) is str and constant == RUNTIME else constant

    # The lambdas that the rewriter adds count as part of the function around them, as its regions do.
    is_added = code.co_name == "<lambda>" and code.co_kwonlyargcount == 1 and REGION in code.co_varnames
    return code.replace(co_consts=tuple(map(link, code.co_consts)), co_name=REGION if is_added else code.co_name)


def _compiled(tree: ast.Module, file: str, flags: int) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code: CodeType = compile(tree, file, "exec", flags, dont_inherit=True)
        return code


def _by_place(code: CodeType) -> dict[tuple[str, int], list[CodeType]]:
    found = collections.defaultdict(list)
    for inner in _inner_codes(code):
        found[inner.co_name, inner.co_firstlineno].append(inner)
    return found


def _all_objects() -> list[Any]:
    """The collector does not list what it has been told to freeze."""
    was_frozen = gc.get_freeze_count()
    gc.unfreeze()
    objects = gc.get_objects()
    if was_frozen:
        gc.freeze()
    return objects


class Rewriting:
    def __init__(self, runtime: ModuleType) -> None:
        self._runtime = runtime
        self._functions: dict[str, list[FunctionType]] = {}

    def _find_functions(self, files: set[str]) -> None:
        """A frame tells its code, but not its function."""
        if files := files - self._functions.keys():
            self._functions |= {file: [] for file in files}
            for item in _all_objects():
                if type(item) is FunctionType and item.__code__.co_filename in files:
                    self._functions[item.__code__.co_filename].append(item)

    def _new_codes(self, file: str, lines: set[int], plan: Plan) -> Iterator[tuple[FunctionType, CodeType]]:
        whole = source.tree_of(file)
        # How a call is compiled depends on what its module imports.
        imports = [n for n in source.own_nodes(whole.body) if isinstance(n, ast.Import | ast.ImportFrom)]
        wanted = [node for node in whole.body if any(source.covers(node, line) for line in lines)]
        imports = [node for node in imports if getattr(node, "module", "") != "__future__"]
        tree = ast.Module([*imports, *copy.deepcopy(wanted)], [])
        flags = 0
        for function in self._functions[file]:
            flags |= function.__code__.co_flags & __future__.annotations.compiler_flag
        before = _by_place(_compiled(tree, file, flags))
        Rewriter(file, tree, plan).run()
        after = _by_place(_linked(_compiled(tree, file, flags), self._runtime))
        for function in self._functions[file]:
            code = function.__code__
            place = code.co_name, code.co_firstlineno
            for old, new in zip(before.get(place, ()), after.get(place, ()), strict=False):
                # The file may have been edited since it was imported. pytest compiles its own assertions in.
                is_current = old == code or any("@pytest_ar" in c.co_names for c in (code, *_inner_codes(code)))
                if is_current and new.co_freevars == code.co_freevars and _uses(new, self._runtime):
                    yield function, new

    @contextlib.contextmanager
    def applied(self, plan: Plan) -> Iterator[None]:
        lines = collections.defaultdict(set)
        for site in (*plan.regions, *plan.loops, *plan.replaced):
            lines[site.file].add(site.line)
        self._find_functions(set(lines))
        swaps = [pair for file in lines for pair in self._new_codes(file, lines[file], plan)]
        originals = [(function, function.__code__) for function, _ in swaps]
        try:
            for function, code in swaps:
                function.__code__ = code
            yield
        finally:
            for function, code in originals:
                function.__code__ = code


def _uses(code: CodeType, runtime: ModuleType) -> bool:
    return any(constant is runtime for inner in (code, *_inner_codes(code)) for constant in inner.co_consts)
