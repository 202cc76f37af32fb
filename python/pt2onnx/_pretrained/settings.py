"""The files beside the graphs: the model's own settings, and what runtimes need to be told."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from pt2onnx import _core
from pt2onnx._pretrained.caches import PAST, Slot
from pt2onnx._pretrained.folder import MANIFEST, MANIFEST_VERSION, files_in
from pt2onnx._pretrained.samples import Samples
from pt2onnx._pretrained.source import Source, read_json
from pt2onnx._report import Report

DATA_SUFFIX = "_data"
#: genai reserves the cache for so many tokens, unless it is told otherwise. A whole context can take tens of GB.
_USUAL_LENGTH = 8192
#: transformers.js's name for a precision, and the suffix of a graph that has it.
_SUFFIXES = {"fp32": "", "fp16": "_fp16", "bf16": "_bf16", "q8": "_quantized", "q4": "_q4", "q4f16": "_q4f16"}


def precision_of(options: _core.Options) -> str:
    if "4" in options.quantize:
        return "q4f16" if options.narrow_dtype else "q4"
    return "q8" if options.quantize else {"float16": "fp16", "bfloat16": "bf16"}.get(options.narrow_dtype or "", "fp32")


def graph_file(name: str, precision: str) -> str:
    return f"onnx/{name}{_SUFFIXES[precision]}.onnx"


def _write_json(path: Path, contents: Any) -> None:
    path.write_text(json.dumps(contents, indent=2) + "\n")


def copy_settings(source: Source, samples: Samples, folder: Path) -> None:
    for path in source.settings():
        copy = folder / path.relative_to(source.folder)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(path, copy)
    # Runtimes without Python read only this form of a tokenizer.
    if not source.has("tokenizer.json") and hasattr(samples.tokenizer, "backend_tokenizer"):
        (folder / "tokenizer.json").write_text(samples.tokenizer.backend_tokenizer.to_str(), encoding="utf-8")


def write_config(folder: Path, task: str, precision: str) -> None:
    """Last of all, since it lists the other files."""
    config, files = read_json(folder / "config.json"), files_in(folder)
    config.pop("_name_or_path", None)
    chunks = {Path(name).name: 1 for name in files if name + DATA_SUFFIX in files}
    config["transformers.js_config"] = {"dtype": precision, "use_external_data_format": chunks}
    config[MANIFEST] = {"version": MANIFEST_VERSION, "task": task, "files": files}
    _write_json(folder / "config.json", config)


def _updates_in_place(report: Report, slots: list[Slot]) -> bool:
    """Whether past and present may be one buffer that is longer than the text. Only fused attention allows that, and
    each such node extends two inputs of its own.
    """
    fused = sum(count for name, count in report.nodes.items() if name.endswith("GroupQueryAttention"))
    return 0 < 2 * fused == sum(PAST in slot.shape for slot in slots)


def write_genai_config(
    folder: Path, graph: str, report: Report, slots: list[Slot], model: Any, samples: Samples
) -> None:
    generation, config = model.generation_config, samples.text_config

    def setting(name: str, default: Any = None) -> Any:
        found = (getattr(source, name, None) for source in (generation, config))
        return next((value for value in found if value is not None), default)

    inputs: dict[str, str] = {
        name: name
        for name in ("input_ids", "attention_mask", "position_ids")
        if name in {p.name for p in report.inputs}
    }
    outputs = {"logits": "logits"}
    patterns = {kind: (f"past_key_values.%d.{kind}", f"present.%d.{kind}") for kind in ("key", "value")}
    patterns |= {kind: (f"past_{kind}.%d", f"present_{kind}.%d") for kind in ("conv", "recurrent")}
    layers = max(getattr(config, "num_hidden_layers", 0), len(slots))
    names = {slot.input for slot in slots}
    used = {kind: [i for i in range(layers) if past % i in names] for kind, (past, _) in patterns.items()}
    for kind, (past, present) in patterns.items():
        if used[kind]:
            inputs[f"past_{kind}_names"], outputs[f"present_{kind}_names"] = past, present
    keys = next((slot.shape for slot in slots if slot.input.endswith(".key")), [0, 1, 0, 1])
    vocabulary = int(report.outputs[0].shape[-1])
    end = setting("eos_token_id", vocabulary - 1)
    count = 1 + max((layer for found in used.values() for layer in found), default=0)
    decoder = {
        "filename": graph,
        "head_size": keys[-1],
        "hidden_size": getattr(config, "hidden_size", 0),
        "num_attention_heads": getattr(config, "num_attention_heads", keys[1]),
        "num_hidden_layers": count,
        "num_key_value_heads": keys[1],
        "inputs": inputs,
        "outputs": outputs,
    }
    kind = "decoder"
    if used["conv"] and not used["recurrent"]:  # genai feeds convolutions without a recurrence under this type alone.
        kind, convolution = "lfm2", next(slot for slot in slots if slot.input.startswith("past_conv."))
        decoder["layer_types"] = ["conv" if layer in used["conv"] else "full_attention" for layer in range(count)]
        decoder["conv_cache_size"] = convolution.shape[-1]
    description = {
        "type": kind,
        "context_length": samples.context_length,
        "vocab_size": vocabulary,
        "bos_token_id": setting("bos_token_id", 0),
        "eos_token_id": end,
        "pad_token_id": setting("pad_token_id", end[0] if isinstance(end, list) else end),
        "decoder": decoder,
    }
    search = {
        "max_length": min(samples.context_length, _USUAL_LENGTH),
        "past_present_share_buffer": _updates_in_place(report, slots),
    }
    for name in ("do_sample", "temperature", "top_k", "top_p", "repetition_penalty"):
        if (value := getattr(generation, name, None)) is not None:
            search[name] = value
    _write_json(folder / "genai_config.json", {"model": description, "search": search})
