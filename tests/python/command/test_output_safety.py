"""Whatever goes wrong, earlier files stay whole and nothing is left lying about."""

import os
import resource
import stat

import pytest

from harness import Written, run_cli


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out.onnx").write_text("an earlier model")
    (tmp_path / "out.onnx.data").write_text("its weights")
    return tmp_path / "out.onnx"


@pytest.mark.parametrize("flags", [[], ["--external-data"]])
def test_a_write_that_runs_out_of_room_changes_nothing(tied, earlier, flags):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = contents(earlier.parent)
    done = run_cli("convert", tied[1], "-o", earlier, *flags, status=2, preexec_fn=limit_file_size)
    assert "cannot write" in done.stderr
    assert contents(earlier.parent) == before


def test_a_damaged_weight_changes_nothing(tied, earlier):
    damaged = bytearray(tied[1].read_bytes())
    damaged[damaged.index(tied[0].embed.weight[300].numpy().tobytes())] ^= 1
    (earlier.parent / "damaged.pt2").write_bytes(damaged)
    before = contents(earlier.parent)
    assert "checksum" in run_cli("convert", earlier.parent / "damaged.pt2", "-o", earlier, status=2).stderr
    assert contents(earlier.parent) == before


def test_the_data_stays_when_the_model_cannot_be_written(tied, earlier):
    earlier.unlink()
    earlier.mkdir()
    run_cli("convert", tied[1], "-o", earlier, "--external-data", status=2)
    assert sorted(os.listdir(earlier.parent)) == ["out.onnx", "out.onnx.data"]
    assert earlier.with_name("out.onnx.data").read_text() == "its weights"


def test_a_success_replaces_both_files_and_keeps_their_permissions(tied, earlier):
    earlier.chmod(0o600)
    run_cli("convert", tied[1], "-o", earlier, "--external-data")
    assert Written(earlier).op_types
    assert sorted(os.listdir(earlier.parent)) == ["out.onnx", "out.onnx.data"]
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o600


def test_the_input_is_never_written_over(small):
    os.link(small, small.with_name("hard.onnx"))
    os.link(small, small.with_name("beside.onnx.data"))
    small.with_name("soft.onnx").symlink_to(small)
    before = contents(small.parent)
    for name in (small.name, "hard.onnx", "soft.onnx", "beside.onnx"):
        assert "would destroy" in run_cli("convert", small, "-o", small.with_name(name), status=2).stderr
    assert contents(small.parent) == before


def test_a_link_is_written_through(small, tmp_path):
    (tmp_path / "link.onnx").symlink_to("target.onnx")
    run_cli("convert", small, "-o", tmp_path / "link.onnx")
    assert (tmp_path / "link.onnx").is_symlink()
    assert Written(tmp_path / "target.onnx").op_types


def test_a_pipe_is_written_directly(small, tmp_path):
    run_cli("convert", small)
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        run_cli("convert", small, "-o", pipe)
        assert reader.read() == (tmp_path / "model.onnx").read_bytes()


def test_a_missing_folder_is_named(small, tmp_path):
    assert "nowhere" in run_cli("convert", small, "-o", tmp_path / "nowhere" / "out.onnx", status=2).stderr
