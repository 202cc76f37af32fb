"""Inputs, outputs, state, and what the user is told."""

import copy

import pytest
import torch
from torch import Tensor, nn
from torch.export import Dim

from harness import Written, assert_same, convert, f32, refusal, run_cli
from harness.capture import save


def run(path, *options, status=0):
    """The written file, or the diagnostics of a failure."""
    out = path.with_suffix(".onnx")
    done = run_cli("convert", path, "-o", out, *options, status=status)
    return done.stderr if status else Written(out, done.stderr)


def signature(values):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


class Pairs(nn.Module):
    def forward(self, x, y):
        return {"sum": x + y[::2], "nested": {"size": x.shape[0]}}, None, x


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    n = Dim("n", min=3, max=50)
    program = torch.export.export(Pairs(), (torch.ones(4), torch.ones(8)), dynamic_shapes=({0: n}, {0: 2 * n}))
    path = tmp_path_factory.mktemp("pairs") / "pairs.pt2"
    torch.export.save(program, path)
    return path


def test_default_names_and_checks_of_the_range(pairs):
    written = run(pairs)
    assert signature(written.graph.input)["x"] == ["x_dim0"]
    assert [output.name for output in written.graph.output] == ["sum", "nested_size", "output_2"]
    assert "x_dim0 >= 3" in written.stop(torch.ones(2), torch.ones(4))
    assert "x_dim0 <= 50" in written.stop(torch.ones(51), torch.ones(102))
    assert "unchecked" in run(pairs, "--no-checks").stderr


def test_specs_name_and_pin_axes(pairs):
    written = run(pairs, "--input", "a:float32[batch]", "--input", "b", "--output-name", "c")
    assert signature(written.graph.input)["a"] == signature(written.graph.output)["c"] == ["batch"]
    pinned = run(pairs, "--input", "x", "--input", "y:float32[10]")
    assert signature(pinned.graph.input) == {"x": [5], "y": [10]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--input", "x:int64[n]"], "was exported as float32 with 1 axes"),
        (["--input", "x:float32[51]"], "not exported for a size of 51"),
        (["--input", "x", "--input", "y:float32[9]"], "not exported for a size of 9"),
        (["--input", "x:float32[4]", "--input", "y:float32[6]"], "has the size 8"),
        (["--input", "a", "--input", "a"], "the name `a` is given twice"),
        (["--input", "a", "--input", "b", "--input", "c"], "3 inputs are described, but the model has 2"),
        (["--method", "other"], "only the method `forward`"),
    ],
)
def test_bad_specs(pairs, options, message):
    assert message in run(pairs, *options, status=2)


class Parameters(nn.Module):
    def forward(self, x: Tensor, bias: Tensor | None = None, times: int = 2):
        return (x if bias is None else x + bias) * times

    @torch.jit.export
    def total(self, parts: list[Tensor]):
        return torch.cat(parts).sum()


def test_scripted_parameters_take_specs_in_turn(tmp_path):
    path = tmp_path / "model.pt"
    torch.jit.script(Parameters()).save(path)
    x = torch.arange(3.0)
    assert_same(run(path, "--input", "x:float32[n]").run(x), x * 2)
    written = run(path, "--input", "x:float32[n]", "--input", "b:float32[n]", "--input", "times:int64[]")
    assert_same(written.run(x, x, torch.tensor(5)), x * 10)
    written = run(path, "--method", "total", "--input", "a:float32[3]", "--input", "b:float32[m]")
    assert_same(written.run(x, x), x.sum() * 2)
    missing = run(path, status=2)
    assert "forward(x: Tensor, bias: Optional[Tensor], times: int)" in missing
    assert "--input 'x:float32[" in missing
    assert "forward, total" in run(path, "--method", "other", status=2)


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(5, 2))
        self.register_buffer("step", torch.zeros(1, dtype=torch.int64))
        self.register_buffer("fixed", torch.ones(2))

    def forward(self, x):
        self.cache.index_copy_(0, self.step, x[None] + self.fixed)
        self.step += 1
        return self.cache.sum(0)


class Growing(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(0))
        self.calls = 0

    def forward(self, x):
        self.seen = torch.cat([self.seen, x])
        self.calls += 1
        return self.seen.sum() / self.calls


@pytest.mark.parametrize(
    ("model", "route", "names"),
    [(Cache(), route, ["cache", "step"]) for route in ("pt2", "decomposed", "traced", "scripted")]
    + [(Growing(), "scripted", ["seen", "calls"])],
)
def test_state_is_fed_back(model, route, names, tmp_path):
    model = copy.deepcopy(model)
    arguments = save(route, model, (torch.ones(2),), [(2,)], tmp_path)
    assert f"the model changes `{names[0]}`, `{names[1]}`" in run(*arguments, "--drop-state").stderr
    written = run(*arguments)
    assert [value.name for value in written.graph.input][1:] == names
    assert [value.name for value in written.graph.output][1:] == [f"{name}_out" for name in names]
    state = [torch.as_tensor(getattr(model, name)).clone() for name in names]
    for x in torch.arange(10.0).view(5, 2):
        result, *state = written.run(x, *state)
        assert_same([result], model(x))


def test_changed_input_and_running_statistics_are_state(tmp_path):
    model = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(3)).train()
    x = torch.arange(-4.0, 8.0).view(4, 3)
    written = run(*save("pt2", model, (x,), [(4, 3)], tmp_path), "--state-as-io")
    assert "training-mode" in written.stderr
    assert_same(written.run(x, *model.buffers()), (model(x), x, *model.buffers()))


@torch.library.custom_op("interpreter_test::mystery", mutates_args=())
def mystery(x: Tensor) -> Tensor:
    return x + 1


mystery.register_fake(torch.empty_like)


@pytest.mark.parametrize("route", ["pt2", "traced"])
def test_one_run_lists_every_unsupported_operator(route):
    errors = refusal(lambda x: torch.linalg.eigvals(mystery(mystery(x) * 2)), f32(3, 3), route=route)
    assert errors.count("error[") == 2
    assert "interpreter_test::mystery is not supported (2 times)" in errors
    assert "linalg_eigvals" in errors
    assert ".py:" in errors


def test_a_plain_model_gets_no_warning():
    assert "warning" not in convert(nn.Sequential(nn.BatchNorm1d(3), nn.Dropout()), f32("n", 3)).stderr


def test_keys_that_are_tensors_are_inputs(tmp_path):
    def model(table: dict[Tensor, Tensor]):
        return {key: table[key] + key for key in table}

    def example():
        return {torch.randn(1): torch.randn(2, 3), torch.randn(3): torch.randn(3)}

    torch.jit.script(model).save(str(tmp_path / "model.pt"))
    torch.save((example(),), tmp_path / "inputs.pt")
    written = run(tmp_path / "model.pt", "--example-inputs", tmp_path / "inputs.pt")
    assert list(signature(written.graph.input)) == ["table_key_0", "table_0", "table_key_1", "table_1"]
    other = example()
    assert_same(written.run(*other.items()), list(model(other).values()))
