"""A model's files: in a folder, or on the hub, from which only those that are needed are fetched."""

from __future__ import annotations

import fnmatch
import json
import os
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from pt2onnx._errors import bad_argument
from pt2onnx._pretrained.problems import bad_checkpoint, summary, unavailable

#: What goes into the package. A trainer's folder holds much else, which is not for publication.
SETTINGS = """config.json generation_config.json *processor_config.json tokenizer*.json tokenizer.model *vocab*.json
vocab*.txt merges.txt bpe.codes special_tokens_map.json added_tokens.json normalizer.json tekken.json spiece.model
spm.model sentencepiece*.model *.spm *.tiktoken chat_template.json chat_template.jinja modules.json
sentence_bert_config.json config_sentence_transformers.json""".split()
_NESTED_SETTINGS = ["[0-9]*_*/config.json", "additional_chat_templates/*.jinja"]
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_PICKLES = ("*.bin", "*.pt", "*.pth", "*.ckpt")


def read_json(path: Path, kind: type = dict) -> Any:
    try:
        contents = json.loads(path.read_text("utf-8"))  # As strictly as transformers reads it.
    except (OSError, ValueError, RecursionError) as error:
        raise bad_checkpoint(f"`{path}` cannot be read as JSON: {error}", "fetch or save the model again") from error
    if not isinstance(contents, kind):
        raise bad_checkpoint(f"`{path}` holds a {type(contents).__name__}, where a {kind.__name__} is expected")
    return contents


class Source:
    def __init__(self, name: str, revision: str | None, trusts_code: bool) -> None:
        self.name, self.trusts_code = name, trusts_code
        self._revision = revision
        self._is_local = os.path.isdir(name)
        if self._is_local and revision is not None:
            raise bad_argument(
                f"`{name}` is a folder, which has no revisions", "a revision goes with a name on the hub"
            )
        if os.path.exists(name) and not self._is_local:
            raise unavailable(f"`{name}` is a file", "give the model's folder, in which config.json lies")
        self.folder = Path(name)
        if not self._is_local:
            small = [*SETTINGS, *_NESTED_SETTINGS, _INDEX, *(["*.py"] if trusts_code else [])]
            self.folder = self._fetch(small, ignored=["onnx/*", "openvino/*", "coreml/*", "original/*"])
            self._revision = self.folder.name  # The commit, so that the weights belong to this configuration.
        if not (self.folder / "config.json").is_file():
            advice = "give a folder that save_pretrained wrote"
            if (self.folder / "adapter_config.json").exists():
                advice = "this is an adapter: merge it into its base with merge_and_unload(), and save that"
            raise unavailable(f"`{name}` has no config.json, so it is no model of transformers", advice)

    def _fetch(self, patterns: list[str], ignored: list[str] | None = None) -> Path:
        name = self.name
        try:
            return Path(
                huggingface_hub.snapshot_download(
                    name, revision=self._revision, allow_patterns=patterns, ignore_patterns=ignored
                )
            )
        except errors.HFValidationError as error:
            raise unavailable(f"there is no folder `{name}`, and that is not the name of a model on the hub") from error
        except errors.GatedRepoError as error:
            advice = "accept its terms on its page on the hub, then run `hf auth login` or set HF_TOKEN"
            raise unavailable(f"`{name}` is gated, and you have not been given access", advice) from error
        except errors.RevisionNotFoundError as error:
            raise unavailable(f"`{name}` has no revision `{self._revision}`") from error
        except errors.RepositoryNotFoundError as error:
            advice = "check the spelling; for a private model, run `hf auth login` or set HF_TOKEN"
            raise unavailable(f"there is no folder `{name}`, and the hub shows no such model", advice) from error
        except Exception as error:  # The hub's client passes on those of its HTTP library.
            responses = (getattr(item, "response", None) for item in (error, error.__cause__))
            status = next((response.status_code for response in responses if response is not None), None)
            if status in (401, 403, 404):  # A mirror does not say which of the above it is.
                what = f"`{name}`" + f" at `{self._revision}`" * bool(self._revision)
                advice = "check the spelling; for a private or gated model, run `hf auth login` or set HF_TOKEN"
                raise unavailable(
                    f"the hub has no model {what}, or denies it to you (HTTP {status})", advice
                ) from error
            advice = "run this again with the hub in reach: what has been downloaded is kept"
            raise unavailable(
                f"`{name}` is not wholly in the cache, and cannot be fetched: {summary(error)}", advice
            ) from error

    def file(self, name: str) -> Path:
        """A file of the model, fetched if need be. It may not exist."""
        return self._files([name])[0]

    def _files(self, names: list[str]) -> list[Path]:
        for name in names:
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise bad_checkpoint(f"`{self.name}` refers to `{name}`, which is outside its folder")
        if not self._is_local and not all((self.folder / name).is_file() for name in names):
            self._fetch([name.replace("[", "[[]") for name in names])
        return [self.folder / name for name in names]

    def fetch_weights(self) -> None:
        index = self.folder / _INDEX
        if (self.folder / _WEIGHTS).is_file() or not index.is_file():
            if not self.file(_WEIGHTS).is_file():
                raise self._no_weights()
            return
        shards = read_json(index).get("weight_map")
        if not isinstance(shards, dict) or not shards or not all(isinstance(name, str) for name in shards.values()):
            raise bad_checkpoint(f"`{index}` has no `weight_map` from tensors to files")
        paths = self._files(sorted(set(shards.values())))
        if missing := [path.name for path in paths if not path.is_file()]:
            raise bad_checkpoint(
                f"`{self.name}` lacks {len(missing)} of its {len(paths)} shards: {', '.join(missing[:3])}",
                "fetch or copy the model again",
            )
        if pickles := [path.name for path in paths if path.suffix != ".safetensors"]:
            raise bad_checkpoint(f"`{index}` names the shard `{pickles[0]}`, which is not a safetensors file")

    def _no_weights(self) -> Exception:
        names = os.listdir(self.folder)
        if self._is_local and not any(fnmatch.filter(names, pattern) for pattern in _PICKLES):
            advice = "fetch or copy the model again"
            return bad_checkpoint(f"`{self.name}` has no weights: neither {_WEIGHTS} nor {_INDEX}", advice)
        what = "has its weights only as a pickle" if self._is_local else f"has no {_WEIGHTS}, perhaps only a pickle"
        return bad_checkpoint(
            f"`{self.name}` {what}, which can run code and cannot be streamed",
            "if you trust it, load it with transformers and save_pretrained it, which writes safetensors",
        )

    def settings(self) -> list[Path]:
        """The files of the configuration, the tokenizer and the processors."""
        found = {path for pattern in (*SETTINGS, *_NESTED_SETTINGS) for path in self.folder.glob(pattern)}
        return sorted(path for path in found if path.is_file())

    def chats(self) -> bool:
        settings = self.folder / "tokenizer_config.json"
        return self.has("chat_template.*") or (settings.is_file() and "chat_template" in read_json(settings))

    def has(self, *patterns: str) -> bool:
        return any(next(self.folder.glob(pattern), None) for pattern in patterns)
