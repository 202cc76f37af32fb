"""Transcribes speech with openai/whisper-tiny: an encoder, and a decoder with a dynamic batch and length."""

import sys
import wave
from pathlib import Path

import numpy as np
import torch
from common import convert, require_close, run
from transformers import WhisperForConditionalGeneration, WhisperProcessor

NAME = "openai/whisper-tiny"
#: 16 kHz, 16-bit mono. The default is espeak-ng saying "The weather is very nice today", which the model mishears.
SPEECH = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("data") / "speech.wav"


class Decoder(torch.nn.Module):
    def __init__(self, whisper: WhisperForConditionalGeneration) -> None:
        super().__init__()
        self.decoder, self.proj_out = whisper.model.decoder, whisper.proj_out

    def forward(self, input_ids: torch.Tensor, encoded: torch.Tensor) -> dict[str, torch.Tensor]:
        hidden = self.decoder(input_ids=input_ids, encoder_hidden_states=encoded, use_cache=False).last_hidden_state
        return {"logits": self.proj_out(hidden)}


torch.set_grad_enabled(False)
model = WhisperForConditionalGeneration.from_pretrained(NAME)
processor = WhisperProcessor.from_pretrained(NAME)

dynamic = torch.export.Dim.DYNAMIC
encoder = convert("whisper-encoder", model.model.encoder, (torch.randn(2, 80, 3000),), ({0: dynamic},))
example = (torch.ones(2, 4, dtype=torch.int64), torch.randn(2, 1500, model.config.d_model))
decoder = convert("whisper-decoder", Decoder(model), example, ({0: dynamic, 1: dynamic}, {0: dynamic}))

with wave.open(str(SPEECH)) as recording:
    samples = np.frombuffer(recording.readframes(recording.getnframes()), np.int16) / 32768
features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features

(encoded,) = run(encoder, [features])
prompt = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
tokens = processor.tokenizer.convert_tokens_to_ids(prompt)
while tokens[-1] != model.config.eos_token_id and len(tokens) < 64:
    ids = torch.tensor([tokens])
    (logits,) = run(decoder, [ids, encoded])
    tokens.append(int(logits[0, -1].argmax()))
require_close(logits, model(features, decoder_input_ids=ids).logits)
print(processor.decode(tokens, skip_special_tokens=True))
