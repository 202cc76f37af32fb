"""BERT base and a decoder of SmolLM2-135M's shape in ONNX Runtime, on one thread, beside the hand-tuned files."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.transformers import optimizer
from timing import Run, graph_run, race, session

import pt2onnx

CONTEXT = 1024
TOKENS = 128
OURS = "pt2onnx --target onnxruntime"
#: Where its weights land in memory changes a session's time by several percent, so each file is loaded anew.
LOADS = 5

Loaders = dict[str, Callable[[], Run]]


def products_alone(model: torch.nn.Module, tokens: int) -> Run:
    """The linear layers, without attention's own products or anything else."""
    weights = [layer.weight.detach().T.numpy() for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
    feed = {f"x{len(weight)}": np.ones((1, tokens, len(weight)), np.float32) for weight in weights}
    body = "".join(f"m{i} = MatMul(x{len(w)}, w{i}) s{i} = Gather<axis=2>(m{i}, first) " for i, w in enumerate(weights))
    body += f"y = Sum({', '.join(f's{i}' for i in range(len(weights)))})"
    return graph_run(body, feed, {f"w{i}": weight for i, weight in enumerate(weights)} | {"first": np.array(0)})


def from_pytorch(model: torch.nn.Module, args: Any, path: Path, kind: str, config: Any, **keywords: Any) -> Path:
    torch.onnx.export(model, args, path, verbose=False, **keywords)
    tuned = optimizer.optimize_model(str(path), kind, config.num_attention_heads, config.hidden_size)
    tuned.save_model_to_file(str(path := path.with_suffix(".tuned.onnx")), use_external_data_format=True)
    return path


def bert(folder: Path) -> Loaders:
    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False).eval()
    ids, mask = torch.randint(1000, (2, TOKENS)), torch.ones(2, TOKENS, dtype=torch.int64)
    mask[0, -9:] = 0
    axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("tokens", max=512)}
    keywords: Any = {"dynamic_shapes": (axes, axes), "input_names": ["ids", "mask"]}
    files = {OURS: folder / "target.onnx", "pt2onnx": folder / "default.onnx"}
    pt2onnx.export(model, (ids, mask), files[OURS], target="onnxruntime", **keywords)
    pt2onnx.export(model, (ids, mask), files["pt2onnx"], **keywords)
    files["PyTorch, then the optimizer"] = from_pytorch(
        model, (ids, mask), folder / "torch.onnx", "bert", model.config, **keywords
    )
    feed = {"ids": ids[:1].numpy(), "mask": mask[:1].numpy()}
    loaders: Loaders = {name: lambda path=path: partial(session(path).run, None, feed) for name, path in files.items()}
    return loaders | {"the linear layers alone": partial(products_alone, model, TOKENS)}


def next_token(path: Path, shares_buffer: bool) -> Run:
    runner = session(path)
    binding = runner.io_binding()
    given = {"input_ids": [[5]], "attention_mask": [[1] * CONTEXT], "position_ids": [[CONTEXT - 1]]}
    arrays = []
    for port in runner.get_inputs():
        shape = (1, 3, CONTEXT + 32 if shares_buffer else CONTEXT - 1, 64)
        arrays.append(
            np.array(given[port.name]) if port.name in given else np.random.default_rng(0).random(shape, np.float32)
        )
        binding.bind_ortvalue_input(port.name, value := onnxruntime.OrtValue.ortvalue_from_numpy(arrays[-1]))
        if shares_buffer and port.name not in given:
            binding.bind_ortvalue_output(port.name.replace("past_key_values", "present"), value)
    for port in runner.get_outputs()[: 1 if shares_buffer else None]:
        binding.bind_output(port.name)
    return lambda _kept=arrays: runner.run_with_iobinding(binding)


def decoder(folder: Path) -> Loaders:
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "vocab_size": 49152}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=9, num_key_value_heads=3, tie_word_embeddings=True)
    model = transformers.LlamaForCausalLM(config).eval()
    model.save_pretrained(source := folder / "source")
    transformers.GPT2Tokenizer(vocab={"a": 0, "b": 1}, merges=[]).save_pretrained(source)
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-o", folder / "genai"]
    subprocess.run([*builder, "-p", "fp32", "-e", "cpu", "-c", folder / "cache"], check=True, capture_output=True)
    pt2onnx.export_pretrained(source, folder / "ours")
    return {
        OURS: partial(next_token, folder / "ours/onnx/model.onnx", shares_buffer=True),
        "onnxruntime-genai's builder": partial(next_token, folder / "genai/model.onnx", shares_buffer=True),
        "the linear layers alone": partial(products_alone, model, 1),
    }


def measure(build: Callable[[Path], Loaders], title: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        loaders = list(build(Path(folder)).items())
        turns = (loaders[i % len(loaders) :] + loaders[: i % len(loaders)] for i in range(LOADS))
        races = [race({name: load() for name, load in turn}, rounds) for turn in turns]
    for name, _ in loaders:
        ratios = sorted(times[name] / times[OURS] for times in races)
        share = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        seconds = statistics.median(times[name] for times in races)
        print(f"| {title} | {name} | {seconds * 1e3:.1f} | {share} |", flush=True)


def main() -> None:
    workloads = {
        "bert": (bert, f"BERT base, {TOKENS} tokens", 3),
        "decoder": (decoder, f"Decoder, token {CONTEXT:,}", 15),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=workloads)
    chosen = parser.parse_args().workload
    print("| Workload | File | ms | Of ours |\n| --- | --- | --- | --- |")
    measure(*workloads[chosen])


if __name__ == "__main__":
    main()
