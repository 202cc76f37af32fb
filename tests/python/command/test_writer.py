import onnx
import pytest
import torch

from harness import ALL_ROUTES, Written, assert_same, case, convert, f32, run_cli, table

IDS = torch.tensor([5, 0, 598, 7])


def write(path, folder, *flags):
    run_cli("convert", path, "-o", folder / "out.onnx", *flags)
    return Written(folder / "out.onnx")


def names(values):
    return [value.name for value in values]


def axes(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


def test_names_come_from_the_model(tied, tmp_path):
    module, path = tied
    written = write(path, tmp_path)
    assert (written.model.producer_name, written.model.producer_version) == tuple(run_cli("--version").stdout.split())
    assert names(written.graph.input) == ["token_ids"]
    assert names(written.graph.output) == ["hidden", "scores"]
    assert "scale" in names(written.graph.initializer)
    assert names(written.graph.node) == [f"{node.op_type}_{i}" for i, node in enumerate(written.graph.node)]
    (batch,) = axes(written.graph.input[0])
    assert batch.isidentifier()
    assert axes(written.graph.output[0]) == [batch, 512]
    assert_same(written.run(IDS), module(IDS))


def test_a_tied_weight_is_stored_once(tied, tmp_path):
    large = [weight.name for weight in write(tied[1], tmp_path).graph.initializer if len(weight.dims) == 2]
    assert large in (["embed.weight"], ["head.weight"])


def test_the_same_input_gives_the_same_bytes_wherever_it_lies(tied, tmp_path):
    (tmp_path / "elsewhere.pt2").write_bytes(tied[1].read_bytes())
    run_cli("convert", tied[1], "-o", tmp_path / "first.onnx")
    run_cli("convert", tmp_path / "elsewhere.pt2", "-o", tmp_path / "second.onnx")
    assert (tmp_path / "first.onnx").read_bytes() == (tmp_path / "second.onnx").read_bytes()
    assert __file__.rpartition("/")[0].encode() not in (tmp_path / "first.onnx").read_bytes()


def test_external_data_is_one_aligned_file_beside_the_model(tied, tmp_path):
    module, path = tied
    assert_same(write(path, tmp_path, "--external-data").run(IDS), module(IDS))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.onnx", "out.onnx.data"]
    weights = onnx.load(tmp_path / "out.onnx", load_external_data=False).graph.initializer
    places = [{entry.key: entry.value for entry in weight.external_data} for weight in weights if weight.external_data]
    assert len(places) == 2
    assert all(place["location"] == "out.onnx.data" and int(place["offset"]) % 4096 == 0 for place in places)


def test_the_ir_version_is_the_lowest_for_the_opset(small, tmp_path):
    for opset in range(7, onnx.defs.onnx_opset_version() + 1):
        written = write(small, tmp_path, "--opset", opset)
        assert written.opset == opset
        assert written.model.ir_version == onnx.helper.find_min_ir_version_for(written.model.opset_import)
        assert set(names(written.graph.initializer)).issubset(names(written.graph.input)) == (opset < 9)


def test_initializers_as_inputs_can_be_overridden(tied, tmp_path):
    written = write(tied[1], tmp_path, "--keep-initializers-as-inputs")
    assert "scale" in names(written.graph.input)
    feed = {"token_ids": IDS.numpy(), "scale": torch.zeros(512).numpy()}
    assert not written.session.run(["hidden"], feed)[0].any()


def test_no_params_makes_weights_plain_inputs(tied, tmp_path):
    module, path = tied
    written = write(path, tmp_path, "--no-params")
    weights = [module.state_dict()[name] for name in names(written.graph.input)[1:]]
    assert (tmp_path / "out.onnx").stat().st_size < 2000
    assert_same(written.run(IDS, *weights), module(IDS))


def test_metadata(small, tmp_path):
    written = write(small, tmp_path, "--metadata", "author=Zoë", "--metadata", "rule=a=b, [c]")
    assert {entry.key: entry.value for entry in written.model.metadata_props} == {"author": "Zoë", "rule": "a=b, [c]"}


class Clashing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.const_0 = torch.nn.Parameter(torch.randn(3))

    def forward(self, x):
        return {"x": x * 2 + self.const_0, "Mul_0_out": x.sin()}


def test_names_that_clash_are_kept_apart():
    written = convert(Clashing(), f32(3))
    assert names(written.graph.output) == ["x_1", "Mul_0_out"]


def test_a_data_dependent_axis_is_named_after_its_output():
    assert axes(convert(lambda x: x[x > 0], f32(9)).graph.output[0]) == ["output_0_dim0"]


class Repeats(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(2))

    def forward(self, x, unused):
        y = x + 1
        return x, y, y, self.weight


def passes_through(x, y):
    if bool(x.sum() > 0):
        return x, x
    return y, x + y


def list_twice(x):
    items = [x[i] for i in range(x.size(0))]
    return items, items


test_outputs_that_need_a_copy = table(
    case("input_repeat_and_weight", Repeats(), f32("n"), f32(2), routes=ALL_ROUTES, opsets=(8, 20)),
    case("of_a_branch", passes_through, f32(3), f32(3), routes=("scripted",)),
    case("sequence", list_twice, f32("n", 2), routes=("scripted",), opsets=(13, 14)),
)


@pytest.mark.sweep
def test_past_two_gigabytes_the_weights_move_out(tmp_path):
    module = torch.nn.Embedding.from_pretrained(torch.arange(2200.0).unsqueeze(1).repeat(1, 250_000))
    torch.export.save(torch.export.export(module, (IDS,)), tmp_path / "large.pt2")
    run_cli("convert", tmp_path / "large.pt2")
    onnx.checker.check_model(tmp_path / "large.onnx", full_check=True)
    assert (tmp_path / "large.onnx.data").stat().st_size == module.weight.nbytes
