"""Tiny Hugging Face models with random weights, and a user's loop around a decoder's graph."""

import json

import numpy as np
import onnxruntime
import torch
import transformers

VOCABULARY = 96
_SIZES = {
    32: "hidden_size n_embd d_model embedding_size word_embed_proj_dim attention_hidden_size lru_width",
    48: "intermediate_size ffn_dim encoder_ffn_dim decoder_ffn_dim n_inner d_ff moe_intermediate_size",
    2: "num_hidden_layers n_layer num_layers num_decoder_layers encoder_layers decoder_layers num_experts_per_tok",
    4: "num_attention_heads n_head num_heads encoder_attention_heads decoder_attention_heads sliding_window "
    "num_local_experts n_routed_experts num_experts",
    8: "head_dim d_kv v_head_dim qk_rope_head_dim qk_nope_head_dim rotary_dim",
    16: "kv_lora_rank q_lora_rank",
    VOCABULARY: "vocab_size",
}
SMALL = {key: size for size, keys in _SIZES.items() for key in keys.split()}
SMALL |= {
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 1,
}


def tiny_config(kind, **settings):
    default = transformers.AutoConfig.for_model(kind)
    return type(default)(**{key: size for key, size in SMALL.items() if key in vars(default)} | settings)


def saved(folder, head, config, *, dtype=torch.float32, **options):
    """Saves a model, and gives it as transformers loads it. Fresh weights are too small for mistakes to show."""
    auto_class = getattr(transformers, "AutoModel" + head)
    model = auto_class.from_config(tiny_config(config) if isinstance(config, str) else config).requires_grad_(False)
    for weight in model.parameters():
        weight += 0.1 * torch.randn_like(weight)
    model.to(dtype).save_pretrained(folder, **options)
    return auto_class.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)


def assert_close(actual, expected):
    torch.testing.assert_close(torch.as_tensor(actual), expected, rtol=0, atol=1e-4 * float(expected.abs().max()))


def session_of(package, graph="model"):
    return onnxruntime.InferenceSession(package / "onnx" / f"{graph}.onnx")


def run(session, given):
    return session.run(None, {port.name: np.asarray(given[port.name]) for port in session.get_inputs()})


def empty_state(session, batch):
    ports = [port for port in session.get_inputs() if port.name.startswith("past_")]
    sizes = [
        [size if isinstance(size, int) else batch * (size == "batch_size") for size in port.shape] for port in ports
    ]
    dtypes = [np.int64 if "int64" in port.type else np.float32 for port in ports]
    return {port.name: np.zeros(shape, dtype) for port, shape, dtype in zip(ports, sizes, dtypes, strict=True)}


def converse(session, tokens, turns, mask=None):
    """The last position's logits after each turn, as [batch, turn, vocabulary]."""
    mask = torch.ones(tokens.shape[:2], dtype=torch.int64) if mask is None else mask
    state, rows, end = empty_state(session, len(tokens)), [], 0
    for count in turns:
        start, end = end, end + count
        given = dict.fromkeys(["input_ids", "inputs_embeds"], tokens[:, start:end])
        given |= {"attention_mask": mask[:, :end], "position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, start:end]}
        logits, *present = run(session, given | state)
        state = dict(zip(state, present, strict=True))
        rows.append(logits[:, -1])
    return np.stack(rows, 1)


def assert_generates(package, model, turns=(5, 1, 1, 1, 1, 3, 1), *, ignores_padding=True):
    """Against the whole text without a cache: a prompt, steps past any window, a second prompt, and a padded batch."""
    graph = json.loads((package / "genai_config.json").read_text())["model"]["decoder"]["filename"]
    session = onnxruntime.InferenceSession(package / graph)
    ids = torch.randint(3, VOCABULARY, (1, sum(turns)))
    expected = model(ids, use_cache=False).logits
    assert_close(converse(session, ids, turns), expected[:, np.cumsum(turns) - 1])
    if ignores_padding:
        batch = torch.cat([ids, ids.roll(2, 1), ids.roll(4, 1)])[:, :7]
        mask = (torch.arange(7) >= torch.tensor([[0], [2], [4]])).long()
        assert_close(converse(session, batch, (5, 1, 1), mask), expected[0, [[4, 5, 6], [2, 3, 4], [0, 1, 2]]])
    return session
