import shutil

import pytest
import torch

from harness import ARCHIVES


@pytest.fixture
def small(tmp_path):
    """A convolution with a batch norm, alone in its folder."""
    return shutil.copyfile(ARCHIVES / "torch-2.13" / "conv_bn.pt2", tmp_path / "model.pt2")


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(600, 512)
        self.head = torch.nn.Embedding(600, 512)
        self.head.weight = self.embed.weight
        self.scale = torch.nn.Parameter(torch.randn(512))

    def forward(self, token_ids):
        hidden = self.embed(token_ids) * self.scale
        return {"hidden": hidden, "scores": hidden + self.head(token_ids + 1)}


@pytest.fixture(scope="session")
def tied(tmp_path_factory):
    """A module with a dynamic batch and a weight of over 1 MiB under two names, and the .pt2 of it."""
    torch.manual_seed(0)
    module, path = Tied().eval().requires_grad_(False), tmp_path_factory.mktemp("tied") / "tied.pt2"
    batch = torch.export.Dim("batch")
    torch.export.save(torch.export.export(module, (torch.tensor([1, 2, 3]),), dynamic_shapes=({0: batch},)), path)
    return module, path
