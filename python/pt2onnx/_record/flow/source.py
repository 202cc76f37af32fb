"""The syntax around a line of the model."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import re
from collections.abc import Iterator
from typing import Any

from pt2onnx._record.plan import Site

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
LOOPS = (ast.For, ast.While)
_SHOWING = re.compile(
    r"p?print|warnings\.warn|[\w.]*log\w*\.(debug|info|warn(ing)?|error|critical)(_once)?", re.IGNORECASE
)
#: Text that is given to such a function, whose result is not used, is taken for its message.
_CHECKING = re.compile(r"(check|assert|validate|verify|warn)[^.]*$", re.IGNORECASE)
_MAKING_CONTIGUOUS = re.compile(r"if not (\S+)\.is_contiguous\(\):\s+\1 = \1\.contiguous\(\)")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


def text_of(file: str) -> str:
    return "".join(linecache.getlines(file))


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def tree_of(file: str) -> ast.Module:
    """Empty if there is no source. It is shared, so it must not be changed."""
    return _parsed(text_of(file))


def covers(node: Any, line: int) -> bool:
    first = node.pattern if isinstance(node, ast.match_case) else (getattr(node, "decorator_list", None) or [node])[0]
    last = node.body[-1] if isinstance(node, ast.match_case) else node
    return bool(first.lineno <= line <= (last.end_lineno or 0))


def header_of(statement: ast.AST) -> Iterator[ast.AST]:
    """Its own expressions, without the statements within it."""
    for name, value in ast.iter_fields(statement):
        if name not in _BLOCKS:
            yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, ast.AST))


def path_to(tree: ast.Module, line: int) -> list[Any]:
    """The statements that a line is in, outermost first."""
    path: list[Any] = []
    node: Any = tree
    while True:
        children = (child for name in _BLOCKS for child in getattr(node, name, ()) if covers(child, line))
        is_in_header = isinstance(node, (ast.If, *LOOPS)) and any(covers(part, line) for part in header_of(node))
        is_in_header |= isinstance(node, ast.match_case) and node.pattern.lineno == line
        node = None if is_in_header else next(children, None)
        if node is None:
            return path
        path.append(node)


def lambdas_at(statement: ast.AST, line: int) -> list[ast.Lambda]:
    nodes = (node for part in header_of(statement) for node in ast.walk(part))
    return [node for node in nodes if isinstance(node, ast.Lambda) and covers(node.body, line)]


def within_function(path: list[Any]) -> list[Any]:
    """The part of a path that lies in its innermost function. Empty outside any, and in a class."""
    scopes = [index for index, node in enumerate(path[:-1]) if isinstance(node, (*FUNCTIONS, ast.ClassDef))]
    if not scopes or not isinstance(path[scopes[-1]], ast.FunctionDef):
        return []
    return [node for node in path[scopes[-1] + 1 :] if isinstance(node, ast.stmt)]


def statements_at(site: Site) -> list[Any]:
    return within_function(path_to(tree_of(site.file), site.line))


def own_nodes(statements: list[Any]) -> Iterator[ast.AST]:
    """Everything in them but for what lies in inner functions and classes."""
    pending = list(statements)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def _tested(test: ast.AST) -> Iterator[ast.AST]:
    """The parts of which only the truth matters, if that holds for the whole."""
    yield test
    for part in test.values if isinstance(test, ast.BoolOp) else ():
        yield from _tested(part)


def flags_in(function: ast.FunctionDef) -> set[str]:
    """The variables that are only ever tested, so that 1 and 0 can stand for True and False."""
    nodes = list(ast.walk(function))
    tests = [node.test for node in nodes if isinstance(node, ast.If | ast.While | ast.IfExp | ast.Assert)]
    tests += [node.operand for node in nodes if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)]
    harmless = {id(part) for test in tests for part in _tested(test)}
    for node in nodes:
        if isinstance(node, ast.Assign) and len(node.targets) == 1 and isinstance(node.targets[0], ast.Name):
            harmless |= {id(part) for part in _tested(node.value) if getattr(part, "id", "") == node.targets[0].id}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    used = {node.id for node in names if isinstance(node.ctx, ast.Load) and id(node) not in harmless}
    return {node.id for node in names} - used


def site_of(file: str, statement: ast.AST) -> Site:
    """The site that stands for a whole loop."""
    return Site(file, statement.lineno)  # type: ignore[attr-defined]


def _callee_of(statement: Any) -> str:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return ast.unparse(statement.value.func) if is_call else ""


def _only_shows(statement: Any) -> bool:
    return _SHOWING.fullmatch(_callee_of(statement)) is not None


def is_complaint(statement: Any) -> bool:
    return isinstance(statement, ast.Raise | ast.Assert)


def _only_complains(statement: Any) -> bool:
    """Whether it raises, shows a message or does nothing, however its conditions come out."""
    if isinstance(statement, ast.If):
        has_effect = any(isinstance(node, ast.NamedExpr) for node in ast.walk(statement.test))
        return not has_effect and _block_only_complains(statement.body) and _block_only_complains(statement.orelse)
    is_check = _callee_of(statement).startswith(("torch._assert", "torch._check"))
    return is_check or isinstance(statement, ast.Assert | ast.Raise | ast.Pass) or _only_shows(statement)


def _block_only_complains(block: list[Any]) -> bool:
    jumps = (ast.Return, ast.Break, ast.Continue)
    if block and isinstance(block[-1], ast.Raise) and not any(isinstance(node, jumps) for node in own_nodes(block)):
        return True
    return all(map(_only_complains, block))


def is_caught(stack: tuple[Site, ...]) -> bool:
    """Whether the model may catch an exception that is raised there, and go on."""
    for site in stack:
        path = statements_at(site)
        for outer, inner in itertools.pairwise(path):
            handlers = getattr(outer, "handlers", ()) if inner in getattr(outer, "body", ()) else ()
            if any(not isinstance(handler.body[-1], ast.Raise) for handler in handlers):
                return True
            if isinstance(outer, ast.With) and any("suppress" in ast.unparse(item) for item in outer.items):
                return True
    return False


def unpacks_call(stack: tuple[Site, ...], name: str) -> bool:
    """Whether the line is `a, b = x.name(...)`, and so stops the model unless it gets that many."""
    path = [] if not stack or stack[0].is_in_lambda else statements_at(stack[0])
    if not path or not isinstance(path[-1], ast.Assign) or not isinstance(target := path[-1].targets[0], ast.Tuple):
        return False
    named = [node for node in ast.walk(path[-1]) if isinstance(node, ast.Attribute) and node.attr == name]
    is_that_call = named == [getattr(path[-1].value, "func", None)]
    return is_that_call and not any(isinstance(item, ast.Starred) for item in target.elts) and not is_caught(stack)


def _only_names_a_complaint(site: Site) -> bool:
    """Whether the line puts text into a variable that nothing but complaints read."""
    whole = path_to(tree_of(site.file), site.line)
    path = within_function(whole)
    if not path or not isinstance(path[-1], ast.Assign) or not isinstance(path[-1].targets[-1], ast.Name):
        return False
    name, value = path[-1].targets[-1].id, path[-1].value
    nodes = list(ast.walk(next(node for node in reversed(whole) if isinstance(node, ast.FunctionDef))))
    complaints = [node for node in nodes if isinstance(node, ast.Raise) or _only_shows(node)]
    complaints += [node.msg for node in nodes if isinstance(node, ast.Assert) and node.msg]
    shown = {id(part) for node in complaints for part in ast.walk(node)}
    reads = [
        node for node in nodes if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
    ]
    is_local = not any(isinstance(node, ast.Global | ast.Nonlocal) and name in node.names for node in nodes)
    is_text = isinstance(value, ast.JoinedStr) and len(path[-1].targets) == 1
    return is_text and is_local and all(id(node) in shown for node in reads)


def only_makes_contiguous(stack: tuple[Site, ...]) -> bool:
    """Whether the line asks for a layout only to complain, or to call `contiguous`."""
    path = statements_at(stack[0]) if stack else []
    return bool(path) and (_only_complains(path[-1]) or _MAKING_CONTIGUOUS.fullmatch(ast.unparse(path[-1])) is not None)


def is_needless(stack: tuple[Site, ...], *, is_text: bool) -> bool:
    """Whether a guard there decides nothing but whether, or how, the model complains."""
    for site in stack if is_text else stack[:1]:
        path = [] if site.is_in_lambda and not is_text else statements_at(site)
        if is_text and path and _CHECKING.search(_callee_of(path[-1])):
            return True
        if path and _only_complains(path[-1]):
            return is_text or not is_caught(stack)
    return is_text and bool(stack) and _only_names_a_complaint(stack[0])
