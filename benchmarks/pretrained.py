"""Measures `pt2onnx pretrained`: beside onnxruntime-genai's builder, and on a model of any size beside `cp`."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

TEXT = Path(__file__).resolve().parents[1] / "LICENSE"
COMMAND = [sys.executable, "-m", "pt2onnx", "pretrained"]
IMPORTS = "import pt2onnx._pretrained.export, transformers; transformers.LlamaForCausalLM"


def measured(*command: Any) -> dict[str, float]:
    """Seconds on the clock and on the processor, and the peak of anonymous memory in MiB."""
    start, before, peak = time.perf_counter(), os.times(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{command} has failed")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return {"clock s": time.perf_counter() - start, "CPU s": cpu, "anonymous MiB": peak / 2**20}


def show(rows: dict[str, dict[str, float]]) -> None:
    columns = list(next(iter(rows.values())))
    print(f"| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{row[column]:.4g}' for column in columns)} |", flush=True)


class Decoder:
    """A package in onnxruntime-genai, on one thread."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime_genai as og

        config = og.Config(str(folder))
        config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}))
        self._og, self._model = og, og.Model(config)

    def start(self, prompt: list[int], more: int) -> Any:
        params = self._og.GeneratorParams(self._model)
        params.set_search_options(do_sample=False, min_length=len(prompt) + more, max_length=len(prompt) + more)
        generator = self._og.Generator(self._model, params)
        generator.append_tokens(prompt)
        return generator

    def logits(self, tokens: list[int]) -> Any:
        import torch

        generator, rows = self.start(tokens[:1], len(tokens)), []
        for token in tokens[1:]:
            generator.append_tokens([token])
            rows.append(torch.tensor(generator.get_logits()).flatten())
        return torch.stack(rows)


def in_turns(calls: dict[str, Any], rounds: int) -> dict[str, float]:
    """Median milliseconds of CPU time. They take turns, so that other load weighs on all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 2):
        for name, call in calls.items():
            start = time.process_time()
            call()
            times[name].append(1000 * (time.process_time() - start))
    return {name: statistics.median(values[2:]) for name, values in times.items()}


def beside_the_builder(name: str, precision: str, scratch: Path) -> None:
    import torch
    import transformers
    from huggingface_hub import snapshot_download

    source = snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.jinja", "model*.safetensors"])
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-e", "cpu", "-p", precision]
    flags = ["--quantize", "int4-weights"] if precision == "int4" else []
    rows = {
        "pt2onnx": measured(*COMMAND, source, "-o", scratch / "pt2onnx", *flags),
        "builder": measured(*builder, "-c", scratch / "cache", "-o", scratch / "builder"),
    }
    tokens = transformers.AutoTokenizer.from_pretrained(source)(" ".join(TEXT.read_text().split())).input_ids[:1024]
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).requires_grad_(False)
    expected = model(torch.tensor([tokens[:256]])).logits[0, 1:].log_softmax(-1)
    decoders = {key: Decoder(scratch / key) for key in rows}
    prompts = in_turns({key: lambda d=d: d.start(tokens[:128], 1) for key, d in decoders.items()}, 5)
    steps = in_turns({key: d.start(tokens, 40).generate_next_token for key, d in decoders.items()}, 32)
    for key, row in rows.items():
        actual = decoders[key].logits(tokens[:256]).log_softmax(-1)
        row["MB"] = sum(path.stat().st_size for path in (scratch / key).rglob("*.onnx*")) / 1e6
        row["KL"] = float((expected.exp() * (expected - actual)).sum(-1).mean())
        row |= {"prompt ms/token": prompts[key] / 128, "step ms at 1,024": steps[key]}
    print(f"\n{name}, {precision}\n")
    show(rows)


def write_large_model(folder: Path, gigabytes: float) -> None:
    """With Llama 2 7B's widths, in bfloat16, and a shard for each layer."""
    import torch
    import transformers
    from safetensors.torch import save_file

    config = transformers.LlamaConfig(num_hidden_layers=max(1, round((gigabytes - 0.52) / 0.4048)), dtype="bfloat16")
    config.architectures = ["LlamaForCausalLM"]
    config.save_pretrained(folder)
    with torch.device("meta"):
        shapes = {name: weight.shape for name, weight in transformers.LlamaForCausalLM(config).state_dict().items()}
    files = {name: f"{name.split('.')[2] if '.layers.' in name else 'rest'}.safetensors" for name in shapes}
    noise = (0.02 * torch.randn(max(shape.numel() for shape in shapes.values()) + len(shapes))).bfloat16()
    weights = {name: noise[i : i + shape.numel()].view(shape) for i, (name, shape) in enumerate(shapes.items())}
    for file in set(files.values()):
        save_file({name: weights[name].clone() for name in files if files[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))


def beside_cp(gigabytes: float, scratch: Path) -> None:
    model, package = scratch / "model", scratch / "package"
    write_large_model(model, gigabytes)
    read = sum(path.stat().st_size for path in model.iterdir())
    rows = {"the imports": measured(sys.executable, "-c", IMPORTS)}
    rows["float32"] = measured(*COMMAND, model, "-o", package, "--no-verify")
    shutil.rmtree(model)
    written = (data := package / "onnx" / "model.onnx_data").stat().st_size
    os.truncate(data, written // 2)  # So that the copy needs no further room.
    half = measured("cp", "--reflink=never", data, scratch / "copy")
    rows["cp of half of that, twice"] = {key: value * (2 if key.endswith(" s") else 1) for key, value in half.items()}
    print(f"\n{read / 1e9:.1f} GB of bfloat16 in, {written / 1e9:.1f} GB of float32 out\n")
    show(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fp32", "int4", "large"], help="of: %(default)s")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="default: %(default)s")
    parser.add_argument(
        "--gigabytes", type=float, default=2, help="of the large model; it needs three times that on disk"
    )
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            if part == "large":
                beside_cp(arguments.gigabytes, Path(scratch))
            else:
                beside_the_builder(arguments.model, part, Path(scratch))


if __name__ == "__main__":
    main()
