"""A pytest plugin that shares the tests between the newest PyTorch and 2.13, the oldest that pt2onnx supports.

The newest cannot write or load TorchScript. A test that asks it to is skipped there, with no need for a mark, and
`--note-skipped FILE` lists all that was skipped. On 2.13, `--only-noted FILE` runs those tests and the folders below.
"""

from pathlib import Path

import pytest
import torch

HAS_TORCHSCRIPT = hasattr(torch.jit, "trace")
TESTS = Path(__file__).resolve().parent
#: These read PyTorch's own tables of operators, and hold ours to those of 2.13.
ONLY_ON_THE_OLDEST = [TESTS / "operator_samples", TESTS / "program"]
#: The Python package runs inside PyTorch, so its tests depend on the version.
ON_BOTH = [TESTS / "api"]


def pytest_addoption(parser):
    parser.addoption("--note-skipped", metavar="FILE", type=Path, help="list the tests that were skipped")
    parser.addoption("--only-noted", metavar="FILE", type=Path, help="run what a newer PyTorch has left to this one")


def pytest_ignore_collect(collection_path):
    return True if not HAS_TORCHSCRIPT and collection_path in ONLY_ON_THE_OLDEST else None


def _asks_for_torchscript(failure):
    """Only a test itself may: where the package does so, that is a fault."""
    is_missing = isinstance(failure.value, AttributeError) and failure.value.obj is torch.jit
    return is_missing and not HAS_TORCHSCRIPT and Path(failure.traceback[-1].path).is_relative_to(TESTS)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and _asks_for_torchscript(call.excinfo):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, "Skipped: this PyTorch has no TorchScript")
    return report


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("note_skipped"):
        path.write_text("".join(f"{report.nodeid}\n" for report in terminalreporter.stats.get("skipped", [])))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not (path := config.getoption("only_noted")):
        return
    noted = set(path.read_text().splitlines())
    nodes = {node.nodeid for item in items for node in item.listchain()}
    if lost := {name for name in noted - nodes if "::" in name}:
        raise pytest.UsageError(f"these tests would run on neither PyTorch: {sorted(lost)}")

    def is_due(item):
        is_always = any(item.path.is_relative_to(folder) for folder in ONLY_ON_THE_OLDEST + ON_BOTH)
        return is_always or any(node.nodeid in noted for node in item.listchain())

    config.hook.pytest_deselected(items=[item for item in items if not is_due(item)])
    items[:] = filter(is_due, items)
