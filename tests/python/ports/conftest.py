"""The builds for other systems, which `make ports` makes, and how to run them here."""

import os
import subprocess
from dataclasses import dataclass

import pytest

from harness import ROOT

#: What runs each port's programs, and their suffix.
RUNNERS = {
    "aarch64": (["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"], ""),
    "libcxx": ([], ""),
    "windows": (["wine"], ".exe"),
}
WINE = {
    "WINEPREFIX": str(ROOT / "build" / "ports" / "windows" / "wine"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml=",  # Otherwise it offers to download them.
    "LC_ALL": "C.UTF-8",
}


@dataclass
class Port:
    name: str

    @property
    def environment(self):
        return os.environ | WINE

    def command(self, program="pt2onnx"):
        runner, suffix = RUNNERS[self.name]
        path = ROOT / "build" / "ports" / self.name / (program + suffix)
        assert path.exists(), f"run `make port-{self.name}` first"
        return [*runner, str(path)]

    def run(self, *arguments, program="pt2onnx", status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.environment, **options}
        done = subprocess.run([*self.command(program), *map(str, arguments)], timeout=3600, **options)
        assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
        return done


@pytest.fixture(scope="session")
def windows():
    """Wine's services start here, since they would keep open the pipes of a command that started them."""
    os.makedirs(WINE["WINEPREFIX"], exist_ok=True)
    quiet = {"env": os.environ | WINE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent=120"], **quiet)  # It fails if one is running.
    subprocess.run(["wine", "cmd", "/c", "exit"], check=True, **quiet)
    return Port("windows")


@pytest.fixture(params=RUNNERS)
def port(request):
    return request.getfixturevalue("windows") if request.param == "windows" else Port(request.param)
