"""Every code in the sources has a line in docs/diagnostics.md and a test, and the page lists no other."""

import ast
import re

from harness import ROOT

#: The exit status of a code that C++ declares, by its fault.
STATUSES = {"": "1", "kBadInput": "2", "kInternal": "3"}


def texts(*patterns):
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def cpp_codes():
    declaration = re.compile(r'\bCode\s+k\w+\{\s*"([^"]+)"(?:,\s*Fault::(\w+))?')
    sources = texts("src/**/*.cc", "src/**/*.h", "cli/*.cc", "python/bindings/*.cc")
    return {code: STATUSES[fault] for text in sources for code, fault in declaration.findall(text)}


def python_codes():
    nodes = (node for text in texts("python/**/*.py") for node in ast.walk(ast.parse(text)))
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Diagnostic"]
    return {ast.literal_eval(call.args[1]) for call in calls if call.args}


def documented():
    page = (ROOT / "docs" / "diagnostics.md").read_text()
    return re.findall(r"^\| `([a-z0-9-]+)` \| ([^|]+) \|", page, re.MULTILINE)


def test_the_page_lists_each_code_once():
    assert sorted(code for code, _ in documented()) == sorted({*cpp_codes(), *python_codes()})


def test_the_page_has_the_exit_statuses():
    statuses = cpp_codes()
    assert [code for code, kind in documented() if code in statuses and kind not in ("warning", statuses[code])] == []


def test_a_test_names_each_code():
    tests = "".join(texts("tests/python/**/test_*.py", "tests/cpp/**/*.cc"))
    assert [code for code, _ in documented() if f"[{code}]" not in tests and f'"{code}"' not in tests] == []
