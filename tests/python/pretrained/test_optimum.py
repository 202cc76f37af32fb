"""Packages in optimum, which runs in an environment of its own. `make sweep` makes that."""

import os
import subprocess

import pytest
import torch

import pt2onnx
from harness import ROOT
from harness.tiny_models import VOCABULARY, assert_close, saved, tiny_config

pytestmark = pytest.mark.sweep
PYTHON = os.environ.get("OPTIMUM_PYTHON", ROOT / ".venv-optimum" / "bin" / "python")
SCRIPT = """
import sys, optimum.onnxruntime, torch
results = {}
for name, (head, given, search) in torch.load("calls.pt").items():
    model = getattr(optimum.onnxruntime, "ORTModel" + head).from_pretrained(name)
    results[name] = model.generate(**given, **search) if search else model(**given)[0]
torch.save(results, "results.pt")
"""
GREEDY = {"min_new_tokens": 6, "max_new_tokens": 6}


def test_optimum_gives_what_pytorch_does(tmp_path):
    mask = (torch.arange(7) >= torch.tensor([[0], [3]])).long()
    texts = {"input_ids": torch.randint(3, VOCABULARY, (2, 7)) * mask, "attention_mask": mask}
    speech = tiny_config(
        "whisper", num_mel_bins=8, max_source_positions=10, suppress_tokens=None, begin_suppress_tokens=None
    )
    cases = {
        "llama": ("ForCausalLM", "llama", texts, GREEDY),
        "beams": ("ForCausalLM", "gpt2", texts, GREEDY | {"num_beams": 2}),
        "t5": ("ForSeq2SeqLM", tiny_config("t5", decoder_start_token_id=0), texts, GREEDY),
        "whisper": ("ForSpeechSeq2Seq", speech, {"input_features": torch.randn(2, 8, 20)}, GREEDY),
        "tokens": ("ForTokenClassification", "bert", texts, {}),
        "features": ("", "bert", texts, {}),
        "vit": (
            "ForImageClassification",
            tiny_config("vit", image_size=32),
            {"pixel_values": torch.randn(2, 3, 32, 32)},
            {},
        ),
    }
    calls, expected = {}, {}
    for name, (head, config, given, search) in cases.items():
        model = saved(tmp_path / "models" / name, head, config)
        pt2onnx.export_pretrained(tmp_path / "models" / name, tmp_path / name)
        calls[name] = head or "ForFeatureExtraction", given, search
        expected[name] = model.generate(**given, **search) if search else model(**given)[0]
    torch.save(calls, tmp_path / "calls.pt")
    subprocess.run([PYTHON, "-c", SCRIPT], cwd=tmp_path, env=os.environ | {"HF_HUB_OFFLINE": "1"}, check=True)
    for name, actual in torch.load(tmp_path / "results.pt").items():
        assert_close(actual, expected[name])
