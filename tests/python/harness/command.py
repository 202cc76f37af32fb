"""Finds and runs the pt2onnx command."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
ARCHIVES = ROOT / "tests" / "archives"


@functools.cache
def program():
    """The program that $PT2ONNX names, or else the one built last."""
    if "PT2ONNX" in os.environ:
        return os.environ["PT2ONNX"]
    built = list(ROOT.glob("build/*/pt2onnx"))
    assert built, "build pt2onnx first, or set PT2ONNX"
    return str(max(built, key=lambda path: path.stat().st_mtime))


def run_cli(*args, status=0, **options):
    """Runs the command and asserts its exit status, unless that is None."""
    done = subprocess.run([program(), *map(str, args)], capture_output=True, text=True, timeout=300, **options)
    assert status is None or done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
    return done
