"""`--input` as people type it. tests/cpp/program has the spellings one by one."""

import json

import pytest
import torch
from torch import Tensor, nn

from harness import Written, assert_same, run_cli
from harness.capture import save

IDS, MASK = torch.full((1, 4), 7), torch.ones(1, 4, dtype=torch.int64)


class Two(nn.Module):
    def forward(self, input_ids, attention_mask):
        return input_ids * 10 + attention_mask


class MeanOverRows(nn.Module):
    def forward(self, x):
        return x.sum(2) / x.shape[2]


class Optionals(nn.Module):
    def forward(self, x: Tensor, bias: Tensor | None = None, scale: Tensor | None = None, times: int = 2):
        y = x if bias is None else x + bias
        return (y if scale is None else y * scale) * times


class Parts(nn.Module):
    def forward(self, parts: list[Tensor], pair: tuple[Tensor, Tensor]):
        return torch.cat(parts) * pair[0] - pair[1]


def saved(route, model, args, folder, dims=None):
    return save(route, model, args, dims or [tuple(arg.shape) for arg in args], folder)[0]


def convert(path, *specs, flags=(), status=0):
    done = run_cli("convert", path, *(f"--input={spec}" for spec in specs), *flags, status=status)
    return done.stderr if status else Written(path.with_suffix(".onnx"), done.stderr)


def inputs_of(written):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in written.graph.input}


@pytest.mark.parametrize("route", ["pt2", "scripted"])
def test_each_placeholder_is_an_axis_of_its_own(route, tmp_path):
    path = saved(route, MeanOverRows(), (torch.ones(2, 3, 4, 5),), tmp_path, [("n", 3, "h", "w")])
    x = torch.randn(2, 3, 8, 5)
    for unknown in ("?", "None", "*", "-1"):
        written = convert(path, f"x:fp32[{unknown},3,{unknown},{unknown}]")
        assert inputs_of(written) == {"x": ["x_dim0", 3, "x_dim2", "x_dim3"]}
        assert_same(written.run(x), MeanOverRows()(x))


@pytest.mark.parametrize("route", ["pt2", "scripted"])
def test_an_inputs_own_name_describes_that_input(route, tmp_path):
    path = saved(route, Two(), (IDS, MASK), tmp_path)
    for first, second, names in [
        ("attention_mask", "input_ids", ["input_ids", "attention_mask"]),
        ("attention_mask", "ids", ["ids", "attention_mask"]),
        ("mask", "input_ids", ["input_ids", "mask"]),
    ]:
        written = convert(path, f"{first}:int64[1,4]", f"{second}:int64[1,4]")
        assert list(inputs_of(written)) == names
        assert_same(written.run(IDS, MASK), Two()(IDS, MASK))


def test_one_input_of_several_can_be_pinned(tmp_path):
    class Capitals(nn.Module):
        def forward(self, A, B):
            return A.sum() - B.sum()

    path = saved("pt2", Capitals(), (torch.ones(2), torch.ones(3)), tmp_path, [("n",), ("m",)])
    assert inputs_of(convert(path, "B:[7]")) == {"A": ["A_dim0"], "B": [7]}
    keywords = {"A": torch.ones(2), "B": torch.ones(3)}
    torch.export.save(torch.export.export(Capitals(), (), keywords), path)
    assert inputs_of(convert(path, "B"))["B"] == [3]


@pytest.mark.parametrize(
    "specs",
    [["1x4", "1,4"], ["attention_mask:1x4,input_ids:1x4"], ["[1,4]i64,[1,4]i64"], ["inputshape=[1,4],[1,4]"]],
    ids=" ".join,
)
def test_other_converters_shapes(specs, tmp_path):
    path = saved("pt2", Two(), (IDS.repeat(2, 1), MASK.repeat(2, 1)), tmp_path, [("n", 4)] * 2)
    assert inputs_of(convert(path, *specs)) == {"input_ids": [1, 4], "attention_mask": [1, 4]}


def test_a_dtype_is_never_guessed(tmp_path):
    path = saved("scripted", Two(), (IDS, MASK), tmp_path)
    assert "--input 'input_ids:float32[1,4]'" in convert(path, "1x4", "1x4", status=2)
    torch.save((IDS, MASK), tmp_path / "args.pt")
    written = convert(path, "?x4", "?x4", flags=["--example-inputs", tmp_path / "args.pt"])
    assert_same(written.run(IDS, MASK), Two()(IDS, MASK))


def test_a_name_reaches_past_other_optional_parameters(tmp_path):
    x, scale = torch.arange(3.0), torch.full((3,), 5.0)
    path = saved("scripted", Optionals(), (x,), tmp_path)
    assert_same(convert(path, "scale:float32[3]", "x:float32[3]").run(x, scale), Optionals()(x, scale=scale))
    assert_same(convert(path, "x:float32[3]", "times:int64[]").run(x, torch.tensor(7)), x * 7)
    for example in [(x,), (x, None, None, 4)]:
        torch.save(example, tmp_path / "args.pt")
        written = convert(path, "times", "scale:float32[3]", flags=["--example-inputs", tmp_path / "args.pt"])
        assert_same(written.run(x, scale, torch.tensor(7)), x * scale * 7)


def test_items_of_containers_have_names_too(tmp_path):
    torch.jit.script(Parts()).save(path := tmp_path / "model.pt")
    sizes = {"pair_1": 5, "parts_1": 3, "pair_0": 1, "parts_0": 2}
    written = convert(path, *(f"{name}:float32[{size}]" for name, size in sizes.items()))
    assert list(inputs_of(written).items()) == [("parts_0", [2]), ("parts_1", [3]), ("pair_0", [1]), ("pair_1", [5])]


def test_a_number_keeps_the_dtype_that_it_was_exported_with(tmp_path):
    class Repeats(nn.Module):
        def forward(self, x, n):
            return x.repeat(n)

    program = torch.export.export(Repeats(), (torch.ones(2), 3), dynamic_shapes=(None, torch.export.Dim.DYNAMIC))
    torch.export.save(program, path := tmp_path / "model.pt2")
    assert "exported as int64" in convert(path, "n:int32[]", status=2)
    report = json.loads(run_cli("inspect", path, "--input", "n:int64[]", "--input", "a", "--json").stdout)
    assert [port["name"] for port in report["inputs"]] == ["a", "n"]


def test_a_name_for_an_axis_that_is_tied_is_not_dropped_in_silence(tmp_path):
    path = saved("pt2", Two(), (IDS.repeat(2, 1), MASK.repeat(2, 1)), tmp_path, [("n", 4)] * 2)
    assert "unused-option" not in convert(path, "[n,4]", "[n,4]").stderr
    assert "unused-option" not in convert(path, "[?,4]", "[?,4]").stderr
    assert "no axis is called `m`" in convert(path, "[n,4]", "[m,4]").stderr
