"""Writes the options' table in the docs, and their types in Python, from src/compile/option_table.cc.

Run it after building the target `python`.
"""

import inspect
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "python"))

from pt2onnx import _core, convert  # noqa: E402

#: By the option's kind: the type of its field, and that of its keyword.
TYPES = {
    "switch": ("bool", "bool"),
    "choice": ("bool | None", "bool | None"),
    "fallback": ("AtenFallback", "object"),
    "integer": ("int | None", "int"),
    "text": ("str", "str"),
    "dtype": ("str", "str | torch.dtype"),
    "path": ("str", "Path"),
    "texts": ("list[str]", "Sequence[str]"),
    "modules": ("list[str]", "str | Sequence[str]"),
    "paths": ("list[str]", "Sequence[Path]"),
    "mappings": ("list[str]", "Mapping[str, str]"),
    "entries": ("dict[str, str]", "Mapping[str, str]"),
    "versions": ("dict[str, int]", "Mapping[str, int]"),
}


def fill(path: str, lines: list[str]) -> None:
    """Replaces what stands between the file's two marks."""
    marked = re.compile(r"(by tools/generate_options\.py[^\n]*\n).*?(^[^\n]*End of what is generated)", re.S | re.M)
    body = "".join(f"{line}\n" for line in lines)
    text, count = marked.subn(lambda match: match[1] + body + match[2], (ROOT / path).read_text())
    assert count == 1, f"{path} lacks its marks"
    (ROOT / path).write_text(text)


def row(option: _core.Option) -> str:
    flag = f"{option.flag} {option.value}".strip().replace("|", r"\|")
    meaning = re.sub(r"--[a-z-]+|OUT\.data", r"`\g<0>`", option.help) + f". {option.details}".rstrip()
    return f"| `{flag}` | `{option.keyword}` | {meaning} |"


def main() -> None:
    options = _core.option_table()
    fill("docs/command-line.md", ["", "| Flag | Keyword | Meaning |", "| --- | --- | --- |", *map(row, options), ""])
    fields = {option.field: TYPES[option.kind][0] for option in options}
    fill("python/pt2onnx/_core.pyi", [f"    {name}: {hint}" for name, hint in fields.items()])
    keywords = {option.keyword.partition("=")[0]: TYPES[option.kind][1] for option in options}
    named = inspect.signature(convert).parameters
    fill("python/pt2onnx/_options.py", [f"    {name}: {hint}" for name, hint in keywords.items() if name not in named])


if __name__ == "__main__":
    main()
