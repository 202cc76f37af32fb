"""Weights stream from their files, and what is wrong with the files is named."""

import json
import os

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import pt2onnx
from harness.tiny_models import assert_close, assert_generates, run, saved, session_of, tiny_config
from pt2onnx._pretrained import loading
from pt2onnx._pretrained.unread import Unread, UnreadFile


@pytest.fixture
def reads(monkeypatch):
    """Has every matrix count as large, and lists the shapes of the tensors that are read all the same."""
    shapes, read = [], Unread.read
    monkeypatch.setattr(loading, "MOST_READ_ELEMENTS", 0)
    monkeypatch.setattr(Unread, "read", lambda self: shapes.append(self.shape) or read(self))
    return shapes


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mixtral", {"dtype": torch.bfloat16, "max_shard_size": "20KB"}),  # Its experts are joined and stacked.
        ("gpt_neox", {"dtype": torch.float16}),  # Its head is renamed.
        ("gpt2", {}),  # Its head is tied.
    ],
)
def test_no_matrix_is_loaded(kind, options, reads, model_folder, package):
    model = saved(model_folder, "ForCausalLM", kind, **options)
    pt2onnx.export_pretrained(model_folder, package)
    assert reads and all(len(shape) < 2 for shape in reads)
    assert_generates(package, model)


def test_convolutions_and_tables_of_positions_stream(reads, model_folder, package):
    model = saved(model_folder, "ForImageClassification", tiny_config("vit", image_size=16, patch_size=8))
    pt2onnx.export_pretrained(model_folder, package)
    pixels = torch.randn(1, 3, 16, 16)
    assert_close(run(session_of(package), {"pixel_values": pixels})[0], model(pixels).logits)


def test_python_never_takes_an_imitation_for_a_weights_value(reads, gpt2, model_folder, package, monkeypatch):
    forward = transformers.models.gpt2.modeling_gpt2.GPT2MLP.forward

    def scaled(self, hidden):
        return forward(self, hidden) * self.c_fc(torch.ones(1, 32)).abs().mean().item()

    monkeypatch.setattr(transformers.models.gpt2.modeling_gpt2.GPT2MLP, "forward", scaled)
    pt2onnx.export_pretrained(model_folder, package)
    assert_generates(package, gpt2)


@pytest.mark.parametrize("is_same", [True, False])
def test_tied_weights_that_are_both_stored(is_same, reads, gpt2, model_folder, package):
    weights = load_file(model_folder / "model.safetensors")
    weights["lm_head.weight"] = weights["transformer.wte.weight"] + (0 if is_same else 0.1 * torch.randn(32))
    save_file(weights, model_folder / "model.safetensors")
    pt2onnx.export_pretrained(model_folder, package)
    assert all(len(shape) < 2 for shape in reads)
    assert_generates(package, transformers.AutoModelForCausalLM.from_pretrained(model_folder).requires_grad_(False))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t["a"].T.contiguous().float(),
        lambda t: torch.stack([t["a"], t["b"]], -1).flatten(1),
        lambda t: torch.cat([t["a"], t["b"].T.reshape(6, 4)]).chunk(3, 1)[1],
        lambda t: t["a"].view(3, 2, 4).transpose(0, 1).reshape(6, 4)[1::2],
        lambda t: torch.cat([t["a"].unbind()[2], t["odd"].to(torch.bfloat16)]),
        lambda t: t["a"][torch.tensor([4, 0])] * 2,
        lambda t: torch.cat([t["scalar"][None], t["empty"]]),
    ],
)
def test_unread_tensors_move_as_others_do(change, tmp_path):
    tensors = {name: torch.randn(6, 4).bfloat16() for name in "ab"}
    tensors |= {"odd": torch.arange(3, dtype=torch.int8), "scalar": torch.tensor(2.0), "empty": torch.zeros(0)}
    save_file(tensors, tmp_path / "weights")
    actual = change(UnreadFile(str(tmp_path / "weights")).tensors)
    torch.testing.assert_close(actual.read() if isinstance(actual, Unread) else actual, change(tensors), rtol=0, atol=0)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def first_shard(folder):
    return min(folder.glob("*.safetensors"))


def only_a_pickle(folder):
    for path in folder.glob("*.safetensors*"):
        path.unlink()
    (folder / "pytorch_model.bin").write_bytes(b"")


@pytest.mark.parametrize(
    ("damage", "code", "message"),
    [
        (lambda f: first_shard(f).unlink(), "bad-checkpoint", r"lacks 1 of its \d+ shards: model-00001"),
        (lambda f: os.truncate(first_shard(f), first_shard(f).stat().st_size - 9), "bad-checkpoint", "cut short"),
        (lambda f: first_shard(f).write_text("version https://git-lfs"), "bad-checkpoint", "Git LFS"),
        (only_a_pickle, "bad-checkpoint", "only as a pickle"),
        (lambda f: (f / "model.safetensors.index.json").unlink(), "bad-checkpoint", "has no weights"),
        (
            lambda f: edit_json(f / "model.safetensors.index.json", weight_map={"a": "../x"}),
            "bad-checkpoint",
            "outside",
        ),
        (lambda f: (f / "config.json").write_text("{"), "bad-checkpoint", "JSON"),
        (lambda f: (f / "config.json").unlink(), "model-unavailable", "no config.json"),
        (lambda f: edit_json(f / "config.json", n_inner=64), "bad-checkpoint", r"c_fc.* has the shape"),
        (lambda f: edit_json(f / "config.json", n_layer=3), "bad-checkpoint", r"lacks 12 of the weights.*h\.2\."),
        (
            lambda f: edit_json(f / "config.json", quantization_config={"bits": 4}),
            "bad-checkpoint",
            "already quantized",
        ),
        (lambda f: edit_json(f / "config.json", model_type="tomorrow"), "unsupported-task", "does not know"),
        (lambda f: edit_json(f / "config.json", architectures=["GPT2DoubleHeadsModel"]), "unsupported-task", "--task"),
    ],
)
def test_what_is_wrong_is_named(damage, code, message, model_folder, package):
    saved(model_folder, "ForCausalLM", "gpt2", max_shard_size="100KB")
    damage(model_folder)
    with pytest.raises(pt2onnx.Error, match=f"(?s){message}") as caught:
        pt2onnx.export_pretrained(model_folder, package)
    assert caught.value.diagnostics[0].code == code
    assert os.listdir(package.parent) == ["model"]


def test_a_configuration_with_a_byte_order_mark(gpt2, model_folder, package):
    path = model_folder / "config.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    with pytest.raises(pt2onnx.BadInputError, match=r"config\.json.*BOM"):
        pt2onnx.export_pretrained(model_folder, package)


OWN_CODE = """
import pathlib, transformers
pathlib.Path({witness!r}).touch()
class OwnConfig(transformers.GPT2Config):
    model_type = "own"
class OwnModel(transformers.GPT2LMHeadModel):
    config_class = OwnConfig
"""


def test_a_models_own_code_runs_only_when_it_is_trusted(gpt2, model_folder, package, tmp_path, monkeypatch):
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    (model_folder / "own.py").write_text(OWN_CODE.format(witness=str(tmp_path / "ran")))
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    edit_json(model_folder / "config.json", model_type="own", architectures=["OwnModel"], auto_map=classes)
    with pytest.raises(pt2onnx.ConversionError, match="--trust-remote-code"):
        pt2onnx.export_pretrained(model_folder, package)
    assert not (tmp_path / "ran").exists()
    pt2onnx.export_pretrained(model_folder, package, trust_remote_code=True)
    assert_generates(package, gpt2)
