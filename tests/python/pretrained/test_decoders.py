"""Text generation, for each kind of state."""

import json

import numpy as np
import onnxruntime_genai as og
import pytest
import torch

import pt2onnx
from harness.tiny_models import (
    VOCABULARY,
    assert_close,
    assert_generates,
    converse,
    empty_state,
    run,
    saved,
    session_of,
    tiny_config,
)

LATENT = {"num_key_value_heads": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
HYBRID = {"linear_num_key_heads": 2, "linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
HYBRID |= {"layer_types": ["linear_attention", "full_attention"], "shared_expert_intermediate_size": 16}


def sweep(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {}),
        ("mistral", {}),  # A sliding window.
        ("deepseek_v3", LATENT),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
        ("roberta", {"is_decoder": True}),  # Its positions do not start at 0.
        ("bloom", {}),  # It takes none.
        sweep("qwen3_next", HYBRID),
        sweep("whisper", {}),  # It takes positions without naming them.
        sweep("falcon_h1", {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_head": 8, "mamba_chunk_size": 4}),
        *(
            sweep(kind, {})
            for kind in "gemma2 gemma3_text gpt_neox gptj opt phi3 qwen3 qwen3_moe falcon gpt_oss".split()
        ),
    ],
)
def test_one_graph_serves_prompts_and_steps(kind, settings, model_folder, package):
    model = saved(model_folder, "ForCausalLM", tiny_config(kind, **settings))
    pt2onnx.export_pretrained(model_folder, package)
    assert_generates(package, model)


def test_a_model_that_takes_a_prompt_only_at_the_start_stops_on_a_second(model_folder, package):
    model = saved(model_folder, "ForCausalLM", tiny_config("mamba", num_hidden_layers=1, initializer_range=0.5))
    pt2onnx.export_pretrained(model_folder, package)
    session = assert_generates(package, model, (5, 1, 1, 1))
    assert [port.name for port in session.get_inputs()][2:] == ["past_conv.0", "past_recurrent.0"]
    with pytest.raises(Exception, match="pt2onnx check"):
        converse(session, torch.randint(3, VOCABULARY, (1, 8)), (5, 3))


def test_a_model_without_a_cache_carries_its_text(model_folder, package):
    model = saved(model_folder, "ForCausalLM", "openai-gpt")
    with pytest.warns(pt2onnx.ConversionWarning, match=r"\[no-cache\]") as caught:
        pt2onnx.export_pretrained(model_folder, package)
    assert [warning.message.diagnostic.code for warning in caught] == ["no-cache"]
    assert_generates(package, model)


def test_a_model_that_minds_padding_is_reported(model_folder, package):
    model = saved(model_folder, "ForCausalLM", tiny_config("bart", is_decoder=True))
    with pytest.warns(pt2onnx.ConversionWarning) as caught:
        pt2onnx.export_pretrained(model_folder, package)
    assert [warning.message.diagnostic.code for warning in caught] == ["padding-matters"]
    assert_generates(package, model, ignores_padding=False)


def test_a_model_that_looks_ahead_is_refused(model_folder, package):
    saved(model_folder, "ForCausalLM", "bert")
    with pytest.raises(pt2onnx.ConversionError, match=r"\[unsupported-task\].*not causal"):
        pt2onnx.export_pretrained(model_folder, package)


def test_the_ports_have_the_names_that_runtimes_expect(gpt2, model_folder, package):
    report = pt2onnx.export_pretrained(model_folder, package)["onnx/model.onnx"]
    layers = [f"{layer}.{kind}" for layer in range(2) for kind in ("key", "value")]
    assert list(map(str, report.inputs)) == [
        "input_ids: int64[batch_size,sequence_length]",
        "attention_mask: int64[batch_size,total_sequence_length]",
        "position_ids: int64[batch_size,sequence_length]",
        *(f"past_key_values.{name}: float32[batch_size,4,past_sequence_length,8]" for name in layers),
    ]
    assert list(map(str, report.outputs)) == [
        f"logits: float32[batch_size,1,{VOCABULARY}]",
        *(f"present.{name}: float32[batch_size,4,total_sequence_length,8]" for name in layers),
    ]


def test_all_logits(gpt2, model_folder, package):
    pt2onnx.export_pretrained(model_folder, package, all_logits=True)
    session, ids = session_of(package), torch.randint(3, VOCABULARY, (1, 6))
    given = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "position_ids": torch.arange(6)[None]}
    assert_close(run(session, given | empty_state(session, 1))[0], gpt2(ids).logits)


def generate_in_genai(package, prompts, count):
    """Shorter prompts are padded on the right, as its tokenizer does."""
    model = og.Model(str(package))
    params, width = og.GeneratorParams(model), max(map(len, prompts))
    params.set_search_options(batch_size=len(prompts), min_length=width + count, max_length=width + count)
    generator = og.Generator(model, params)
    generator.append_tokens(np.array([prompt + [0] * (width - len(prompt)) for prompt in prompts], np.int32))
    while not generator.is_done():
        generator.generate_next_token()
    return [list(generator.get_sequence(row)[width:]) for row in range(len(prompts))]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("mistral", {"head_dim": 16}), ("lfm2", {"layer_types": ["conv", "full_attention"]}), sweep("qwen3_next", HYBRID)],
)
def test_genai_generates_what_pytorch_does(kind, settings, model_folder, package):
    model = saved(model_folder, "ForCausalLM", tiny_config(kind, **settings))
    pt2onnx.export_pretrained(model_folder, package)
    assert json.loads((package / "genai_config.json").read_text())["search"]["past_present_share_buffer"]
    prompts = [[5, 9, 33, 7, 21, 8], [11, 4, 50]]
    expected = [model.generate(torch.tensor([p]), min_new_tokens=6, max_new_tokens=6)[0, -6:].tolist() for p in prompts]
    assert generate_in_genai(package, prompts[:1], 6) == expected[:1]
    if kind == "mistral":  # Padding in the middle would move its window, and is in a convolution's way.
        assert [row[0] for row in generate_in_genai(package, prompts, 6)] == [row[0] for row in expected]


@pytest.mark.parametrize(
    ("options", "graph", "precision"),
    [({"quantize": "int4-weights"}, "model_q4", "q4"), ({"dtype": "float16"}, "model_fp16", "fp16")],
)
def test_a_narrower_graph_has_its_suffix(options, graph, precision, model_folder, package, capsys):
    saved(model_folder, "ForCausalLM", tiny_config("gpt2", n_embd=128, n_inner=128, n_layer=1))
    assert list(pt2onnx.export_pretrained(model_folder, package, verify=True, **options)) == [f"onnx/{graph}.onnx"]
    assert "KL divergence" in capsys.readouterr().out
    settings = json.loads((package / "config.json").read_text())["transformers.js_config"]
    assert settings == {"dtype": precision, "use_external_data_format": {f"{graph}.onnx": 1}}
    assert (package / "onnx" / f"{graph}.onnx_data").is_file()
