"""Calls that `torch.onnx.export` takes, and the program that it returns."""

import operator

import onnx
import pytest
import torch
from torch import nn, randn

import pt2onnx
from harness import Written, assert_same, run_cli
from harness.api import agrees, each_capture, exported
from harness.capture import as_module


@each_capture
def test_a_symbolic_method_replaces_a_placeholder(way):
    class Greatest(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return torch.zeros_like(x[:, :2]), torch.zeros_like(x[:, :2], dtype=torch.int64)

        @staticmethod
        def symbolic(g, x):
            return g.op("TopK", x, g.op("Constant", value_t=torch.tensor([2])), outputs=2)

    program = exported(lambda x: Greatest.apply(x), randn(3, 5), **way)
    assert_same(program(x := randn(3, 5)), tuple(x.topk(2)))


def test_a_final_dict_is_named_in_pytorchs_order():
    class Model(nn.Module):
        def forward(self, x, y):
            return x.sum() - y

    def ranks(**keywords):
        program = pt2onnx.export(Model(), ({"y": randn(2, 3), "x": randn(4)},), input_names=["a", "b"], **keywords)
        return [len(port.shape) for port in program.report.inputs]

    assert (ranks(), ranks(dynamo=False)) == ([2, 1], [1, 2])


def test_a_dict_with_tensor_keys():
    def model(table):
        [(key, value)] = table.items()
        return key - value

    agrees(model, ({randn(2): randn(2)},), ({randn(2): randn(2)},), dynamo=False)


@pytest.mark.skipif(not hasattr(torch.onnx, "ExportableModule"), reason="it is newer than this PyTorch")
def test_a_module_that_knows_its_example():
    class Model(torch.onnx.ExportableModule):
        def forward(self, x):
            return x * 2

        def example_arguments(self):
            return (randn(2, 3),), None

        def input_names(self):
            return ("image",)

        def dynamic_shapes(self):
            return ({0: "batch"},)

    assert str(pt2onnx.export(Model()).report.inputs[0]) == "image: float32[batch,3]"


def test_effect_tokens(tmp_path):
    x = torch.eye(3) + 1
    program = torch.export.export(as_module(lambda x: torch.linalg.inv(x)), (x,)).run_decompositions()
    torch.export.save(program, tmp_path / "model.pt2")
    run_cli("convert", tmp_path / "model.pt2")
    assert_same(Written(tmp_path / "model.onnx").run(x), x.inverse())


def test_the_programs_members(tmp_path):
    program = exported(nn.Linear(3, 2), randn(2, 3), axes=[{0: "n"}])
    assert isinstance(program.exported_program, torch.export.ExportedProgram)
    program.optimize()
    program.save(tmp_path / "bare.onnx", include_initializers=False)
    assert len(onnx.load(tmp_path / "bare.onnx").graph.input) == 3
    program.model.doc_string = "edited"
    program.rename_axes({"n": "batch"})
    program.save(tmp_path / "edited.onnx")
    edited = onnx.load(tmp_path / "edited.onnx")
    assert (edited.doc_string, edited.graph.input[0].type.tensor_type.shape.dim[0].dim_param) == ("edited", "batch")


def test_weights_that_change_after_the_export_are_not_saved(tmp_path):
    model = nn.Linear(3, 2)
    program = exported(model, randn(2, 3))
    with torch.no_grad():
        model.bias.add_(1)
    with pytest.raises(pt2onnx.Error, match="changed"):
        program.save(tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()


@each_capture
def test_a_capture_prints_nothing_and_leaves_nothing(way, capfd):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.tables = {}

        def forward(self, x):
            return x * self.tables.setdefault("positions", torch.arange(3.0))

    exported(model := Model(), randn(3), **way)
    assert model.tables == {} and capfd.readouterr() == ("", "")


def test_a_translation_of_arithmetic_on_sizes_is_not_needed():
    table = {operator.floordiv: lambda a, b: a}
    with pytest.warns(pt2onnx.ConversionWarning, match="floordiv"):
        agrees(lambda x: x[: len(x) // 2], randn(4), randn(7), axes=[{0: "n"}], custom_translation_table=table)


def test_a_node_that_a_pass_has_added():
    program = torch.export.export(as_module(lambda x: x.relu() + 1), (x := randn(3),))
    relu = next(node for node in program.graph.nodes if node.op == "call_function")
    with program.graph.inserting_before(relu):
        relu.args = (program.graph.call_function(torch.ops.aten.neg.default, relu.args),)
    assert_same(pt2onnx.export(program)(x), (-x).relu() + 1)
