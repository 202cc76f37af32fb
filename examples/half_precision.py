"""Converts microsoft/resnet-50 and google-bert/bert-base-uncased with `--dtype float16`, and checks their answers."""

import torch
from common import OUTPUT_FOLDER, convert, run
from skimage import data
from transformers import AutoImageProcessor, AutoTokenizer, BertForMaskedLM, ResNetForImageClassification

FLAGS = ("--dtype", "float16", "--keep-io-dtypes")
DYNAMIC = torch.export.Dim.DYNAMIC


def report(name: str, model: torch.nn.Module, actual: torch.Tensor, expected: torch.Tensor) -> None:
    if not torch.equal(actual.argmax(-1), expected.argmax(-1)):
        raise SystemExit(f"{name}: the top answers differ from PyTorch's")
    file_megabytes = (OUTPUT_FOLDER / f"{name}.onnx").stat().st_size / 1e6
    weight_megabytes = sum(weight.nbytes for weight in model.parameters()) / 1e6
    print(
        f"{name}: {file_megabytes:.1f} MB for {weight_megabytes:.1f} MB of float32 weights; "
        f"all {len(actual)} top answers agree, and logits differ by {(actual - expected).abs().max():.3f} at most"
    )


def classify_photographs() -> None:
    name = "microsoft/resnet-50"
    model = ResNetForImageClassification.from_pretrained(name)
    photographs = [data.chelsea(), data.coffee(), data.astronaut(), data.rocket()]
    pixels = AutoImageProcessor.from_pretrained(name)(photographs, return_tensors="pt").pixel_values
    (logits,) = run(convert("resnet-50-half", model, (pixels,), ({0: DYNAMIC},), FLAGS), [pixels])
    report("resnet-50-half", model, logits, model(pixels).logits)


def fill_in_words() -> None:
    name = "google-bert/bert-base-uncased"
    model = BertForMaskedLM.from_pretrained(name)
    sentences = [
        "Paris is the [MASK] of France.",
        "I drink [MASK].",
        "The compiler turns source [MASK] into a program.",
    ]
    batch = AutoTokenizer.from_pretrained(name)(sentences, padding=True, return_tensors="pt")
    inputs = (batch.input_ids, batch.attention_mask)
    axes = {0: DYNAMIC, 1: DYNAMIC}
    (logits,) = run(convert("bert-half", model, inputs, (axes, axes), FLAGS), inputs)
    if not logits.isfinite().all():
        raise SystemExit("bert-half: the padded batch gives NaN")
    is_word = batch.attention_mask.bool()
    report("bert-half", model, logits[is_word], model(*inputs).logits[is_word])


torch.set_grad_enabled(False)
classify_photographs()
fill_in_words()
