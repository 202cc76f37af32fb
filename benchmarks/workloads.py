"""The models that are measured. Their weights are random."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any


@dataclass(frozen=True)
class Workload:
    build: Callable[[], Any]
    dtype: str
    #: The one input's sizes. A name is a dynamic axis.
    dims: tuple[int | str, ...]

    def example(self, dynamic_size: int) -> Any:
        import torch

        sizes = [dynamic_size if isinstance(dim, str) else dim for dim in self.dims]
        return torch.randint(1, 1000, sizes) if self.dtype == "int64" else torch.randn(sizes)

    def prepared(self) -> tuple[Any, Any, Any]:
        """The model, an example, and an input of other sizes."""
        import torch

        torch.manual_seed(0)
        model, example, unseen = self.build().eval(), self.example(8), self.example(9)
        for tensor in model.state_dict().values():
            # Fresh zeros and ones would fold away; trained ones don't.
            if tensor.ndim == 1 and tensor.is_floating_point():
                tensor += 0.02 * torch.randn_like(tensor)
        return model, example, unseen

    @property
    def dynamic_axes(self) -> dict[int, str]:
        return {axis: dim for axis, dim in enumerate(self.dims) if isinstance(dim, str)}

    @property
    def spec(self) -> str:
        return f"input:{self.dtype}[{','.join(map(str, self.dims))}]"


# PyTorch is imported only where it is used: a child's peak memory never reads below that of the measuring process.
def resnet50() -> Any:
    import torchvision

    return torchvision.models.resnet50()


def transformer(architecture: str, **settings: int) -> Any:
    import torch
    import transformers

    class FirstOutput(torch.nn.Module):
        def __init__(self, model: torch.nn.Module) -> None:
            super().__init__()
            self.model = model

        def forward(self, ids: torch.Tensor) -> Any:
            return self.model(input_ids=ids, attention_mask=ids != 0, use_cache=False)[0]

    model_class = getattr(transformers, architecture)
    return FirstOutput(model_class(model_class.config_class(**settings)))


def chain(operators: int) -> Any:
    from torch import nn

    class Residual(nn.Sequential):
        def forward(self, x: Any) -> Any:
            return x + super().forward(x)

    return nn.Sequential(*(Residual(nn.LayerNorm(16), nn.Linear(16, 16), nn.Tanh()) for _ in range(operators // 4)))


NARROW = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_key_value_heads": 2}
WORKLOADS = {
    "resnet50": Workload(resnet50, "float32", (1, 3, 224, 224)),
    "bert-base": Workload(partial(transformer, "BertModel"), "int64", ("batch", "sequence")),
    "deep-llama": Workload(
        partial(transformer, "LlamaForCausalLM", num_hidden_layers=32, vocab_size=1000, **NARROW),
        "int64",
        (2, "sequence"),
    ),
    "gpt2-large": Workload(
        partial(transformer, "GPT2LMHeadModel", n_embd=1280, n_layer=36, n_head=20), "int64", (2, "sequence")
    ),
    **{f"chain-{count}": Workload(partial(chain, count), "float32", (2, 16)) for count in (1000, 10_000, 100_000)},
}
