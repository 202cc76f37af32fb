import pytest

from harness.tiny_models import saved


@pytest.fixture
def model_folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def package(tmp_path):
    return tmp_path / "package"


@pytest.fixture
def gpt2(model_folder):
    """A decoder that is quick to export, saved in `model_folder`."""
    return saved(model_folder, "ForCausalLM", "gpt2")
