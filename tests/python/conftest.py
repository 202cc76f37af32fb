import os

import pytest
import torch

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
torch.set_num_threads(1)  # The models are tiny, and test processes run side by side.
pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_collectstart():
    """Tables build their modules on import, so the weights must not depend on which files were collected before."""
    torch.manual_seed(0)
