"""Inputs to run a model on: small ones for recording it, and ones from its own processors for checking the package."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from pt2onnx._errors import bad_argument
from pt2onnx._pretrained.graphs import BATCH, LENGTH, Shape, Tensors
from pt2onnx._pretrained.problems import bad_checkpoint, summary, unsupported_task
from pt2onnx._pretrained.source import Source

Sizes = tuple[int, ...]

_LONGEST_PIECE = 512
_QUESTION = "What is the capital of France?"
_TEXTS = ["translate English to German: The house in Paris is wonderful.", "Anna lives there."]
_TOKENIZER_FILES = (
    "tokenizer.json",
    "*vocab*.*",
    "*.model",
    "*.spm",
    "*.tiktoken",
    "tekken.json",
    "tokenizer_config.json",
)


@dataclass
class Medium:
    """Inputs of one kind. The sizes are those after the batch's that may vary."""

    make: Callable[[Sizes], Tensors]
    shapes: Mapping[str, Shape]
    trial_sizes: list[tuple[Sizes, Sizes]]
    native: Callable[[], Sizes]
    may_be_fixed: bool = True


def _noise(*shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _padding_mask(batch: int, length: int) -> torch.Tensor:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, length - length // 4 :] = 0
    return mask


def pictures() -> list[Any]:
    """Two of one size, as bytes in height, width and channels."""
    rows, columns = torch.arange(240.0)[:, None, None], torch.arange(320.0)[:, None]
    waves = [(rows * pitch / 40 + torch.arange(3)).sin() * (columns / (9 * pitch)).cos() for pitch in (1, 3)]
    return [(127 + 120 * wave).to(torch.uint8).numpy() for wave in waves]


class Samples:
    def __init__(self, source: Source, config: Any) -> None:
        self._source, self.config = source, config
        self.text_config = config.get_text_config(decoder=True)

    def _load(self, auto_class: str, *files: str) -> Any:
        if not self._source.has(*files):
            return None
        try:
            kind = getattr(transformers, auto_class)
            return kind.from_pretrained(self._source.folder, trust_remote_code=self._source.trusts_code)
        except Exception as error:
            raise bad_checkpoint(f"{auto_class} cannot load `{self._source.name}`: {summary(error)}") from error

    @functools.cached_property
    def tokenizer(self) -> Any:
        return self._load("AutoTokenizer", *_TOKENIZER_FILES)

    @functools.cached_property
    def processor(self) -> Any:
        return self._load("AutoProcessor", "*processor_config.json")

    @functools.cached_property
    def _image_processor(self) -> Any:
        return self._load("AutoImageProcessor", "*processor_config.json")

    @functools.cached_property
    def _feature_extractor(self) -> Any:
        return self._load("AutoFeatureExtractor", "*processor_config.json")

    # Texts

    def _setting(self, *names: str, within: Any = None) -> Any:
        found = (getattr(config, name, None) for config in (within, self.text_config, self.config) for name in names)
        return next((value for value in found if value is not None), None)

    def ids(self, batch: int, length: int) -> torch.Tensor:
        """Tokens that have no special meaning."""
        settings = {**vars(self.config), **vars(self.text_config)}
        special = [value for key, value in settings.items() if key.endswith(("token_id", "token_index"))]
        size = min(self._setting("vocab_size") or 100, 1000)
        plain = torch.tensor([token for token in range(min(4, size // 2), size) if token not in special])
        return plain[torch.randint(len(plain), (batch, length), generator=torch.Generator().manual_seed(length))]

    def room_after(self, ids: torch.Tensor, wanted: int) -> int:
        return max(1, min(wanted, self.context_length - ids.shape[1] - 2))

    @property
    def context_length(self) -> int:
        length = self._setting("max_position_embeddings", "max_target_positions", "max_seq_len", "context_length")
        return length if isinstance(length, int) and length > 0 else 131072

    def prompt(self) -> torch.Tensor:
        tokenizer = self.tokenizer
        if tokenizer is None:
            return self.ids(1, 6)
        text = "The capital of France is"
        if tokenizer.chat_template:
            question = [{"role": "user", "content": _QUESTION}]
            text = tokenizer.apply_chat_template(question, add_generation_prompt=True, tokenize=False)
        ids: torch.Tensor = tokenizer(
            text, add_special_tokens=not tokenizer.chat_template, return_tensors="pt"
        ).input_ids
        fits = 3 < ids.shape[1] < self.context_length - 3 and ids.max() < (self._setting("vocab_size") or math.inf)
        return ids if fits else self.ids(1, 6)

    def start(self, model: Any) -> torch.Tensor:
        """What an encoder's decoder begins with."""
        token = self._setting("decoder_start_token_id", "bos_token_id", within=model.generation_config)
        return torch.tensor([[token or 0]])

    def is_end(self, token: int) -> bool:
        ends = self._setting("eos_token_id")
        return self.tokenizer is not None and token in (ends if isinstance(ends, list) else [ends])

    def decoded(self, ids: torch.Tensor) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True)).strip() if self.tokenizer is not None else ""

    def _text(self, part: Any, parameters: Mapping[str, Any], has_choices: bool) -> Medium:
        has_types = (self._setting("type_vocab_size", within=part.config) or 0) > 1
        if self.tokenizer is not None:
            has_types = "token_type_ids" in self.tokenizer.model_input_names
        end = self._setting("eos_token_id")

        def make(sizes: Sizes) -> Tensors:
            ids, mask = self.ids(2, sizes[0]), _padding_mask(2, sizes[0])
            if isinstance(end, int) and end < (self._setting("vocab_size") or 0):
                ids[[0, 1], mask.sum(1) - 1] = end  # Some heads read the text's end.
            inputs = {"input_ids": ids, "attention_mask": mask}
            if has_types and "token_type_ids" in parameters:
                inputs["token_type_ids"] = torch.zeros_like(ids)
            return {name: torch.stack([x, x.flip(0), x], 1) for name, x in inputs.items()} if has_choices else inputs

        shape = [BATCH, "num_choices", LENGTH] if has_choices else [BATCH, LENGTH]
        shapes = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], shape)
        return Medium(make, shapes, [((7,), (9,)), ((64,), (128,))], lambda: (self.context_length,), may_be_fixed=False)

    # Images and recordings

    def _image(self, part: Any, parameters: Mapping[str, Any]) -> Medium:
        channels = self._setting("num_channels", within=part.config) or 3

        def make(sizes: Sizes) -> Tensors:
            inputs = {"pixel_values": _noise(2, channels, *sizes)}
            if "pixel_mask" in parameters:
                inputs["pixel_mask"] = _padding_mask(2, sizes[1]).unsqueeze(1).repeat(1, sizes[0], 1)
            return inputs

        def native() -> Sizes:
            if self._image_processor is not None:
                return tuple(self._image_processor(pictures()[0], return_tensors="pt").pixel_values.shape[-2:])
            size = self._setting("image_size", within=part.config) or 224
            return (size, size) if isinstance(size, int) else tuple(size)

        shapes: dict[str, Shape] = {"pixel_values": [BATCH, None, "height", "width"]}
        shapes["pixel_mask"] = [BATCH, "mask_height", "mask_width"]
        return Medium(make, shapes, [((96, 128), (128, 96)), ((224, 256), (256, 224))], native)

    def _recorded(self) -> Tensors:
        extractor = self._feature_extractor
        time = torch.arange(extractor.sampling_rate) / extractor.sampling_rate
        tones = [(0.3 * (pitch * time * (1 + time)).sin()).numpy() for pitch in (900, 2000)]
        return dict(extractor(tones, sampling_rate=extractor.sampling_rate, return_tensors="pt"))

    def _audio(self, part: Any, name: str, parameters: Mapping[str, Any]) -> Medium:
        has_mask = False
        if self._feature_extractor is not None:
            recorded = self._recorded()
            shape, has_mask = (
                list(recorded[name].shape),
                "attention_mask" in recorded and "attention_mask" in parameters,
            )
        elif bands := self._setting("num_mel_bins", within=part.config):
            frames = self._setting("max_source_positions", within=part.config)
            shape = [2, bands, 2 * frames] if frames else [2, self._setting("max_length") or 100, bands]
        else:
            shape = [2, 16000]
        width = self._setting(
            "num_mel_bins", "feature_projection_input_dim", "input_feat_per_channel", within=part.config
        )
        axis = 2 if len(shape) == 3 and shape[1] == width else 1

        def make(sizes: Sizes) -> Tensors:
            inputs = {name: _noise(*shape[:axis], sizes[0], *shape[axis + 1 :])}
            return inputs | {"attention_mask": _padding_mask(2, sizes[0])} if has_mask else inputs

        shapes: dict[str, Shape] = {name: [BATCH, *[None] * (axis - 1), LENGTH], "attention_mask": [BATCH, LENGTH]}
        sizes: tuple[Sizes, Sizes] = ((4000,), (5000,)) if len(shape) == 2 else ((48,), (64,))
        return Medium(make, shapes, [sizes], lambda: (shape[axis],))

    def medium_of(self, part: Any, *, has_choices: bool = False) -> Medium:
        parameters = inspect.signature(part.forward).parameters
        known = ("input_ids", "pixel_values", "input_features", "input_values")
        names = [
            name for name in (getattr(part, "main_input_name", ""), *parameters) if name in known and name in parameters
        ]
        if not names:
            raise unsupported_task(f"the model takes none of {', '.join(known)}")
        if names[0] == "input_ids":
            return self._text(part, parameters, has_choices)
        return self._image(part, parameters) if names[0] == "pixel_values" else self._audio(part, names[0], parameters)

    def pieces(self, item: Any) -> list[torch.Tensor]:
        """A text of the calibration data, or its tokens, in batches of one that the model has room for."""
        if isinstance(item, str) and self.tokenizer is None:
            raise bad_argument("it is a text, and the model has no tokenizer")
        given = self.tokenizer(item) if isinstance(item, str) else item
        ids = torch.as_tensor(given["input_ids"] if isinstance(given, Mapping) else given)
        if (
            ids.is_floating_point()
            or not ids.numel()
            or not 0 <= ids.min() <= ids.max() < (self._setting("vocab_size") or math.inf)
        ):
            raise bad_argument("it is neither a text nor a list of the model's tokens")
        rows = ids.long().reshape(-1, ids.shape[-1])
        return [piece[None] for row in rows for piece in row.split(self._longest_piece)]

    @property
    def _longest_piece(self) -> int:
        return min(_LONGEST_PIECE, self.context_length - 2)

    def prepared(self, example: Tensors, item: Any) -> Tensors:
        """An item of the calibration data: the inputs by name, or what the model's tokenizer or processor takes."""
        if not isinstance(item, Mapping):
            options: dict[str, Any] = {}
            if "input_ids" in example:
                process, options = self.tokenizer, {"truncation": True, "max_length": self._longest_piece}
            elif "pixel_values" in example:
                process = self._image_processor
            else:
                process = self._feature_extractor
            if process is None:
                raise bad_argument("the model has no tokenizer or processor, so it has to be a dict of the inputs")
            item = process(item, return_tensors="pt", **options)
        if missing := [name for name in example if name not in item]:
            raise bad_argument(f"it lacks `{missing[0]}`")
        return {name: torch.as_tensor(item[name]) for name in example}

    def realistic(self, example: Tensors) -> Tensors:
        """The same inputs from the model's own tokenizer or processor, or else the example's rows in another batch."""
        made: Mapping[str, Any] = {}
        if "input_ids" in example:
            if self.tokenizer is not None and example["input_ids"].dim() == 2:
                can_pad = self.tokenizer.pad_token is not None
                made = self.tokenizer(_TEXTS if can_pad else _TEXTS[:1], padding=can_pad, return_tensors="pt")
                made = made if made["input_ids"].shape[1] < self.context_length - 2 else {}
        elif "pixel_values" in example:
            made = self._image_processor(pictures()[:1], return_tensors="pt") if self._image_processor else {}
        elif self._feature_extractor is not None:
            made = self._recorded()
        if all(name in made for name in example):
            return {name: made[name].to(tensor.dtype) for name, tensor in example.items()}
        return {name: tensor[[1, 0, 0]] for name, tensor in example.items()}
