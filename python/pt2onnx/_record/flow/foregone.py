"""Finds comparisons whose outcome cannot matter, as in `length > 1 and mask is None` when there is a mask.

Exploring both sides would show that too, but only at the cost of another recording.
"""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
from types import CodeType, FrameType


def _is_harmless(node: ast.AST) -> bool:
    """Whether it can be evaluated without any effect, and without asking for a size or a value."""
    if isinstance(node, ast.UnaryOp):
        return isinstance(node.op, ast.Not) and _is_harmless(node.operand) and not isinstance(node.operand, ast.Name)
    if isinstance(node, ast.Compare):
        parts = (node.left, *node.comparators)
        is_identity = all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops)
        return is_identity and all(isinstance(part, ast.Name | ast.Constant) for part in parts)
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func).rpartition(".")[2]
        return (
            not node.args and not node.keywords and name.startswith("is_") and name.endswith(("compiling", "exporting"))
        )
    return isinstance(node, ast.Name)


def _line_as_statement(code: CodeType, number: int) -> tuple[ast.AST | None, int]:
    """Parsing the whole file would take longer than the recording. Also gives what has been cut off in front."""
    line, following = (linecache.getline(code.co_filename, number + offset) for offset in (0, 1))
    text = line.lstrip()
    indent = len(line) - len(text)
    if text.startswith(("if ", "elif ")):
        text, indent = text.removeprefix("el") + " pass", indent + 2 * text.startswith("el")
    elif following[: indent + 1].isspace() and following.strip():
        return None, 0
    try:
        statement = ast.parse(text).body[0] if " and " in text or " or " in text else None
    except (SyntaxError, IndexError):
        return None, 0
    return (statement if isinstance(statement, ast.If | ast.Assign) else None), indent


@functools.lru_cache(maxsize=4096)
def _later_operands(code: CodeType, file: str, instruction: int) -> tuple[bool, list[CodeType]]:
    """The value that ends the `and` or `or` around the comparison, and the harmless operands that follow it."""
    positions = code.co_positions() if hasattr(code, "co_positions") else ()
    first, last, start, end = next(itertools.islice(positions, instruction // 2, None), (None, 0, 0, 0))
    statement, indent = _line_as_statement(code, first) if first is not None and first == last else (None, 0)
    for node in ast.walk(statement) if statement else ():
        for index, part in enumerate(node.values if isinstance(node, ast.BoolOp) else ()):
            is_here = (part.col_offset + indent, (part.end_col_offset or 0) + indent) == (start, end)
            if is_here and isinstance(node, ast.BoolOp) and isinstance(part, ast.Compare) and len(part.ops) == 1:
                later = itertools.takewhile(_is_harmless, node.values[index + 1 :])
                return isinstance(node.op, ast.Or), [compile(ast.Expression(item), file, "eval") for item in later]
    return False, []


def is_foregone(frame: FrameType) -> bool:
    """For a frame that is comparing two numbers."""
    ending, operands = _later_operands(frame.f_code, frame.f_code.co_filename, frame.f_lasti)
    for operand in operands:
        try:
            value = eval(operand, frame.f_globals, frame.f_locals)
        except (NameError, AttributeError):
            return False
        if type(value) is not bool or value is ending:
            return value is ending
    return False
