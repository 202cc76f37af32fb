"""Text generation: one graph for the prompt and for each step, with whatever the model keeps as inputs and outputs."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from pt2onnx._errors import Diagnostic, Error, warn
from pt2onnx._pretrained import caches
from pt2onnx._pretrained.caches import PAST, Layout, Slot, UnpassableError
from pt2onnx._pretrained.graphs import BATCH, LENGTH, Graph, Runner, Tensors, Trial, in_pytorch, is_close
from pt2onnx._pretrained.logits import call_picking, last, last_unmasked
from pt2onnx._pretrained.problems import summary, unsupported_task
from pt2onnx._pretrained.samples import Samples

TOTAL = "total_sequence_length"
NEW_TOKENS = 12
_TURNS, _PADDING = (4, 1, 3), 2
_LONG_PROMPT = 263


@dataclass(frozen=True)
class _Convention:
    """How a model wants to be called. They differ, and only running one tells."""

    first_position: int | None  #: None if it takes no positions.
    masks_past: bool  #: Whether the mask covers the past too.
    has_cache: bool
    text_type: int | None = None  #: What `token_type_ids` has for plain text, if it takes them.


class _Abilities(NamedTuple):
    generates: bool = False
    takes_second_prompt: bool = False
    ignores_padding: bool = False


class Conversation:
    """Drives a decoder's graph as a user's loop does."""

    def __init__(self, run: Runner, slots: list[Slot], batch: int, text_type: int | None = None) -> None:
        self._run, self._slots, self._text_type = run, slots, text_type or 0
        self._state = caches.empty_state(slots, batch)
        self._mask = torch.zeros(batch, 0, dtype=torch.int64)

    def inputs(self, tokens: torch.Tensor, mask: torch.Tensor | None = None) -> Tensors:
        """`tokens` are numbers, or their embeddings."""
        new = torch.ones(tokens.shape[:2], dtype=torch.int64) if mask is None else mask
        whole = torch.cat([self._mask, new], 1)
        positions = (whole.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :].contiguous()
        name = "input_ids" if tokens.dim() == 2 else "inputs_embeds"
        given = {name: tokens.contiguous(), "attention_mask": whole, "position_ids": positions}
        return {**given, "token_type_ids": torch.full_like(positions, self._text_type), **self._state}

    def say(self, tokens: torch.Tensor, mask: torch.Tensor | None = None, **more: torch.Tensor) -> torch.Tensor:
        """Gives the last position's logits."""
        inputs = self.inputs(tokens, mask) | more
        outputs = self._run(inputs)
        self._mask, self._state = inputs["attention_mask"], caches.next_state(self._slots, outputs)
        return outputs["logits"][:, -1]


def left_padded(ids: torch.Tensor, padding: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A batch of one text, and of its beginning after some padding, with the mask."""
    batch = torch.cat([ids, ids.roll(padding, 1)])
    mask = torch.ones_like(batch)
    mask[1, :padding] = 0
    return batch, mask


def _no_cache(reason: str) -> Diagnostic:
    message = f"each step computes the whole text again, because {reason}"
    return Diagnostic("warning", "no-cache", message, "the package is right, but slow on long texts")


class Decoder:
    def __init__(self, model: Any, samples: Samples, all_logits: bool, *, takes_embeddings: bool = False) -> None:
        self._model, self._samples, self._all_logits = model, samples, all_logits
        self._tokens = "inputs_embeds" if takes_embeddings else "input_ids"
        self._embed = model.get_input_embeddings() if takes_embeddings else lambda ids: ids
        self._layout: Layout | None = None
        self._failure = ""  #: Why the cache cannot be used.
        try:
            self._layout = self._survey()
        except Exception as error:
            self._failure = (
                str(error) if isinstance(error, UnpassableError) else f"it fails with a cache: {summary(error)}"
            )
        self._convention, self._abilities = self._find_convention()
        if not self._convention.has_cache:
            warn(_no_cache(self._failure or "PyTorch gives other results with its cache than without"))
        if not self._abilities.ignores_padding:
            message = "in PyTorch, padding on the left changes this model's results, and so it does in the package"
            warn(Diagnostic("warning", "padding-matters", message, "run prompts of different lengths one at a time"))
        self.graphs = [self._graph("decoder_model_merged" if takes_embeddings else "model")]

    @property
    def slots(self) -> list[Slot]:
        if self._layout and self._convention.has_cache:
            return self._layout.slots
        sample = self._embed(self._samples.ids(1, 1))
        shape: list[int | str] = [BATCH, PAST, *sample.shape[2:]]
        return [Slot([], f"past_{self._tokens}", f"present_{self._tokens}", shape, sample.dtype)]

    def conversation(self, run: Runner, batch: int) -> Conversation:
        return Conversation(run, self.slots, batch, self._convention.text_type)

    # The graph

    def _step(self, inputs: Tensors) -> Tensors:
        convention, layout = self._convention, self._layout
        tokens, mask = inputs[self._tokens], inputs["attention_mask"]
        count = tokens.shape[1]
        if layout is None or not convention.has_cache:
            return self._step_from_the_start(inputs)
        past = layout.past_length(inputs)
        past = mask.shape[1] - count if past is None else past
        torch._check(mask.shape[1] == past + count)
        if not self._abilities.takes_second_prompt:
            torch._check(torch.sym_min(past, count - 1) == 0)
        mask, new_mask = (
            mask.reshape(len(mask), past + count),
            mask.narrow(1, past, count),
        )  # With sizes that others have.
        arguments = {self._tokens: tokens, self._keyword: layout.build(inputs, past), "use_cache": True}
        arguments["attention_mask"] = mask if convention.masks_past else new_mask
        if convention.first_position is not None:
            positions = inputs["position_ids"]
            arguments["position_ids"] = (
                positions + convention.first_position if convention.first_position else positions
            )
        if convention.text_type is not None:
            arguments["token_type_ids"] = inputs["token_type_ids"]
        with caches.whole_history():
            pick = None if self._all_logits else last_unmasked(new_mask)
            logits, result = call_picking(self._model, pick, **arguments)
        return {"logits": logits, **layout.read(caches.cache_in(result)[1])}

    def _step_from_the_start(self, inputs: Tensors) -> Tensors:
        """For a model without a cache, whose state is the text itself."""
        new, mask = inputs[self._tokens], inputs["attention_mask"]
        tokens = torch.cat([inputs[f"past_{self._tokens}"], new], 1)
        torch._check(mask.shape[1] == tokens.shape[1])
        arguments = {self._tokens: tokens, "attention_mask": mask, "use_cache": False}
        if self._convention.first_position is not None:
            arguments["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0) + self._convention.first_position
        logits, _ = call_picking(self._model, None if self._all_logits else last_unmasked(mask), **arguments)
        return {"logits": logits[:, -new.shape[1] :] if self._all_logits else logits, f"present_{self._tokens}": tokens}

    def _graph(self, name: str) -> Graph:
        slots = self.slots
        sizes = [(2, 4 * self._abilities.takes_second_prompt, 3), (2, 4, 1), (2, 0, 3), (1, 4, 1), (1, 0, 3)]
        if any(PAST not in slot.shape for slot in slots):  # Recurrences have code of their own for one token.
            sizes[:2] = sizes[1], sizes[0]
        example = self._example(*sizes[0])
        shapes: dict[str, Any] = {name: [BATCH, LENGTH] for name in (self._tokens, "position_ids", "token_type_ids")}
        shapes |= {"attention_mask": [BATCH, TOTAL], **{slot.input: slot.shape for slot in slots}}
        grown = {slot.output: [{BATCH: BATCH, PAST: TOTAL}.get(str(size)) for size in slot.shape] for slot in slots}
        empty = {size for slot in slots for size in slot.shape if isinstance(size, str)} - {BATCH}
        graph = Graph(name, self._step, example, shapes, grown, frozenset(empty))
        graph.more_examples = lambda: [self._example(*other) for other in sizes[1:]]
        graph.calls = lambda item: [
            self.conversation(self._step, 1).inputs(self._embed(ids)) for ids in self._samples.pieces(item)
        ]
        if self._convention.has_cache and self._convention.text_type is None:
            graph.fallback = functools.partial(self._without_cache, name)
        return graph

    def _without_cache(self, name: str, reason: str) -> tuple[Graph, Diagnostic]:
        self._layout = None
        self._convention, self._abilities = self._find_convention()
        return self._graph(name), _no_cache(f"the cache cannot be exported: {reason}")

    def _example(self, batch: int, past: int, count: int) -> Tensors:
        conversation = self.conversation(in_pytorch(self._model, self._step), batch)
        if past:
            conversation.say(self._embed(self._samples.ids(batch, past)))
        example = conversation.inputs(self._embed(self._samples.ids(batch, count)))
        if self._convention.first_position is None or not self._convention.has_cache:
            del example["position_ids"]
        if self._convention.text_type is None:
            del example["token_type_ids"]
        return example

    # Finding out how the model wants to be called

    def _survey(self) -> Layout:
        def cache_after(batch: int, length: int) -> Any:
            with caches.whole_history():
                _, result = call_picking(self._model, last, input_ids=self._samples.ids(batch, length), use_cache=True)
            self._keyword, cache = caches.cache_in(result)
            return cache

        short = cache_after(2, 5)
        layout = Layout(short, cache_after(3, 7), {(2, 3): BATCH, (5, 7): PAST})
        if any(slot.input.startswith("past_state") for slot in layout.slots):  # It may grow only now and then.
            length = min(_LONG_PROMPT, self._samples.context_length)
            return Layout(short, cache_after(3, length), {(2, 3): BATCH, (5, length): PAST})
        return layout

    def _try(self, ids: torch.Tensor, expected: torch.Tensor) -> _Abilities:
        conversation = self.conversation(in_pytorch(self._model, self._step), 2)
        batch, mask = left_padded(ids, _PADDING)
        plain, padded = [False] * len(_TURNS), []
        try:
            for turn, (start, end) in enumerate(itertools.pairwise([0, *itertools.accumulate(_TURNS)])):
                logits = conversation.say(self._embed(batch[:, start:end]), mask[:, start:end])
                plain[turn] = is_close(logits[0], expected[end - 1])
                padded += [is_close(logits[1], expected[end - 1 - _PADDING])] * plain[turn]
        except Error:
            raise
        except Exception as error:
            self._failure = self._failure or f"it fails with its cache: {summary(error)}"
        return _Abilities(plain[0] and plain[1], all(plain), all(padded))

    def _find_convention(self) -> tuple[_Convention, _Abilities]:
        ids = self._samples.ids(1, sum(_TURNS))
        try:
            expected = self._model(ids, use_cache=False, return_dict=True).logits[0]
        except Exception as error:
            raise unsupported_task(f"the model does not run on `input_ids` alone: {summary(error)}") from error
        self._abilities = _Abilities(True, True, True)
        firsts: list[int | None] = [None, 0]  # It may pass them on without naming them.
        parameters = inspect.signature(self._model.forward).parameters
        # Beside images, types say which tokens see each other in both directions.
        types = [0, 1] if self._tokens == "inputs_embeds" and "token_type_ids" in parameters else [None]
        if "position_ids" in parameters:
            firsts = [0, (getattr(self._samples.text_config, "pad_token_id", None) or 0) + 1, None]
        for has_cache in [True] * bool(self._layout) + [False] * (types == [None]):
            found: dict[_Convention, _Abilities] = {}
            for first, masks_past, text_type in itertools.product(
                firsts, (True, False) if has_cache else (True,), types
            ):
                self._convention = _Convention(first, masks_past, has_cache, text_type)
                found[self._convention] = self._try(ids, expected)
                if all(found[self._convention]):
                    break
            best = max(found, key=lambda convention: found[convention])
            if found[best].generates:
                return best, found[best]
        raise unsupported_task("the model is not causal: its logits at a position depend on the tokens after it")

    # Checking the package

    def trial(self, runners: Mapping[str, Runner]) -> Trial:
        run, prompt = runners[self.graphs[0].name], self._samples.prompt()
        conversation, ids, rows = self.conversation(run, 1), prompt, list[torch.Tensor]()
        for _ in range(self._samples.room_after(prompt, NEW_TOKENS)):
            rows.append(conversation.say(ids[:, -1:] if rows else ids))
            ids = torch.cat([ids, rows[-1].argmax(-1, keepdim=True)], 1)
            if self._samples.is_end(int(ids[0, -1])):
                break
        actual, length = {"logits": torch.cat(rows)}, prompt.shape[1]
        if self._abilities.ignores_padding:
            actual["logits of a padded batch"] = self.conversation(run, 2).say(*left_padded(prompt, _PADDING))

        def expected(model: Any) -> Tensors:
            logits = model(ids[:, :-1], use_cache=False, return_dict=True).logits[0]
            padded = logits[[length - 1, length - 1 - _PADDING]]
            return {"logits": logits[length - 1 :], "logits of a padded batch": padded}

        return Trial(actual, expected, f"a prompt and {len(rows)} new tokens", self._samples.decoded(ids[0, length:]))
