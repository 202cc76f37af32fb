"""Whatever goes wrong, earlier files stay whole and nothing is left lying about."""

import os
import resource
import shutil
import stat
import subprocess
import tempfile
import time

import onnx
import pytest
from google.protobuf.message import DecodeError

from harness import ARCHIVES, Written, run_cli
from harness.command import program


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
    assert [stat.S_IMODE(path.stat().st_mode) for path in earlier.parent.iterdir()] == [0o600, 0o600]


def test_data_that_is_no_longer_used_is_mentioned(tied, earlier):
    assert "warning[stale-data]" in run_cli("convert", tied[1], "-o", earlier).stderr
    assert earlier.with_name("out.onnx.data").read_text() == "its weights"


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


def test_no_other_input_is_written_over(small):
    example = shutil.copy(ARCHIVES / "nested.inputs.pt", small.parent)
    (functions := small.with_name("ops.txt")).write_text('<domain: "a"> f (x) => (y) { y = Neg(x) }')
    for flag, path in (("--example-inputs", example), ("--lowerings", functions)):
        assert "would destroy" in run_cli("convert", small, flag, path, "-o", path, status=2).stderr


def test_the_data_of_a_link_lies_beside_its_target(tied, earlier):
    (link := earlier.with_name("latest.onnx")).symlink_to(earlier.name)
    run_cli("convert", tied[1], "-o", link, "--external-data")
    assert sorted(os.listdir(earlier.parent)) == ["latest.onnx", "out.onnx", "out.onnx.data"]
    assert onnx.load(link) == onnx.load(earlier)


def test_a_link_from_another_folder_needs_a_way_to_the_data(tied, earlier):
    before = contents(earlier.parent)
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(earlier, link := f"{folder}/out.onnx")
        assert "another folder" in run_cli("convert", tied[1], "-o", link, "--external-data", status=2).stderr
        assert contents(earlier.parent) == before
        os.symlink(f"{earlier}.data", f"{link}.data")
        run_cli("convert", tied[1], "-o", link, "--external-data")
        assert os.path.islink(f"{link}.data")
    assert Written(earlier).op_types


def test_another_models_data_is_not_written_through_a_link(tied, earlier):
    earlier.with_name("new.onnx.data").symlink_to("out.onnx.data")
    run_cli("convert", tied[1], "-o", earlier.with_name("new.onnx"), "--external-data")
    assert earlier.with_name("out.onnx.data").read_text() == "its weights"
    assert Written(earlier.with_name("new.onnx")).op_types


def test_whoever_holds_an_empty_file_open_sees_the_model(small):
    run_cli("convert", small)
    with tempfile.NamedTemporaryFile(dir=small.parent) as named, tempfile.TemporaryFile(dir=small.parent) as nameless:
        run_cli("convert", small, "-o", named.name)
        run_cli("convert", small, "-o", f"/dev/fd/{nameless.fileno()}", pass_fds=[nameless.fileno()])
        assert named.read() == nameless.read() == small.with_suffix(".onnx").read_bytes()
    assert sorted(os.listdir(small.parent)) == ["model.onnx", "model.pt2"]


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_gets_the_model_alone(small, name):
    command = [program(), "convert", small, "-o", name]
    piped = subprocess.run(command, capture_output=True, check=True, cwd=small.parent)
    assert os.listdir(small.parent) == [small.name]
    assert piped.stderr.startswith(b"Wrote")
    with open(redirected := small.with_name("redirected"), "wb") as file:
        subprocess.run(command, stdout=file, check=True)
    run_cli("convert", small)
    assert piped.stdout == redirected.read_bytes() == small.with_suffix(".onnx").read_bytes()


def test_what_would_spoil_standard_output_is_refused(small):
    assert "--json" in run_cli("convert", small, "-o", "-", "--json", status=2).stderr
    assert "stream" in run_cli("convert", small, "-o", "-", "--external-data", status=2).stderr
    merged = subprocess.run([program(), "convert", small, "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert (merged.returncode, merged.stdout[:5]) == (2, b"error")


@pytest.mark.parametrize("arguments", [["inspect", "model.pt2", "--json"], ["ops"], ["--help"]])
def test_a_result_that_cannot_be_printed_is_a_failure(small, arguments):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([program(), *arguments], stdout=full, stderr=subprocess.PIPE, cwd=small.parent)
    assert done.returncode == 2
    assert b"standard output" in done.stderr


def overwrite_a_weight(path):
    time.sleep(0.05)  # File systems keep the time of a change in ticks.
    with open(path, "r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"other values")


@pytest.mark.parametrize("change", [overwrite_a_weight, lambda path: os.truncate(path, 0)], ids=["written", "cut"])
@pytest.mark.parametrize("flags", [[], ["--dtype", "float16"]], ids=["copied", "computed"])
def test_an_input_that_changes_gives_no_model(tied, tmp_path, change, flags):
    """A full pipe holds the command still in mid-write."""
    model = shutil.copyfile(tied[1], tmp_path / "model.pt2")
    command = [program(), "convert", model, "-o", "-", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        start = process.stdout.read(100)
        change(model)
        written, errors = start + process.stdout.read(), process.stderr.read()
    assert process.returncode == 2
    assert b"changed while it was being read" in errors
    with pytest.raises(DecodeError):
        onnx.load_from_string(written)
