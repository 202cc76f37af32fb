"""Puts a package in its place only once it is whole. An earlier package's files go, and other files stay."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from pt2onnx._errors import BadInputError, Diagnostic, bad_argument

#: The entry of config.json that lists the package's files, and the version of its form.
MANIFEST, MANIFEST_VERSION = "pt2onnx", 1
_STAGE = ".pt2onnx-partial"


def require_fit(folder: Path, source: Path | None) -> None:
    if os.path.lexists(folder) and not folder.is_dir():
        raise bad_argument(f"`{folder}` is not a folder", "a package is a folder: choose another name")
    has_weights = any(next(folder.glob(pattern), None) for pattern in ("*.safetensors", "pytorch_model*.bin"))
    if folder.is_dir() and (
        (source and folder.samefile(source)) or (has_weights and (folder / "config.json").exists())
    ):
        raise bad_argument(
            f"`{folder}` holds a PyTorch model, whose files the package would replace", "choose another folder"
        )


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _earlier_files(folder: Path) -> list[str]:
    try:
        manifest = json.loads((folder / "config.json").read_bytes())[MANIFEST]
        names = manifest["files"] if manifest["version"] == MANIFEST_VERSION else []
        return [name for name in names if (folder / name).parent.resolve().is_relative_to(folder.resolve())]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _exchange(new: Path, old: Path, folder: Path) -> None:
    """config.json leaves first and comes last, so that a mixture never looks like a package. A failure undoes all."""
    coming = sorted(files_in(new), key=lambda name: name == "config.json")
    going = dict.fromkeys([*reversed(coming), *_earlier_files(folder)])
    moves = [(folder / name, old / str(number)) for number, name in enumerate(going)]
    moves = [move for move in moves if move[0].is_file() or move[0].is_symlink()]
    moves += [(new / name, folder / name) for name in coming]
    old.mkdir()
    begun = 0
    try:
        for origin, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            begun += 1
            origin.rename(destination)
    except BaseException:
        for origin, destination in reversed(moves[:begun]):
            if not os.path.lexists(origin):
                destination.rename(origin)
        raise


@contextlib.contextmanager
def _alone_in(stage: Path, folder: Path) -> Iterator[None]:
    """Clears what a killed export has left there."""
    stage.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(stage / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise bad_argument(f"another export is writing to `{folder}`") from None
    try:
        with held:
            for name in ("new", "old"):
                shutil.rmtree(stage / name, ignore_errors=True)
            yield
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write to. An existing one may be a mount or someone's working folder, so it stays."""
    exists = folder.is_dir()
    stage = folder / _STAGE if exists else folder.with_name(f".{folder.name[:40]}{_STAGE}")
    try:
        with _alone_in(stage, folder):
            (stage / "new").mkdir()
            yield stage / "new"
            _exchange(stage / "new", stage / "old", folder) if exists else (stage / "new").rename(folder)
    except OSError as error:
        message = f"cannot write `{folder}`: {error.strerror or error}"
        raise BadInputError([Diagnostic("error", "bad-file", message)]) from error
