"""Measures --quantize and --dtype on pretrained models, beside ONNX Runtime's own quantizers."""

import argparse
import contextlib
import functools
import io
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import prose
import skimage.data
import timm
import torch
import transformers
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torchvision.transforms import v2

import pt2onnx

PT2ONNX = os.environ.get("PT2ONNX", "pt2onnx")
INT8_MODELS = (
    "timm/resnet18.a1_in1k",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "sentence-transformers/all-MiniLM-L6-v2",
)
DECODER, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
#: A process's peak memory counts that of the one that started it, so a small one starts the command.
STARTER = """import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)"""


def session(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def export(*args: Any, **options: Any) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        pt2onnx.export(*args, **options)


class Called(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, call: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.model, self._call = model.eval(), call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self._call(self.model, *inputs)


def streaming(folder: Path, _: argparse.Namespace) -> None:
    """File to file. Ours is a whole process, and the peer's time leaves out its imports."""
    layers = [torch.nn.Linear(*sizes, bias=False) for _ in range(6) for sizes in ((2048, 5632), (5632, 2048))]
    saved, floats = folder / "model.pt2", folder / "float.onnx"
    torch.export.save(torch.export.export(torch.nn.Sequential(*layers), (torch.randn(1, 4, 2048),)), saved)
    del layers
    pt2onnx.convert(saved, floats)
    for bits in (4, 8):
        command = [PT2ONNX, "convert", saved, "-qo", folder / "ours.onnx", "--quantize", f"int{bits}-weights"]
        starter = [sys.executable, "-S", "-c", STARTER, *command, "--target", "onnxruntime"]
        seconds, mib = min(tuple(map(float, subprocess.check_output(starter).split())) for _ in range(3))
        start = time.process_time()
        peer = MatMulNBitsQuantizer(onnx.load(floats), bits=bits, block_size=32, is_symmetric=True)
        peer.process()
        peer.model.save_model_to_file(str(folder / "peer.onnx"))
        theirs = time.process_time() - start
        del peer
        print(
            f"{floats.stat().st_size / 1e6:.0f} MB to {bits} bits: {seconds:.2f} s of CPU in {mib:.0f} MiB; "
            f"MatMulNBitsQuantizer {theirs:.2f} s, {theirs / seconds:.1f} times as long"
        )


def decoder(folder: Path, _: argparse.Namespace) -> None:
    """KL(PyTorch || file) in nats, averaged over each position of the test texts."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(DECODER)
    model = transformers.AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)
    model = Called(model, lambda model, ids: model(ids, use_cache=False).logits)
    calibration = [torch.tensor([tokenizer(text).input_ids]) for text in prose.CALIBRATION]
    ids = torch.tensor([tokenizer("\n\n".join(prose.TEST)).input_ids])
    expected, path = model(ids)[0].log_softmax(-1), folder / "model.onnx"

    def report(name: str) -> None:
        actual = torch.tensor(session(path).run(None, {"ids": ids.numpy()})[0][0]).log_softmax(-1)
        divergence = (expected.exp() * (expected - actual)).sum(-1).mean()
        print(f"{DECODER}, {name}: KL {divergence:.4f}, {path.stat().st_size / 1e6:.0f} MB", flush=True)

    options: dict[str, Any] = {"input_names": ["ids"], "dynamic_axes": {"ids": [1]}, "target": "onnxruntime"}
    export(model, (ids[:, :8],), path, **options)
    peer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=True, accuracy_level=4)
    peer.process()
    peer.model.save_model_to_file(str(path))
    del peer
    report("MatMulNBitsQuantizer")
    for mode, samples in (("int8-weights", None), ("int4-weights", None), ("int4-weights", calibration)):
        export(model, (ids[:, :8],), path, quantize=mode, calibration=samples, **options)
        report(mode + f", calibrated on {sum(x.numel() for x in calibration)} tokens" * bool(samples))


def _int8_case(name: str) -> tuple[torch.nn.Module, list[torch.Tensor], list[torch.Tensor]]:
    torch.manual_seed(0)
    if not name.startswith("timm/"):
        tokenize = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModel.from_pretrained(name)

        def pieces(texts: list[str]) -> list[torch.Tensor]:
            return [x[None].clone() for text in texts for x in torch.tensor(tokenize(text).input_ids).unfold(0, 48, 24)]

        pooled = Called(model, lambda model, ids: model(ids).last_hidden_state.mean(1))
        return pooled, pieces(prose.CALIBRATION), pieces(prose.TEST)
    model = timm.create_model(name.removeprefix("timm/"), pretrained=True).eval()
    scaled = [
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
    ]
    crop = v2.Compose([v2.ToImage(), v2.RGB(), v2.RandomResizedCrop(224), *scaled])

    def crops(*photographs: str) -> list[torch.Tensor]:
        return [crop(getattr(skimage.data, photograph)())[None] for photograph in photographs for _ in range(6)]

    return model, crops("astronaut", "chelsea", "coins", "grass"), crops("coffee", "rocket", "camera")


def _int8_peers(floats: Path, calibration: list[torch.Tensor]) -> Iterator[Path]:
    class Feeds(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self._rest = iter(calibration)

        def get_next(self) -> dict[str, Any] | None:
            return next(({"x": x.numpy()} for x in self._rest), None)

    for is_careful in (False, True):
        options = {"per_channel": is_careful, "reduce_range": is_careful}
        name = "per channel, 7 bits" if is_careful else "defaults"
        path, unsigned = floats.with_stem(f"static, {name}"), quantization.QuantType.QUInt8
        quantization.quantize_static(floats, path, Feeds(), activation_type=unsigned, **options)
        yield path
        if not calibration[0].is_floating_point():
            quantization.quantize_dynamic(floats, path := floats.with_stem(f"dynamic, {name}"), **options)
            yield path


def int8(folder: Path, arguments: argparse.Namespace) -> None:
    """The error is the distance from PyTorch's result over its length, and the time the least of one thread's runs."""
    for name in arguments.models:
        model, calibration, tests = _int8_case(name)
        write = functools.partial(export, model, (calibration[0],), input_names=["x"])
        write(floats := folder / "float32.onnx")
        write(ours := folder / "pt2onnx.onnx", quantize="int8", calibration=calibration)
        peers = list(_int8_peers(floats, calibration))
        sessions = {path: session(path) for path in (floats, ours, *peers)}
        errors: dict[Path, list[float]] = {path: [] for path in sessions}
        times: dict[Path, list[float]] = {path: [] for path in sessions}
        for x in tests:
            expected = model(x).numpy()
            for path, run in sessions.items():
                start = time.process_time()
                (actual,) = run.run(None, {"x": x.numpy()})
                times[path].append(time.process_time() - start)
                errors[path].append(float(np.linalg.norm(actual - expected) / np.linalg.norm(expected)))
        for path in (floats, min(peers, key=lambda path: sum(errors[path])), ours):
            error, size = statistics.fmean(errors[path]), path.stat().st_size / 1e6
            print(f"{name}, {path.stem}: error {error:.2%}, {1e3 * min(times[path]):.1f} ms, {size:.1f} MB", flush=True)


def _every_float16_value(path: Path) -> onnxruntime.InferenceSession:
    """As outputs they are really rounded. Otherwise the CPU provider computes most of them in float32."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    narrow = [x for x in model.graph.value_info if x.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16]
    model.graph.output.extend(narrow)
    return session(model.SerializeToString())


def float16(folder: Path, _: argparse.Namespace) -> None:
    """Greedy decoding of the test texts, each step of which runs the whole model."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    t5 = transformers.T5ForConditionalGeneration.from_pretrained(T5, dtype=torch.float32)
    model = Called(t5, lambda model, ids, so_far: model(ids, decoder_input_ids=so_far, use_cache=False).logits)

    def answered(tasks: tuple[str, ...], texts: list[str]) -> list[tuple[torch.Tensor, torch.Tensor]]:
        prompts = [f"{tasks[i % len(tasks)]}: {text[:200]}" for i, text in enumerate(texts)]
        all_ids = [torch.tensor([tokenizer(prompt).input_ids]) for prompt in prompts]
        return [(ids, t5.generate(ids, max_new_tokens=20, do_sample=False)) for ids in all_ids]

    calibration = answered(("summarize", "translate English to French"), prose.CALIBRATION[:4])
    tests, path = answered(("translate English to German", "summarize"), prose.TEST), folder / "model.onnx"
    options: dict[str, Any] = {"input_names": ["ids", "so_far"], "dynamic_axes": {"ids": [1], "so_far": [1]}}
    for samples in (None, calibration):
        export(model, calibration[0], path, dtype="float16", calibration=samples, **options)
        run, same, count, overflows = _every_float16_value(path), 0, 0, 0
        for ids, tokens in tests:
            # If each next token is PyTorch's, given PyTorch's before it, then so is the whole answer.
            logits, *values = run.run(None, {"ids": ids.numpy(), "so_far": tokens[:, :-1].numpy()})
            same, count = same + int((logits.argmax(-1) == tokens[:, 1:].numpy()).sum()), count + logits.shape[1]
            overflows += sum(not np.isfinite(x).all() for x in (logits, *values))
        print(
            f"{T5}, float16{', calibrated' * bool(samples)}: {same} of {count} tokens are PyTorch's, "
            f"{overflows} tensors are not finite, {path.stat().st_size / 1e6:.0f} MB",
            flush=True,
        )


def main() -> None:
    parts = {part.__name__: part for part in (streaming, decoder, int8, float16)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--models", nargs="+", default=INT8_MODELS, metavar="NAME", help="for int8, by their hub names")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            parts[name](Path(folder), arguments)


if __name__ == "__main__":
    main()
