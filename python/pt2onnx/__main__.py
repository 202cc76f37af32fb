"""`python -m pt2onnx`, to which the command hands over what needs PyTorch."""

import signal
import sys
from collections.abc import Sequence

from pt2onnx._pretrained import command as pretrained
from pt2onnx._verify import command as verify


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name not in ("pretrained", "verify"):
        print("usage: python -m pt2onnx {pretrained,verify} [--help] ...", file=sys.stderr)
        return 0 if name in ("-h", "--help") else 2
    try:
        return verify.main(arguments) if name == "verify" else pretrained.main(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
