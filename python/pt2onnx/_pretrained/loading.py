"""Has transformers build a model and load its checkpoint, without the large weights ever being read."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import modeling_utils

from pt2onnx._capture.context import attribute_set
from pt2onnx._errors import Error
from pt2onnx._pretrained.hollow import hollowed
from pt2onnx._pretrained.problems import bad_checkpoint, summary, unsupported_task
from pt2onnx._pretrained.source import Source, read_json
from pt2onnx._pretrained.unread import Unread, UnreadFile, WrittenError

#: Matrices with more elements stay in the file. The others, and all vectors, add up to little.
MOST_READ_ELEMENTS = 1 << 16


@dataclass
class Loaded:
    model: Any
    files: list[UnreadFile]
    #: The parameters that the checkpoint lacks, and that transformers has filled with random numbers.
    missing: set[str]


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Keeps out transformers' advice on the sample inputs, and its bar for a loading that takes no time."""
    logging: Any = transformers.utils.logging
    level, hook = logging.get_verbosity(), logging.set_tqdm_hook(_without_bar)
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def _without_bar(make: Any, args: Any, kwargs: Any) -> Any:
    return make(*args, **{**kwargs, "disable": True})


def load_config(source: Source) -> Any:
    given = read_json(source.folder / "config.json")
    if given.get("quantization_config"):
        advice = "export the model that it was made from, and quantize while exporting"
        raise bad_checkpoint(f"`{source.name}` is already quantized, in a form of PyTorch's libraries", advice)
    kind = given.get("model_type")
    if not source.trusts_code and isinstance(kind, str) and kind not in transformers.CONFIG_MAPPING:
        if "auto_map" in given:
            advice = "read that code, and then pass --trust-remote-code (trust_remote_code=True)"
            raise unsupported_task(f"`{source.name}` can only be built by running code of its own", advice)
        message = f"transformers {transformers.__version__} does not know the architecture `{kind}`"
        raise unsupported_task(message, "a newer version may: pip install --upgrade transformers")
    try:
        return transformers.AutoConfig.from_pretrained(source.folder, trust_remote_code=source.trusts_code)
    except Exception as error:
        raise bad_checkpoint(
            f"transformers cannot read the configuration of `{source.name}`: {summary(error)}"
        ) from error


def _from_pretrained(source: Source, auto_class: Any, config: Any) -> tuple[Any, dict[str, Any]]:
    options: dict[str, Any] = {}
    if auto_class is transformers.AutoModel and type(config) in auto_class._model_mapping:
        kind = auto_class._model_mapping[type(config)]
        if isinstance(kind, type) and "add_pooling_layer" in inspect.signature(kind).parameters:
            options["add_pooling_layer"] = False  # It is no output, and many checkpoints lack its weights.
    try:
        model, report = auto_class.from_pretrained(
            source.folder,
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=source.trusts_code,
            use_kernels=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # They are refused below, by name.
            **options,
        )
    except Error:
        raise
    except Exception as error:
        raise bad_checkpoint(f"transformers cannot load `{source.name}`: {summary(error)}") from error
    for name, found, wanted in sorted(report["mismatched_keys"]):
        message = f"`{name}` has the shape {list(found)} in `{source.name}`, and its configuration needs {list(wanted)}"
        raise bad_checkpoint(message)
    return model.requires_grad_(False), report


def load_whole(source: Source, auto_class: Any, config: Any) -> Any:
    """As a user would, but in float32."""
    return _from_pretrained(source, auto_class, config)[0]


def _settle(model: torch.nn.Module, is_hollow: bool) -> None:
    """Puts ordinary tensors in the place of the unread ones. Those that are tied stay so."""
    settled: dict[int, tuple[Unread, torch.Tensor]] = {}

    def settle(tensor: Unread, is_parameter: bool) -> torch.Tensor:
        is_large = is_hollow and is_parameter and tensor.dim() > 1 and tensor.numel() > MOST_READ_ELEMENTS
        values = hollowed(tensor) if is_large and tensor.is_floating_point() else tensor.read()
        return torch.nn.Parameter(values, requires_grad=False) if is_parameter else values

    for module in model.modules():
        tables: list[Any] = [module._parameters, module._buffers, vars(module)]
        for table in tables:
            for name, tensor in table.items():
                if isinstance(tensor, Unread):
                    if id(tensor) not in settled:
                        settled[id(tensor)] = tensor, settle(tensor, table is module._parameters)
                    table[name] = settled[id(tensor)][1]


def load(source: Source, auto_class: Any, config: Any, *, is_hollow: bool) -> Loaded:
    files: list[UnreadFile] = []

    def open_unread(path: str, **_: Any) -> UnreadFile:
        files.append(UnreadFile(str(path)))
        return files[-1]

    try:
        with attribute_set(modeling_utils, "safe_open", open_unread):
            model, report = _from_pretrained(source, auto_class, config)
    except WrittenError:
        model, report = _from_pretrained(source, auto_class, config)
    _settle(model, is_hollow)
    # The default chooses between two by the number of tokens, and the other copies an expert's weights for each.
    for part in model.modules():
        if getattr(getattr(part, "config", None), "_experts_implementation", None) == "auto":
            part.config._experts_implementation = "grouped_mm"
    return Loaded(model, files, set(report["missing_keys"]) & {name for name, _ in model.named_parameters()})
