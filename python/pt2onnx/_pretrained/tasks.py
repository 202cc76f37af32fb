"""The tasks, by the hub's names for them, and how a configuration tells which a model is for."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from typing import Any

import transformers

from pt2onnx._errors import bad_argument
from pt2onnx._pretrained.problems import unsupported_task
from pt2onnx._pretrained.source import Source


@dataclass(frozen=True)
class Task:
    name: str
    head: str  #: What follows `AutoModel` in the name of the class that loads it.
    form: str  #: "decoder", "encoder-decoder", "vision-language" or "encoder".
    outputs: tuple[str, ...] = ("logits",)

    @property
    def auto_class(self) -> Any:
        return getattr(transformers, "AutoModel" + self.head)

    def class_names(self, config: Any) -> tuple[str, ...]:
        """Of the models of this architecture that do the task."""
        names = self.auto_class._model_mapping._model_mapping.get(config.model_type, ())
        own = (getattr(config, "auto_map", None) or {}).get("AutoModel" + self.head, "")
        return (*([names] if isinstance(names, str) else names), *filter(None, [str(own).rpartition(".")[2]]))


#: Where a class does several, the first counts.
TASKS = [
    Task("image-text-to-text", "ForImageTextToText", "vision-language"),
    Task("automatic-speech-recognition", "ForSpeechSeq2Seq", "encoder-decoder"),
    Task("text2text-generation", "ForSeq2SeqLM", "encoder-decoder"),
    Task("text-generation", "ForCausalLM", "decoder"),
    Task("fill-mask", "ForMaskedLM", "encoder"),
    Task("text-classification", "ForSequenceClassification", "encoder"),
    Task("token-classification", "ForTokenClassification", "encoder"),
    Task("question-answering", "ForQuestionAnswering", "encoder", ("start_logits", "end_logits")),
    Task("multiple-choice", "ForMultipleChoice", "encoder"),
    Task("image-classification", "ForImageClassification", "encoder"),
    Task("object-detection", "ForObjectDetection", "encoder", ("logits", "pred_boxes")),
    Task("image-segmentation", "ForSemanticSegmentation", "encoder"),
    Task("depth-estimation", "ForDepthEstimation", "encoder", ("predicted_depth",)),
    Task("audio-classification", "ForAudioClassification", "encoder"),
    Task("automatic-speech-recognition", "ForCTC", "encoder"),
    Task("feature-extraction", "", "encoder", ("last_hidden_state",)),
    Task("sentence-similarity", "", "encoder", ("last_hidden_state",)),
]
NAMES = list(dict.fromkeys(task.name for task in TASKS))


def known_task(name: object) -> str:
    """However it was typed."""
    text = str(name).strip().lower().replace("_", "-").replace(" ", "-")
    if text not in NAMES:
        close = difflib.get_close_matches(text, NAMES, 1)
        advice = f"did you mean `{close[0]}`?\n" if close else ""
        raise bad_argument(f"the task `{name}` is not supported", f"{advice}the tasks are: {', '.join(NAMES)}")
    return text


def choose_task(source: Source, config: Any, name: str | None) -> Task:
    possible = [task for task in TASKS if task.class_names(config)]
    if not source.has("modules.json"):
        possible = [task for task in possible if task.name != "sentence-similarity"]
    offer = f"this architecture can do: {', '.join(dict.fromkeys(task.name for task in possible))}" if possible else ""
    classes = set(config.architectures or ())
    saved_for = [task for task in possible if classes & set(task.class_names(config))]
    if name is not None:
        for task in (*saved_for, *possible):
            if task.name == name:
                return task
        raise unsupported_task(f"`{source.name}`, a `{config.model_type}` model, cannot do the task `{name}`", offer)
    if TASKS[-1] in possible and not any(task.name == "text-classification" for task in saved_for):
        return TASKS[-1]
    if saved_for:
        return saved_for[0]
    what = f"is a {', '.join(sorted(classes))}, whose task is not supported" if classes else "does not say its task"
    raise unsupported_task(f"`{source.name}` {what}", offer and f"choose one with --task (task=); {offer}")
