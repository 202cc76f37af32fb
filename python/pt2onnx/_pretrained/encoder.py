"""Models that are run once: on a batch of texts, images or recordings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pt2onnx._errors import Error
from pt2onnx._pretrained.graphs import BATCH, Graph, Runner, Shape, Tensors, Trial, with_fixed_sizes
from pt2onnx._pretrained.pooling import Pooling
from pt2onnx._pretrained.problems import summary, unsupported_task
from pt2onnx._pretrained.samples import Samples
from pt2onnx._pretrained.tasks import Task


def encoder_graph(name: str, function: Runner, part: Any, samples: Samples, *, has_choices: bool = False) -> Graph:
    """Lengths, heights and widths are dynamic if the model takes two other sizes than its own."""
    medium = samples.medium_of(part, has_choices=has_choices)

    def failure_on(inputs: Tensors) -> Exception | None:
        try:
            function(inputs)
        except Error:
            raise
        except Exception as error:
            return error
        return None

    def graph(example: Tensors, shapes: Mapping[str, Shape], **more: Any) -> Graph:
        return Graph(name, function, example, shapes, calls=lambda item: [samples.prepared(example, item)], **more)

    def fixed() -> Graph:
        example = medium.make(medium.native())
        if error := failure_on(example):
            given = ", ".join(f"{key}{list(value.shape)}" for key, value in example.items())
            raise unsupported_task(f"the model does not run on {given}: {summary(error)}") from error
        return graph(example, {key: [BATCH] for key in example})

    for small, other in medium.trial_sizes:
        example = medium.make(small)
        if not failure_on(example) and not failure_on(medium.make(other)):
            fallback = (lambda reason: with_fixed_sizes(fixed(), reason)) if medium.may_be_fixed else None
            return graph(example, medium.shapes, fallback=fallback)
    return fixed()


class Encoder:
    def __init__(self, model: Any, samples: Samples, task: Task, pooling: Pooling | None) -> None:
        self._samples, self._task, self._pooling = samples, task, pooling
        has_choices = task.name == "multiple-choice"
        self.graphs = [encoder_graph("model", lambda x: self._run(model, x), model, samples, has_choices=has_choices)]

    def _run(self, model: Any, inputs: Tensors) -> Tensors:
        is_encoder_alone = not self._task.head and model.config.is_encoder_decoder
        result = (model.get_encoder() if is_encoder_alone else model)(**inputs, return_dict=True)
        if missing := [name for name in self._task.outputs if result.get(name) is None]:
            raise unsupported_task(f"the model gives no `{missing[0]}`, as {self._task.name} needs: {list(result)}")
        outputs = {name: result[name] for name in self._task.outputs}
        if self._pooling:
            outputs["sentence_embedding"] = self._pooling(outputs["last_hidden_state"], inputs["attention_mask"])
        return outputs

    def trial(self, runners: Mapping[str, Runner]) -> Trial:
        inputs = self._samples.realistic(self.graphs[0].example)
        name, first = next(iter(inputs.items()))
        return Trial(runners["model"](inputs), lambda model: self._run(model, inputs), f"{name}{list(first.shape)}")
