"""Fills in masked words with google-bert/bert-base-uncased, exported with a dynamic batch and length."""

import torch
from common import convert, require_close, run
from transformers import AutoTokenizer, BertForMaskedLM

NAME = "google-bert/bert-base-uncased"

torch.set_grad_enabled(False)
model = BertForMaskedLM.from_pretrained(NAME)
tokenizer = AutoTokenizer.from_pretrained(NAME)


def encode(*sentences: str) -> tuple[torch.Tensor, torch.Tensor]:
    batch = tokenizer(list(sentences), padding=True, return_tensors="pt")
    return batch.input_ids, batch.attention_mask


axes = dict.fromkeys([0, 1], torch.export.Dim.DYNAMIC)
session = convert("bert", model, encode("An example.", "A longer example to pad."), (axes, axes))

ids, mask = encode(
    "Paris is the [MASK] of France.", "I drink [MASK].", "The compiler turns source [MASK] into a program."
)
(logits,) = run(session, [ids, mask])
require_close(logits, model(ids, mask).logits)
print(tokenizer.convert_ids_to_tokens(logits[ids == tokenizer.mask_token_id].argmax(-1).tolist()))
