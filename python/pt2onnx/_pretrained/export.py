"""The steps in order: fetch, load without the weights, record, compile, write and check."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from pt2onnx._capture import context
from pt2onnx._capture.captured import Conversion
from pt2onnx._capture.weights import is_hollow
from pt2onnx._errors import bad_argument
from pt2onnx._pretrained import check, folder, loading, settings
from pt2onnx._pretrained.calibration import calibration_items
from pt2onnx._pretrained.compiling import GraphCompiler
from pt2onnx._pretrained.decoder import Decoder
from pt2onnx._pretrained.encoder import Encoder
from pt2onnx._pretrained.encoder_decoder import EncoderDecoder
from pt2onnx._pretrained.graphs import Exportable
from pt2onnx._pretrained.hollow import Imitation
from pt2onnx._pretrained.keywords import checked_options
from pt2onnx._pretrained.pooling import Pooling
from pt2onnx._pretrained.problems import bad_checkpoint
from pt2onnx._pretrained.samples import Samples
from pt2onnx._pretrained.source import Source
from pt2onnx._pretrained.tasks import Task, choose_task, known_task
from pt2onnx._pretrained.vision_language import VisionLanguage
from pt2onnx._quantize.calibrate import require_use
from pt2onnx._report import Report, issue_warnings, read_report


@dataclass
class Request:
    name: str
    output: str
    task: str | None
    revision: str | None
    trusts_code: bool
    all_logits: bool
    verify: bool | None  #: None checks the package if the model fits in memory.
    calibration: Any
    keywords: Mapping[str, Any]


@dataclass
class Package:
    task: Task
    reports: dict[str, Report]  #: By the graph's path in the folder.
    outcome: check.Outcome | None
    chats: bool  #: Whether the tokenizer has a template for conversations.


def _exportable(source: Source, task: Task, model: Any, samples: Samples, all_logits: bool) -> Exportable:
    if task.form == "encoder":
        return Encoder(model, samples, task, Pooling(source) if task.name == "sentence-similarity" else None)
    if task.form == "decoder":
        return Decoder(model, samples, all_logits)
    is_apart = task.form == "encoder-decoder" or model.config.is_encoder_decoder
    return (EncoderDecoder if is_apart else VisionLanguage)(model, samples, all_logits)


def _write(loaded: loading.Loaded, conversion: Conversion, path: Path, name: str) -> Report:
    if missing := sorted(loaded.missing & conversion.captured.weights.keys()):
        raise bad_checkpoint(
            f"`{name}` lacks {len(missing)} of the weights that this task needs, such as `{missing[0]}`",
            "transformers would make them random: export the task that the model was trained for",
        )
    issue_warnings(conversion.report)
    path.parent.mkdir(exist_ok=True)
    issue_warnings(read_report(conversion.compiled.save(os.fspath(path), True, settings.DATA_SUFFIX)))
    return conversion.report


def make_package(request: Request, announce: Callable[[str], object] = lambda _: None) -> Package:
    if not request.name or not request.output:
        raise bad_argument(f"the name of the {'output folder' if request.name else 'model'} cannot be empty")
    options, output = checked_options(request.keywords), Path(request.output)
    wanted = None if request.task is None else known_task(request.task)
    folder.require_fit(output, None)
    if calibration := calibration_items(request.calibration):
        require_use(options)

    source = Source(request.name, request.revision, request.trusts_code)
    folder.require_fit(output, source.folder)
    with (
        context.one_at_a_time,
        context.without_full_collections(),
        context.random_state_kept(),
        loading.quiet(),
        torch.no_grad(),
    ):
        config = loading.load_config(source)
        task = choose_task(source, config, wanted)
        source.fetch_weights()
        # A later graph is calibrated on what the earlier ones give, so there the model has to be right.
        needs_values = bool(calibration) and task.form not in ("decoder", "encoder")
        loaded = loading.load(source, task.auto_class, config, is_hollow=not needs_values)
        model, samples, precision = loaded.model, Samples(source, loaded.model.config), settings.precision_of(options)
        announce(f"{request.name}: {type(model).__name__}, {model.num_parameters():,} parameters, {task.name}")
        with folder.staged(output) as stage:
            reports, paths = {}, {}
            imitation = Imitation() if any(map(is_hollow, model.parameters())) else contextlib.nullcontext()
            with imitation:
                exportable = _exportable(source, task, model, samples, request.all_logits)
            compiler = GraphCompiler(model, request.keywords, imitation, calibration)
            for graph in exportable.graphs:
                file = settings.graph_file(graph.name, precision)
                announce(f"writing {output / file}")
                paths[graph.name] = stage / file
                reports[file] = _write(loaded, compiler.compile(graph), stage / file, request.name)
            for weights in loaded.files:
                weights.require_unchanged()
            settings.copy_settings(source, samples, stage)
            if isinstance(exportable, Decoder):
                settings.write_genai_config(stage, file, reports[file], exportable.slots, model, samples)
            settings.write_config(stage, task.name, precision)

            outcome = None
            if request.verify or (request.verify is None and check.fits_in_memory(model)):
                announce("checking the package against PyTorch")
                outcome = check.check(
                    exportable,
                    paths,
                    lambda: loading.load_whole(source, task.auto_class, config),
                    is_exact=precision == "fp32",
                )
    return Package(task, reports, outcome, source.chats())
