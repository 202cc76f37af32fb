"""The tasks other than text generation, each at other sizes than it was recorded with."""

import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

import pt2onnx
from harness.tiny_models import VOCABULARY, assert_close, converse, empty_state, run, saved, session_of, tiny_config
from pt2onnx._pretrained import graphs

IMAGES = {"image_size": 32, "patch_size": 8}
BACKBONE = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
WAVES = {"conv_dim": [8, 8], "conv_stride": [5, 4], "conv_kernel": [10, 4], "num_conv_pos_embedding_groups": 2}


def texts():
    mask = (torch.arange(11) < torch.tensor([[11], [4], [8]])).long()
    return {"input_ids": torch.randint(3, VOCABULARY, (3, 11)), "attention_mask": mask}


def typed_texts():
    return texts() | {"token_type_ids": torch.randint(2, (3, 11))}


def pictures(*sizes):
    return lambda: {"pixel_values": torch.randn(3, 3, *sizes)}


def padded_pictures():
    return {"pixel_values": torch.randn(1, 3, 50, 70), "pixel_mask": (torch.arange(70) < 45).long().repeat(1, 50, 1)}


def detr():
    return tiny_config("detr", backbone_config=transformers.ResNetConfig(**BACKBONE), num_queries=5)


def sweep(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


@pytest.mark.parametrize(
    ("task", "head", "config", "inputs"),
    [
        ("feature-extraction", "", lambda: "bert", typed_texts),
        ("fill-mask", "ForMaskedLM", lambda: "bert", typed_texts),
        ("text-classification", "ForSequenceClassification", lambda: "gpt2", texts),
        ("token-classification", "ForTokenClassification", lambda: "bert", typed_texts),
        ("question-answering", "ForQuestionAnswering", lambda: "bert", typed_texts),
        (
            "multiple-choice",
            "ForMultipleChoice",
            lambda: "bert",
            lambda: {k: x[None] for k, x in typed_texts().items()},
        ),
        ("image-classification", "ForImageClassification", lambda: tiny_config("vit", **IMAGES), pictures(32, 32)),
        (
            "image-classification",
            "ForImageClassification",
            lambda: transformers.ResNetConfig(**BACKBONE),
            pictures(41, 57),
        ),
        ("object-detection", "ForObjectDetection", detr, padded_pictures),
        (
            "automatic-speech-recognition",
            "ForCTC",
            lambda: tiny_config("wav2vec2", **WAVES),
            lambda: {"input_values": torch.randn(1, 900)},
        ),
        sweep(
            "audio-classification",
            "ForAudioClassification",
            lambda: tiny_config("wav2vec2", **WAVES),
            lambda: {"input_values": torch.randn(1, 900)},
        ),
        sweep("image-segmentation", "ForSemanticSegmentation", transformers.SegformerConfig, pictures(64, 160)),
        sweep("depth-estimation", "ForDepthEstimation", transformers.GLPNConfig, pictures(64, 160)),
    ],
)
def test_a_model_that_runs_once(task, head, config, inputs, model_folder, package):
    model = saved(model_folder, head, config())
    pt2onnx.export_pretrained(model_folder, package)
    assert json.loads((package / "config.json").read_text())["pt2onnx"]["task"] == task
    session, given = session_of(package), inputs()
    expected = model(**given)
    assert [port.name for port in session.get_inputs()] == list(given)
    for port, actual in zip(session.get_outputs(), run(session, given), strict=True):
        assert_close(actual, expected[port.name])


def test_sizes_that_cannot_be_dynamic_are_fixed_with_a_warning(model_folder, package, monkeypatch):
    model = saved(model_folder, "ForImageClassification", transformers.ResNetConfig(**BACKBONE, image_size=48))
    forward = transformers.ResNetForImageClassification.forward

    def through_numpy(self, pixel_values, **options):
        return forward(self, pixel_values * float(np.sqrt(np.arange(pixel_values.shape[2]).sum())), **options)

    monkeypatch.setattr(transformers.ResNetForImageClassification, "forward", through_numpy)
    with pytest.warns(pt2onnx.ConversionWarning) as caught:
        report = pt2onnx.export_pretrained(model_folder, package)["onnx/model.onnx"]
    assert [warning.message.diagnostic.code for warning in caught] == ["fixed-sizes"]
    assert report.inputs[0].shape == (graphs.BATCH, 3, 48, 48)
    given = pictures(48, 48)()
    assert_close(run(session_of(package), given)[0], model(**given).logits)


def test_another_task_of_the_same_weights(model_folder, package):
    model = saved(model_folder, "ForMaskedLM", "bert")
    pt2onnx.export_pretrained(model_folder, package, "Feature Extraction")
    given = typed_texts()
    assert_close(run(session_of(package), given)[0], model.bert(**given).last_hidden_state)


def save_pooling(folder, pooling, *later):
    kinds = ["Transformer", "Pooling", *later]
    modules = [
        {"path": f"{i}_{kind}" * bool(i), "type": f"sentence_transformers.models.{kind}"}
        for i, kind in enumerate(kinds)
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(pooling))


def test_each_pooling_mode_and_the_modules_after_it(model_folder, package):
    model = saved(model_folder, "", "bert")
    modes = ["mean", "cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"]
    save_pooling(model_folder, {"pooling_mode": modes}, "Dense", "Normalize")
    dense = torch.nn.Linear(6 * 32, 10).requires_grad_(False)
    (model_folder / "2_Dense").mkdir()
    (model_folder / "2_Dense" / "config.json").write_text('{"activation_function": "torch.nn.modules.activation.Tanh"}')
    save_file(
        {"linear.weight": dense.weight, "linear.bias": dense.bias}, model_folder / "2_Dense" / "model.safetensors"
    )
    pt2onnx.export_pretrained(model_folder, package)

    given = typed_texts()
    _, embeddings = run(session_of(package), given)
    for states, count, actual in zip(model(**given)[0], given["attention_mask"].sum(1), embeddings, strict=True):
        own, places = states[:count], torch.arange(1.0, count + 1)
        pooled = [own.mean(0), own[0], own.amax(0), own[-1], places @ own / places.sum(), own.sum(0) / count.sqrt()]
        assert_close(actual, torch.nn.functional.normalize(dense(torch.cat(pooled)).tanh(), dim=0))


def test_pooling_as_older_versions_write_it(model_folder, package):
    model = saved(model_folder, "", "bert")
    save_pooling(model_folder, {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False})
    pt2onnx.export_pretrained(model_folder, package)
    given = typed_texts()
    assert_close(run(session_of(package), given)[1], model(**given)[0][:, 0])


@pytest.mark.parametrize(
    ("pooling", "later", "message"),
    [({}, ["LSTM"], "LSTM"), ({"pooling_mode": "median"}, [], "median"), ({"include_prompt": False}, [], "prompt")],
)
def test_pooling_that_is_not_supported(pooling, later, message, model_folder, package):
    saved(model_folder, "", "bert")
    save_pooling(model_folder, pooling, *later)
    with pytest.raises(pt2onnx.ConversionError, match=rf"\[unsupported-task\].*{message}"):
        pt2onnx.export_pretrained(model_folder, package)


def whisper():
    return tiny_config(
        "whisper", num_mel_bins=8, max_source_positions=10, suppress_tokens=None, begin_suppress_tokens=None
    )


def captioner():
    parts = tiny_config("vit", **IMAGES), tiny_config("gpt2")
    return transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(*parts)


@pytest.mark.parametrize(
    ("head", "config", "inputs"),
    [
        ("ForSeq2SeqLM", lambda: "t5", texts),
        ("ForSpeechSeq2Seq", whisper, lambda: {"input_features": torch.randn(3, 8, 20)}),
        ("ForImageTextToText", captioner, pictures(32, 32)),
        *(sweep("ForSeq2SeqLM", lambda kind=kind: kind, texts) for kind in ("bart", "mt5", "pegasus", "m2m_100")),
    ],
)
def test_an_encoder_with_a_decoder(head, config, inputs, model_folder, package):
    model = saved(model_folder, head, config())
    pt2onnx.export_pretrained(model_folder, package, verify=True)
    given, ids = inputs(), torch.randint(3, VOCABULARY, (3, 6))
    expected = model(**given, decoder_input_ids=ids, use_cache=False).logits

    (encoded,) = run(session_of(package, "encoder_model"), given)
    decoder = session_of(package, "decoder_model_merged")
    state = empty_state(decoder, 3)
    assert list(state)[:4] == [f"past_key_values.0.{a}.{b}" for a in ("decoder", "encoder") for b in ("key", "value")]
    fixed = {"encoder_hidden_states": encoded, "encoder_attention_mask": given.get("attention_mask")}
    for start, end in ((0, 1), (1, 2), (2, 5), (5, 6)):
        step = {"input_ids": ids[:, start:end], "use_cache_branch": [start > 0]}
        logits, *present = run(decoder, fixed | step | state)
        state = dict(zip(state, present, strict=True))
        assert_close(logits[:, -1], expected[:, end - 1])


def test_images_and_text(model_folder, package):
    parts = {"vision_config": tiny_config("clip_vision_model", **IMAGES), "text_config": tiny_config("llama")}
    model = saved(model_folder, "ForImageTextToText", transformers.LlavaConfig(**parts, image_token_index=3))
    pt2onnx.export_pretrained(model_folder, package, verify=True)
    ids, pixels = torch.randint(4, VOCABULARY, (1, 40)), torch.randn(2, 3, 32, 32)
    ids[0, 2:18] = ids[0, 20:36] = 3

    embeddings = torch.from_numpy(run(session_of(package, "embed_tokens"), {"input_ids": ids})[0])
    embeddings[ids == 3] = torch.from_numpy(run(session_of(package, "vision_encoder"), {"pixel_values": pixels})[0])
    actual = converse(session_of(package, "decoder_model_merged"), embeddings, (38, 1, 1))
    assert_close(actual, model(input_ids=ids, pixel_values=pixels).logits[:, 37:])


@pytest.mark.sweep
def test_an_image_in_any_number_of_tiles(model_folder, package):
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, **IMAGES}
    config = transformers.Idefics3Config(
        vision_config=vision, text_config=tiny_config("llama"), image_token_id=3, pad_token_id=0
    )
    model = saved(model_folder, "ForImageTextToText", config)
    pt2onnx.export_pretrained(model_folder, package)
    pixels = torch.randn(1, 3, 3, 32, 32)
    (features,) = run(session_of(package, "vision_encoder"), {"pixel_values": pixels})
    assert_close(features, torch.cat(model.get_image_features(pixels).pooler_output))


@pytest.mark.sweep
def test_an_image_whose_tokens_all_see_each_other(model_folder, package):
    parts = {"vision_config": tiny_config("siglip_vision_model", **IMAGES), "text_config": tiny_config("gemma3_text")}
    config = transformers.Gemma3Config(**parts, image_token_index=3, mm_tokens_per_image=4)
    model = saved(model_folder, "ForImageTextToText", config)
    pt2onnx.export_pretrained(model_folder, package, verify=True)
    ids, pixels = torch.tensor([[9, 3, 3, 3, 3, 20, 21]]), torch.randn(1, 3, 32, 32)
    given = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "token_type_ids": (ids == 3).long()}
    given |= {"position_ids": torch.arange(7)[None], "pixel_values": pixels}
    expected = model(**given).logits[:, -1:]

    given["inputs_embeds"] = torch.from_numpy(run(session_of(package, "embed_tokens"), given)[0])
    given["inputs_embeds"][ids == 3] = torch.from_numpy(run(session_of(package, "vision_encoder"), given)[0])
    decoder = session_of(package, "decoder_model_merged")
    assert_close(run(decoder, given | empty_state(decoder, 1))[0], expected)
