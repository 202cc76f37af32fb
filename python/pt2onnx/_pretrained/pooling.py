"""What sentence-transformers does after the transformer, as its modules.json lists it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from pt2onnx._pretrained.problems import bad_checkpoint, unsupported_task
from pt2onnx._pretrained.source import Source, read_json
from pt2onnx._pretrained.unread import UnreadFile

Step = Callable[[torch.Tensor], torch.Tensor]


def _at(tokens: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return tokens[torch.arange(tokens.shape[0]), index]


def _weighted_sum(tokens: torch.Tensor, weights: torch.Tensor, root: bool = False) -> torch.Tensor:
    weights = weights.to(tokens.dtype).unsqueeze(-1)
    total = weights.sum(1).clamp(min=1e-9)
    return (tokens * weights).sum(1) / (total.sqrt() if root else total)


def _places(mask: torch.Tensor) -> torch.Tensor:
    """From 1 at the first token that is not padding, and 0 for padding."""
    return mask * (torch.arange(1, mask.shape[1] + 1) - mask.argmax(1, keepdim=True))


#: In the order in which they are joined, each with its switch in older configurations.
_MODES: dict[str, tuple[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]]] = {
    "cls": ("cls_token", lambda tokens, mask: _at(tokens, mask.argmax(1))),
    "max": ("max_tokens", lambda tokens, mask: tokens.masked_fill(mask.unsqueeze(-1) == 0, -torch.inf).amax(1)),
    "mean": ("mean_tokens", _weighted_sum),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", functools.partial(_weighted_sum, root=True)),
    "weightedmean": ("weightedmean_tokens", lambda tokens, mask: _weighted_sum(tokens, _places(mask))),
    "lasttoken": ("lasttoken", lambda tokens, mask: _at(tokens, _places(mask).argmax(1)) * mask.amax(1, keepdim=True)),
}


def _modes(config: dict[str, Any]) -> list[str]:
    switched = [mode for mode, (switch, _) in _MODES.items() if config.get(f"pooling_mode_{switch}")]
    modes = config.get("pooling_mode") or switched or "mean"
    modes = modes if isinstance(modes, list) else [modes]
    if unknown := [mode for mode in modes if str(mode) not in _MODES]:
        raise unsupported_task(f"the pooling mode `{unknown[0]}` is not supported")
    if not config.get("include_prompt", True):
        advice = "--task feature-extraction leaves the pooling to the caller"
        raise unsupported_task(
            "the model leaves its prompt out of the pooling, and a graph cannot know how long that is", advice
        )
    return modes


def _dense(source: Source, folder: str, config: dict[str, Any]) -> Step:
    path = source.file(f"{folder}/model.safetensors")
    if not path.is_file():
        raise bad_checkpoint(f"`{folder}` in `{source.name}` has no model.safetensors", "save the model again")
    weights = {name: tensor.read().float() for name, tensor in UnreadFile(str(path)).tensors.items()}
    package, _, name = str(config.get("activation_function", "torch.nn.Tanh")).rpartition(".")
    activation = getattr(torch.nn, name, None) if package.startswith("torch.nn") else None
    if (
        activation is None
        or config.get("use_residual")
        or not {"linear.weight"} <= weights.keys() <= {"linear.weight", "linear.bias"}
    ):
        raise unsupported_task(f"`{folder}` is not a linear layer with one of PyTorch's activations")
    function = activation()
    return lambda x: function(torch.nn.functional.linear(x, weights["linear.weight"], weights.get("linear.bias")))


class Pooling:
    def __init__(self, source: Source) -> None:
        self._modes: list[str] = []
        self._steps: list[Step] = []
        for position, module in enumerate(read_json(source.folder / "modules.json", list)):
            if not isinstance(module, dict):
                raise bad_checkpoint(f"modules.json in `{source.name}` is not a list of modules")
            package, _, kind = str(module.get("type")).rpartition(".")
            kind, folder = kind if package.startswith("sentence_transformers") else "", str(module.get("path", ""))
            has_config = kind in ("Pooling", "Dense") or (folder and (source.folder / folder / "config.json").is_file())
            config = read_json(source.file(f"{folder}/config.json")) if has_config else {}
            is_on_sentence = (
                self._modes and config.get("module_input_name", "sentence_embedding") == "sentence_embedding"
            )
            if (position, kind) == (1, "Pooling"):
                self._modes = _modes(config)
            elif is_on_sentence and kind == "Dense":
                self._steps.append(_dense(source, folder, config))
            elif is_on_sentence and kind == "Normalize":
                self._steps.append(lambda x: torch.nn.functional.normalize(x, dim=1))
            elif (position, kind, folder) != (0, "Transformer", ""):
                advice = "--task feature-extraction exports the transformer alone"
                raise unsupported_task(
                    f"the module `{module.get('type')}` of `{source.name}` is not supported there", advice
                )
        if not self._modes:
            raise unsupported_task(f"`{source.name}` has no pooling module", "choose another task with --task")

    def __call__(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        embedding = torch.cat([_MODES[mode][1](tokens, mask) for mode in self._modes], -1)
        for step in self._steps:
            embedding = step(embedding)
        return embedding
