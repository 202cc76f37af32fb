"""Generates text with openai-community/gpt2. One file serves the prompt and, with past keys and values, each step."""

import torch
from common import convert, run
from transformers import AutoTokenizer, DynamicCache, GPT2LMHeadModel

NAME = "openai-community/gpt2"
NEW_TOKENS = 20


class Step(torch.nn.Module):
    """Passes the cache as plain tensors: a key and a value for each layer."""

    def __init__(self, model: GPT2LMHeadModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, past: list[torch.Tensor]) -> dict[str, object]:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(input_ids, past_key_values=cache, use_cache=True).logits
        return {"logits": logits, "present": [t for layer in cache.layers for t in (layer.keys, layer.values)]}


torch.set_grad_enabled(False)
model = GPT2LMHeadModel.from_pretrained(NAME)
tokenizer = AutoTokenizer.from_pretrained(NAME)


def blank_past(batch: int, length: int) -> list[torch.Tensor]:
    config = model.config
    return [
        torch.zeros(batch, config.n_head, length, config.n_embd // config.n_head) for _ in range(2 * config.n_layer)
    ]


dynamic = torch.export.Dim.DYNAMIC
example = (torch.ones(2, 3, dtype=torch.int64), blank_past(2, 5))
shapes = ({0: dynamic, 1: dynamic}, [{0: dynamic, 2: dynamic} for _ in example[1]])
session = convert("gpt2", Step(model), example, shapes)

prompt = tokenizer("The best way to learn a new language is", return_tensors="pt").input_ids
tokens, ids, past = prompt, prompt, blank_past(1, 0)
for _ in range(NEW_TOKENS):
    logits, *past = run(session, [ids, *past])
    ids = logits[:, -1:].argmax(-1)
    tokens = torch.cat([tokens, ids], 1)

expected = model.generate(prompt, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=tokenizer.eos_token_id)
torch.testing.assert_close(tokens, expected)
print(f"the same {NEW_TOKENS} tokens as PyTorch: {tokenizer.decode(tokens[0])!r}")
