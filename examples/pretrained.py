"""Exports seven models from the hub, runs their packages as a user would, and holds the answers against PyTorch's."""

import sys
import wave
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import onnxruntime_genai as og
import torch
import transformers as hf
from skimage import data

import pt2onnx

HERE = Path(__file__).resolve().parent


def exported(name: str) -> Path:
    package = HERE.parent / "build" / "examples" / name.partition("/")[2]
    pt2onnx.export_pretrained(name, package)
    return package


def load(package: Path, graph: str = "model") -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(package / "onnx" / f"{graph}.onnx")


def run(session: onnxruntime.InferenceSession, given: Mapping[str, Any]) -> list[torch.Tensor]:
    feed = {port.name: np.asarray(given[port.name]) for port in session.get_inputs()}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


def agree(actual: torch.Tensor, expected: torch.Tensor) -> None:
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)


def generate(package: Path, given: Mapping[str, Any], start: list[int], end: int) -> torch.Tensor:
    """Greedy search with an encoder and its decoder."""
    (encoded,) = run(load(package, "encoder_model"), given)
    decoder = load(package, "decoder_model_merged")
    fixed = {"encoder_hidden_states": encoded, "encoder_attention_mask": given.get("attention_mask")}
    ports = [port for port in decoder.get_inputs() if port.name.startswith("past_")]
    state = {port.name: torch.zeros(1, port.shape[1], 0, port.shape[3]) for port in ports}
    tokens, new = list(start), start
    while tokens[-1] != end and len(tokens) < 64:
        logits, *present = run(decoder, fixed | state | {"input_ids": [new], "use_cache_branch": [new is not start]})
        state, new = dict(zip(state, present, strict=True)), [int(logits[0, -1].argmax())]
        tokens += new
    return torch.tensor(tokens)


def chat(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> str:
    tokenizer = hf.AutoTokenizer.from_pretrained(package := exported(name))
    question = [{"role": "user", "content": "Name three rivers in Europe."}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True).input_ids
    params = og.GeneratorParams(model := og.Model(str(package)))
    params.set_search_options(max_length=len(prompt) + 24)
    generator = og.Generator(model, params)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    answer = tokenizer.decode(generator.get_sequence(0)[len(prompt) :], skip_special_tokens=True)
    reference = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    expected = reference.generate(torch.tensor([prompt]), max_new_tokens=24)[0, len(prompt) :]
    assert answer == tokenizer.decode(expected, skip_special_tokens=True)
    return answer


def translate(name: str = "google-t5/t5-small") -> str:
    tokenizer = hf.AutoTokenizer.from_pretrained(package := exported(name))
    given = tokenizer("translate English to German: The weather is very nice today.", return_tensors="pt")
    tokens = generate(package, given, [tokenizer.pad_token_id], tokenizer.eos_token_id)
    agree(tokens, hf.AutoModelForSeq2SeqLM.from_pretrained(name).generate(**given, max_length=64)[0])
    return tokenizer.decode(tokens, skip_special_tokens=True)


def transcribe(name: str = "openai/whisper-tiny") -> str:
    """The recording is espeak-ng saying "The weather is very nice today", which the model mishears."""
    processor = hf.AutoProcessor.from_pretrained(package := exported(name))
    with wave.open(str(HERE / "data" / "speech.wav")) as recording:
        samples = np.frombuffer(recording.readframes(recording.getnframes()), np.int16) / 32768
    given = processor(samples, sampling_rate=16000, return_tensors="pt")
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    tokens = generate(
        package, given, processor.tokenizer.convert_tokens_to_ids(start), processor.tokenizer.eos_token_id
    )
    expected = hf.AutoModelForSpeechSeq2Seq.from_pretrained(name).generate(**given, language="en", task="transcribe")
    text = processor.decode(tokens, skip_special_tokens=True)
    assert text == processor.decode(expected[0], skip_special_tokens=True)
    return text


def embed(name: str = "sentence-transformers/all-MiniLM-L6-v2") -> str:
    from sentence_transformers import SentenceTransformer

    sentences = ["A cat sleeps on the sofa.", "The kitten is napping.", "Interest rates rose again in the autumn."]
    given = hf.AutoTokenizer.from_pretrained(package := exported(name))(sentences, padding=True)
    _, embeddings = run(load(package), given)
    agree(embeddings, SentenceTransformer(name, device="cpu").encode(sentences, convert_to_tensor=True))
    return "similarities to the first sentence: " + ", ".join(f"{x:.2f}" for x in embeddings[1:] @ embeddings[0])


def find_names(name: str = "dslim/bert-base-NER") -> str:
    tokenizer = hf.AutoTokenizer.from_pretrained(package := exported(name))
    given, model = (
        tokenizer("Ada works for Siemens in Berlin.", return_tensors="pt"),
        hf.AutoModelForTokenClassification.from_pretrained(name),
    )
    (logits,) = run(load(package), given)
    agree(logits, model(**given).logits)
    labels = zip(given.tokens(), logits[0].argmax(-1).tolist(), strict=True)
    return ", ".join(f"{token} {model.config.id2label[label]}" for token, label in labels if label)


def classify(name: str = "google/vit-base-patch16-224") -> str:
    given = hf.AutoImageProcessor.from_pretrained(package := exported(name))(
        [data.chelsea(), data.coffee()], return_tensors="pt"
    )
    (logits,), model = run(load(package), given), hf.AutoModelForImageClassification.from_pretrained(name)
    agree(logits, model(**given).logits)
    return "; ".join(model.config.id2label[label] for label in logits.argmax(-1).tolist())


def detect(name: str = "facebook/detr-resnet-50") -> str:
    processor = hf.AutoImageProcessor.from_pretrained(
        package := exported(name), size={"shortest_edge": 320, "longest_edge": 512}
    )
    given = processor([data.chelsea(), data.astronaut()], return_tensors="pt")  # Two sizes, so one is padded.
    (logits, boxes), model = run(load(package), given), hf.AutoModelForObjectDetection.from_pretrained(name)
    expected = model(**given)
    agree(logits, expected.logits)
    agree(boxes, expected.pred_boxes)
    scores, labels = logits.softmax(-1)[..., :-1].max(-1)
    return ", ".join(model.config.id2label[label] for label in labels[scores > 0.9].tolist())


torch.set_grad_enabled(False)
for example in (chat, translate, transcribe, embed, find_names, classify, detect):
    if example.__name__ in sys.argv[1:] or not sys.argv[1:]:
        print(f"{example.__name__}, as in PyTorch: {example()}", flush=True)
