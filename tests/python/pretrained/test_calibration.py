"""Calibration takes what the model's tokenizer does."""

import json

import pytest
import tokenizers
import torch
import transformers

import pt2onnx
from harness.tiny_models import VOCABULARY, converse, saved, session_of, tiny_config
from pt2onnx._pretrained.calibration import calibration_items

TEXTS = [" ".join(f"w{3 + (7 * row + 3 * place) % 12}" for place in range(40)) for row in range(6)]


def with_tokenizer(folder, head, config):
    model = saved(folder, head, config)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="w0")
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def test_texts_bring_four_bits_nearer_to_pytorch(model_folder, package):
    config = tiny_config("llama", hidden_size=128, intermediate_size=128, head_dim=32, num_hidden_layers=1)
    model, tokenizer = with_tokenizer(model_folder, "ForCausalLM", config)
    ids, errors = tokenizer(TEXTS[:4], return_tensors="pt").input_ids, []
    for calibration in (None, TEXTS):
        pt2onnx.export_pretrained(model_folder, package, quantize="int4-weights", calibration=calibration)
        actual = torch.from_numpy(converse(session_of(package, "model_q4"), ids, [1] * 40))
        errors.append((actual - model(ids).logits).norm())
    assert errors[1] < 0.7 * errors[0]


@pytest.mark.parametrize(
    ("head", "kind", "options"),
    [("ForSeq2SeqLM", "t5", {"dtype": "float16"}), ("ForTokenClassification", "distilbert", {"quantize": "int8"})],
)
def test_other_tasks_are_calibrated(head, kind, options, model_folder, package, capsys):
    with_tokenizer(
        model_folder,
        head,
        tiny_config(kind, **({"dim": 64, "hidden_dim": 64, "n_layers": 1, "n_heads": 2} if kind != "t5" else {})),
    )
    pt2onnx.export_pretrained(model_folder, package, calibration=TEXTS[:2], verify=True, **options)
    assert float(capsys.readouterr().out.partition(", or ")[2].split()[0]) < 0.1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("texts.txt", "\ufeffone é\r\n\r\ntwo\r\n"),
        ("texts.JSON", json.dumps(["one é", "two"])),
        ("texts.jsonl", '{"text": "one é"}\n"two"\n'),
    ],
)
def test_files_of_texts(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert calibration_items(tmp_path / name) == ["one é", "two"]


@pytest.mark.parametrize(("item", "message"), [("a text", "no tokenizer"), ([1, VOCABULARY], "the model's tokens")])
def test_an_item_that_does_not_fit(item, message, gpt2, model_folder, package):
    with pytest.raises(pt2onnx.BadInputError, match=f"item 1 of the calibration data.*{message}"):
        pt2onnx.export_pretrained(model_folder, package, quantize="int8", calibration=[[1, 2], item])
