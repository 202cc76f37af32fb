"""Image and text to text: embeddings of tokens, features of images that take the places of some, and a decoder."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import torch

from pt2onnx._errors import Error
from pt2onnx._pretrained import caches
from pt2onnx._pretrained.decoder import NEW_TOKENS, Decoder
from pt2onnx._pretrained.graphs import (
    BATCH,
    LENGTH,
    Graph,
    Runner,
    Shape,
    Tensors,
    Trial,
    in_pytorch,
    is_close,
    with_fixed_sizes,
)
from pt2onnx._pretrained.problems import summary, unsupported_task
from pt2onnx._pretrained.samples import Samples, pictures

_EMBEDDING, _VISION, _DECODER = "embed_tokens", "vision_encoder", "decoder_model_merged"


class VisionLanguage:
    def __init__(self, model: Any, samples: Samples, all_logits: bool) -> None:
        self._model, self._samples = model, samples
        self._image_token: Any = getattr(model.config, "image_token_id", None)
        if self._image_token is None or not hasattr(model, "get_image_features"):
            raise unsupported_task("the model does not put an image's features in the places of tokens")
        self._decoder = Decoder(model, samples, all_logits, takes_embeddings=True)
        embedding = Graph(_EMBEDDING, self._embed, {"input_ids": samples.ids(2, 3)}, {"input_ids": [BATCH, LENGTH]})
        try:
            self._question = self._ask()
            self.graphs = [embedding, self._vision_graph(), *self._decoder.graphs]
            trial = self.trial({graph.name: in_pytorch(model, graph.function) for graph in self.graphs}, count=2)
            agrees = is_close(trial.actual["logits"], trial.expected(model)["logits"])
        except Error:
            raise
        except Exception as error:
            raise unsupported_task(f"the model's parts do not run apart: {summary(error)}") from error
        if not agrees:
            raise unsupported_task(
                "the model does more with an image than to put its features in the places of tokens",
                "it may give them positions of their own; --task text-generation leaves images out",
            )

    def _embed(self, inputs: Tensors) -> Tensors:
        return {"inputs_embeds": self._model.get_input_embeddings()(inputs["input_ids"])}

    def _see(self, inputs: Tensors) -> Tensors:
        """A row for each token of each image."""
        parameters = inspect.signature(self._model.get_image_features).parameters
        result = self._model.get_image_features(**{name: x for name, x in inputs.items() if name in parameters})
        features = getattr(result, "pooler_output", result)
        features = features if isinstance(features, torch.Tensor) else torch.cat(features)
        return {"image_features": features.reshape(-1, features.shape[-1])}

    def _ask(self) -> Tensors:
        """A question about an image, as the model takes it."""
        processor, samples = self._samples.processor, self._samples
        if hasattr(processor, "tokenizer"):
            text = f"{processor.tokenizer.convert_ids_to_tokens(self._image_token)} What is this?"
            if processor.chat_template:
                content = [{"type": "image"}, {"type": "text", "text": "What is this?"}]
                text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
            # One tile shows as much as many.
            few = (
                {"do_image_splitting": False} if getattr(processor.image_processor, "do_image_splitting", False) else {}
            )
            return dict(processor(text=[text], images=[pictures()[:1]], return_tensors="pt", **few))
        vision = self._model.config.vision_config
        pixels = torch.rand(
            1, getattr(vision, "num_channels", 3), vision.image_size, vision.image_size, generator=torch.Generator()
        )
        try:
            count = len(self._see({"pixel_values": pixels})["image_features"])
        except (ValueError, RuntimeError):
            pixels = pixels.unsqueeze(1)  # Several images for each text.
            count = len(self._see({"pixel_values": pixels})["image_features"])
        ids = torch.cat([samples.ids(1, 2), torch.full((1, count), self._image_token), samples.ids(1, 1)], 1)
        question = {"input_ids": ids, "pixel_values": pixels}
        if "token_type_ids" in self._decoder.graphs[0].example:
            question["token_type_ids"] = (ids == self._image_token).long()
        return question

    def _vision_graph(self) -> Graph:
        """A leading axis is dynamic if the model takes twice as much there."""
        parameters = inspect.signature(self._model.get_image_features).parameters
        example = {name: value for name, value in self._question.items() if name in parameters}
        shapes: dict[str, list[str | None]] = {name: [] for name in example}
        first = example["pixel_values"]
        for axis, label in enumerate([BATCH, "num_images"][: max(1, first.dim() - 3)]):
            alike = [name for name, x in example.items() if x.dim() > axis and x.shape[axis] == first.shape[axis]]
            try:
                self._see(example | {name: torch.cat([example[name]] * 2, axis) for name in alike})
            except Exception:
                alike = []
            for name, shape in shapes.items():
                shape.append(label if name in alike else None)
        graph = Graph(_VISION, self._see, example, {})
        for fixed in reversed(range(len(shapes["pixel_values"]))):  # Should it not convert, one more axis is fixed.
            named: dict[str, Shape] = {name: [*[None] * fixed, *shape[fixed:]] for name, shape in shapes.items()}
            fallback = functools.partial(with_fixed_sizes, graph)
            graph = Graph(
                _VISION, self._see, example, named, {"image_features": ["num_image_tokens"]}, fallback=fallback
            )
        return graph

    def trial(self, runners: Mapping[str, Runner], count: int = NEW_TOKENS) -> Trial:
        question, samples = self._question, self._samples
        ids, rows = question["input_ids"], list[torch.Tensor]()
        length = ids.shape[1]
        embeddings = runners[_EMBEDDING]({"input_ids": ids})["inputs_embeds"].clone()
        embeddings[ids == self._image_token] = runners[_VISION](question)["image_features"]
        conversation = self._decoder.conversation(runners[_DECODER], 1)
        types = {name: value for name, value in question.items() if name == "token_type_ids"}
        for _ in range(samples.room_after(ids, count)):
            rows.append(conversation.say(embeddings, None, **({} if rows else types)))
            token = rows[-1].index_fill(1, torch.tensor(self._image_token), -torch.inf).argmax(-1, keepdim=True)
            ids, embeddings = torch.cat([ids, token], 1), runners[_EMBEDDING]({"input_ids": token})["inputs_embeds"]
            if samples.is_end(int(token)):
                break

        def expected(model: Any) -> Tensors:
            results = [model(**question, use_cache=True, return_dict=True)]
            for end in range(length + 1, ids.shape[1]):
                keyword, cache = caches.cache_in(results[-1])
                step = {"input_ids": ids[:, end - 1 : end], "attention_mask": torch.ones_like(ids[:, :end])}
                results.append(model(**step, **{keyword: cache}, use_cache=True, return_dict=True))
            return {"logits": torch.cat([result.logits[:, -1] for result in results])}

        inputs = f"an image, a question and {len(rows)} new tokens"
        return Trial({"logits": torch.cat(rows)}, expected, inputs, samples.decoded(ids[0, length:]))
