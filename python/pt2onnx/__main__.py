"""`python -m pt2onnx`, to which the command hands over what needs PyTorch."""

import atexit
import contextlib
import os
import signal
import sys
from collections.abc import Sequence

from pt2onnx._pretrained import command as pretrained
from pt2onnx._quantize import command as convert
from pt2onnx._verify import command as verify

_COMMANDS = {"convert": convert.main, "pretrained": pretrained.main, "verify": verify.main}


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name not in _COMMANDS:
        print("usage: python -m pt2onnx {pretrained,verify} [--help] ...", file=sys.stderr)
        return 0 if name in ("-h", "--help") else 2
    try:
        return _COMMANDS[name](arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    status = main()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    atexit._run_exitfuncs()  # Such as the removal of temporary folders.
    os._exit(status)  # Taking PyTorch and transformers apart would take another second.
