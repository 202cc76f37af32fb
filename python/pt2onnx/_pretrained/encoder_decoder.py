"""Generation from a text, a recording or an image: an encoder, and a decoder for the first step and the later ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from pt2onnx._errors import Error
from pt2onnx._pretrained import caches
from pt2onnx._pretrained.caches import PAST, Layout
from pt2onnx._pretrained.decoder import NEW_TOKENS, TOTAL
from pt2onnx._pretrained.encoder import encoder_graph
from pt2onnx._pretrained.graphs import BATCH, Graph, Runner, Tensors, Trial, in_pytorch, is_close
from pt2onnx._pretrained.logits import call_picking, last
from pt2onnx._pretrained.problems import summary, unsupported_task
from pt2onnx._pretrained.samples import Samples
from pt2onnx._record.plain_python import cond

_ENCODER, _DECODER = "encoder_model", "decoder_model_merged"
_ENCODED, _PAST_ENCODED = "encoder_sequence_length", "past_encoder_sequence_length"


class _Turns:
    """Drives the decoder's graph on what the encoder gave."""

    def __init__(self, runners: Mapping[str, Runner], layout: Layout, given: Tensors) -> None:
        self._run, self._slots = runners[_DECODER], layout.slots
        encoded = runners[_ENCODER](given)["last_hidden_state"]
        self.inputs = {"encoder_hidden_states": encoded}
        if "attention_mask" in given:
            self.inputs["encoder_attention_mask"] = given["attention_mask"]
        self.inputs |= caches.empty_state(self._slots, len(encoded)) | {"use_cache_branch": torch.tensor([False])}

    def say(self, ids: torch.Tensor) -> torch.Tensor:
        outputs = self._run({"input_ids": ids.contiguous(), **self.inputs})
        self.inputs |= caches.next_state(self._slots, outputs) | {"use_cache_branch": torch.tensor([True])}
        return outputs["logits"][:, -1]


class EncoderDecoder:
    def __init__(self, model: Any, samples: Samples, all_logits: bool) -> None:
        self._model, self._samples, self._all_logits = model, samples, all_logits
        self._encoder = model.get_encoder()
        encoder = encoder_graph(_ENCODER, self._encode, self._encoder, samples)
        try:
            self._layout = self._survey(self._encode(encoder.example)["last_hidden_state"])
            example = self._try(encoder.example)
        except Error:
            raise
        except Exception as error:
            raise unsupported_task(f"the decoder does not run apart from the encoder: {summary(error)}") from error
        slots = self._layout.slots
        shapes: dict[str, Any] = {
            "input_ids": [BATCH, "decoder_sequence_length"],
            "encoder_hidden_states": [BATCH, _ENCODED],
        }
        if "encoder_attention_mask" in example:
            is_as_long = example["encoder_attention_mask"].shape[1] == example["encoder_hidden_states"].shape[1]
            shapes["encoder_attention_mask"] = [BATCH, _ENCODED if is_as_long else "encoder_mask_length"]
        shapes |= {slot.input: slot.shape for slot in slots}
        names = {BATCH: BATCH, PAST: TOTAL, _PAST_ENCODED: "present_encoder_sequence_length"}
        grown = {slot.output: [names.get(str(size)) for size in slot.shape] for slot in slots}
        self.graphs = [
            encoder,
            Graph(_DECODER, self._step, example, shapes, grown, frozenset({PAST, _PAST_ENCODED}), calls=self._calls),
        ]

    def _calls(self, item: Any) -> list[Tensors]:
        """The first step, and all that the model goes on to generate as one later step."""
        given = self._samples.prepared(self.graphs[0].example, item)
        turns = _Turns({_ENCODER: self._encode, _DECODER: self._step}, self._layout, given)
        ids = [self._samples.start(self._model).repeat(len(turns.inputs["encoder_hidden_states"]), 1)]
        states: list[Tensors] = []
        for _ in range(self._samples.room_after(ids[0], 2 * NEW_TOKENS) + 1):
            states += [dict(turns.inputs)] * (len(states) < 2)
            ids.append(turns.say(ids[-1]).argmax(-1, keepdim=True))
        return [{"input_ids": ids[0], **states[0]}, {"input_ids": torch.cat(ids[1:-1], 1), **states[1]}]

    def _encode(self, inputs: Tensors) -> Tensors:
        return {"last_hidden_state": self._encoder(**inputs, return_dict=True).last_hidden_state}

    def _decode(self, ids: torch.Tensor, encoded: torch.Tensor, **more: Any) -> tuple[torch.Tensor, Any]:
        arguments = {"decoder_input_ids": ids, "encoder_outputs": BaseModelOutput(encoded), "use_cache": True}
        with caches.whole_history():
            return call_picking(self._model, None if self._all_logits else last, **arguments, **more)

    def _step(self, inputs: Tensors) -> Tensors:
        layout = self._layout
        mask = {"attention_mask": inputs["encoder_attention_mask"]} if "encoder_attention_mask" in inputs else {}

        def run(**cache: Any) -> list[torch.Tensor]:
            logits, result = self._decode(inputs["input_ids"], inputs["encoder_hidden_states"], **mask, **cache)
            return [logits, *layout.read(result[self._keyword]).values()]

        def later() -> list[torch.Tensor]:
            return run(**{self._keyword: layout.build(inputs, layout.past_length(inputs))})

        results = cond(inputs["use_cache_branch"], later, run, ())
        return dict(zip(["logits", *(slot.output for slot in layout.slots)], results, strict=True))

    def _survey(self, encoded: torch.Tensor) -> Layout:
        def run(batch: int, length: int, encoded_length: int) -> Any:
            states = encoded[[0] * batch][:, torch.arange(encoded_length) % encoded.shape[1]]
            self._keyword, cache = caches.cache_in(self._decode(self._samples.ids(batch, length), states)[1])
            return cache

        axes = {(2, 3): BATCH, (5, 7): PAST, (4, 6): _PAST_ENCODED}
        return Layout(run(2, 5, 4), run(3, 7, 6), axes, has_sides=True)

    def _try(self, given: Tensors) -> Tensors:
        """Holds the two graphs against the whole model, and gives an example for the decoder."""
        ids = self._samples.ids(len(next(iter(given.values()))), 8)
        expected = self._model(**given, decoder_input_ids=ids, use_cache=False, return_dict=True).logits
        turns = _Turns({_ENCODER: self._encode, _DECODER: in_pytorch(self._model, self._step)}, self._layout, given)
        for start, end in ((0, 3), (3, 4)):
            if not is_close(turns.say(ids[:, start:end]), expected[:, end - 1]):
                raise unsupported_task("PyTorch gives other results for this model with its cache than without")
        return {"input_ids": ids[:, 4:7].contiguous(), **turns.inputs}

    def trial(self, runners: Mapping[str, Runner]) -> Trial:
        given = self._samples.realistic(self.graphs[0].example)
        turns = _Turns(runners, self._layout, given)
        ids, rows = self._samples.start(self._model).repeat(len(next(iter(given.values()))), 1), list[torch.Tensor]()
        length = ids.shape[1]
        for _ in range(self._samples.room_after(ids, NEW_TOKENS)):
            rows.append(turns.say(ids[:, -1:] if rows else ids))
            ids = torch.cat([ids, rows[-1].argmax(-1, keepdim=True)], 1)
            if self._samples.is_end(int(ids[0, -1])):
                break

        def expected(model: Any) -> Tensors:
            logits = model(**given, decoder_input_ids=ids[:, :-1], use_cache=False, return_dict=True).logits
            return {"logits": logits[:, length - 1 :]}

        text = self._samples.decoded(ids[0, length:])
        return Trial({"logits": torch.stack(rows, 1)}, expected, f"a batch and {len(rows)} new tokens", text)
