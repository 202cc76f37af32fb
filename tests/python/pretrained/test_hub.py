"""What is asked of the hub's client, and what becomes of its errors. A stand-in serves a folder."""

import fnmatch
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import errors

import pt2onnx
from harness.tiny_models import assert_generates, saved
from pt2onnx._pretrained.folder import files_in


def test_only_what_is_needed_is_fetched_and_all_from_one_commit(model_folder, package, tmp_path, monkeypatch):
    model = saved(model_folder, "ForCausalLM", "gpt2", max_shard_size="100KB")
    needed, snapshot, revisions = files_in(model_folder), tmp_path / "c0ffee", []
    for name in ("pytorch_model.bin", "consolidated.safetensors", "modeling.py"):
        (model_folder / name).touch()

    def download(name, revision, allow_patterns, ignore_patterns):
        revisions.append(revision)
        snapshot.mkdir(exist_ok=True)
        for file in (file for pattern in allow_patterns for file in fnmatch.filter(files_in(model_folder), pattern)):
            shutil.copyfile(model_folder / file, snapshot / file)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    pt2onnx.export_pretrained("someone/model", package, revision="v2")
    assert (files_in(snapshot), revisions) == (needed, ["v2", "c0ffee"])
    assert_generates(package, model)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (errors.GatedRepoError, "is gated"),
        (errors.RepositoryNotFoundError, "no such model"),
        (errors.RevisionNotFoundError, "has no revision `v2`"),
        (errors.LocalEntryNotFoundError, "not wholly in the cache"),
        (errors.HFValidationError, "there is no folder"),
    ],
)
def test_the_hubs_errors_are_explained(kind, message, package, monkeypatch):
    def download(*_, **__):
        raise kind.__new__(kind)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(pt2onnx.BadInputError, match=rf"\[model-unavailable\].*{message}"):
        pt2onnx.export_pretrained("someone/model", package, revision="v2")
    assert not package.exists()


def test_a_mirror_that_only_gives_a_status(package, monkeypatch):
    def download(*_, **__):
        cause = OSError()
        cause.response = SimpleNamespace(status_code=403)
        raise errors.LocalEntryNotFoundError("") from cause

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(pt2onnx.BadInputError, match=r"has no model `someone/model`.*HTTP 403"):
        pt2onnx.export_pretrained("someone/model", package)
