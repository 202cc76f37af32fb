"""Each way of giving a lowering, and the ATen fallback."""

import numpy as np
import onnx
import onnx.reference
import pytest
import torch
from onnxscript import opset18 as op
from onnxscript import script
from torch import nn
from torch.onnx import symbolic_helper

import pt2onnx
from harness import Written, assert_same, run_cli
from harness.api import each_capture

X, OTHER = torch.linspace(-2, 2, 6).reshape(2, 3), torch.linspace(-1, 3, 15).reshape(5, 3)
DYNAMIC = {"dynamic_axes": {"x": {0: "n"}}}


@torch.library.custom_op("mylib::swish", mutates_args=())
def swish(x: torch.Tensor, alpha: float = 1.0) -> torch.Tensor:
    return x * torch.sigmoid(alpha * x)


swish.register_fake(lambda x, alpha=1.0: torch.empty_like(x))


class Calls(nn.Module):
    def __init__(self, function=lambda x: swish(x, 1.5).flatten() + 1):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture(params=[pt2onnx, torch.onnx], ids=["ours", "torch"])
def register(request):
    registered = []

    def add(name, function, opset):
        request.param.register_custom_op_symbolic(name, function, opset)
        registered.append((name, opset))

    yield add
    for entry in registered:
        request.param.unregister_custom_op_symbolic(*entry)


def agrees(model, **keywords):
    program = pt2onnx.export(model, (X,), **DYNAMIC, **keywords)
    assert_same(program(OTHER), model(OTHER))
    return program


@each_capture
def test_symbolic_functions(register, way):
    @symbolic_helper.parse_args("v", "f")
    def contrib(g, x, alpha):
        return g.op("com.microsoft::QuickGelu", x, alpha_f=alpha).setType(x.type())

    register("mylib::swish", lambda g, x, alpha: g.op("Mul", x, g.op("Sigmoid", g.op("Mul", x, alpha))), 9)
    register("mylib::swish", contrib, 18)
    assert "Sigmoid" in agrees(Calls(), opset_version=17, **way).report.nodes
    program = agrees(Calls(), **way)
    assert "QuickGelu" in program.report.nodes and program.report.outputs[0].shape == ("3*n",)


@each_capture
def test_replacing_a_builtin_with_nodes_of_unknown_type(register, way):
    register("::gelu", lambda g, x, approximate: g.op("Neg", g.op("Neg", g.op("com.microsoft::Gelu", x))), 1)
    model = agrees(Calls(nn.functional.gelu), **way).model_proto
    assert {entry.domain: entry.version for entry in model.opset_import} == {"": 20, "com.microsoft": 1}


def test_versions_and_failures_of_symbolic_functions(register):
    register("mylib::swish", lambda g, x, alpha: g.op("my::Swish", x), 1)
    assert pt2onnx.export(Calls(), (X,), custom_opsets={"my": 3}).model_proto.opset_import[1].version == 3
    register("mylib::swish", lambda g, x, alpha: {}["key"], 2)
    with pytest.raises(pt2onnx.ConversionError, match="mylib::swish") as caught:
        pt2onnx.export(Calls(), (X,))
    assert isinstance(caught.value.__cause__, KeyError)


class ThroughNumpy(torch.autograd.Function):
    @staticmethod
    def forward(context, x, low):
        return torch.from_numpy(np.maximum(x.numpy(), low)), -x

    @staticmethod
    def symbolic(g, x, low):
        return g.op("Max", x, g.op("Constant", value_t=torch.tensor(low))), g.op("Neg", x)


class Plain(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.round()


@each_capture
@pytest.mark.filterwarnings("ignore::pt2onnx.ConversionWarning")
def test_autograd_functions(way):
    bound_early = ThroughNumpy.apply
    assert "Max" in agrees(Calls(lambda x: Plain.apply(sum(bound_early(x, 0.5)) * 7.1)), **way).report.nodes
    with pytest.raises(pt2onnx.ConversionError, match="autograd_inlining"):
        pt2onnx.export(Calls(Plain.apply), (X,), **way, autograd_inlining=False)


@script()
def scripted_swish(x, alpha: float = 1.0):
    return x * op.Sigmoid(x * alpha)


@pytest.mark.parametrize("function", [lambda x, alpha=1.0: op.Mul(x, op.Sigmoid(op.Mul(x, alpha))), scripted_swish])
def test_translation_table(function):
    agrees(Calls(), custom_translation_table={torch.ops.mylib.swish.default: function}, opset_version=13)


def test_torch_onnx_ops():
    def contrib(x):
        keywords = {"dtype": x.dtype, "shape": x.shape, "version": 1}
        return torch.onnx.ops.symbolic("com.microsoft::QuickGelu", [x], {"alpha": 1.5}, **keywords)

    assert_same(pt2onnx.export(Calls(contrib), (X,), **DYNAMIC)(OTHER), swish(OTHER, 1.5))
    model = Calls(lambda x: torch.onnx.ops.attention(*[x.reshape(1, 1, -1, 3)] * 3, is_causal=True)[0])
    agrees(model, opset_version=23)


FUNCTIONS = """
<domain: "mylib", opset_import: ["" : 13]>
swish <alpha: float = 1.0> (x) => (y) {
  a = Constant <value_float: float = @alpha> ()
  scaled = Mul(x, a)
  gate = Sigmoid(scaled)
  product = Mul(x, gate)
  one = Constant <value = int64[1] {0}> ()
  row = Unsqueeze(product, one)
  y = ReduceMean <axes = [0], keepdims = 0> (row)
}
"""


def test_the_command_takes_functions_and_mappings(tmp_path):
    torch.export.save(torch.export.export(Calls(), (X,)), tmp_path / "model.pt2")
    torch.jit.trace(Calls(), X).save(tmp_path / "model.pt")
    (tmp_path / "ops.txt").write_text(FUNCTIONS)
    (tmp_path / "short.txt").write_text('<domain: "mylib", opset_import: ["" : 13]> swish (x) => (y) { y = Relu(x) }')
    mapping = ["--map-op", "mylib::swish=com.microsoft::QuickGelu", "--custom-opset", "com.microsoft=1"]
    for arguments in (
        ["model.pt2", *mapping],
        *([name, "--lowerings", "ops.txt"] for name in ("model.pt2", "model.pt")),
    ):
        run_cli("convert", *arguments, cwd=tmp_path)
        assert_same(Written(tmp_path / "model.onnx").run(X), Calls()(X))
    (tmp_path / "empty.txt").touch()
    assert "`alpha`" in run_cli("convert", "model.pt2", "--lowerings", "short.txt", cwd=tmp_path, status=1).stderr
    assert "no function" in run_cli("convert", "model.pt2", "--lowerings", "empty.txt", cwd=tmp_path, status=2).stderr
    assert "text format" in run_cli("convert", "model.pt2", "--lowerings", "model.pt", cwd=tmp_path, status=2).stderr


def attributes_of(node):
    return {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}


def run_through_pytorch(model, *inputs):
    """ONNX's reference runtime, with PyTorch for the ATen nodes."""

    class ATen(onnx.reference.op_run.OpRun):
        op_domain = "org.pytorch.aten"

        def _run(self, *tensors, operator, overload_name="default", **constants):
            namespace, _, name = operator.rpartition("::")
            function = getattr(getattr(getattr(torch.ops, namespace or "aten"), name), overload_name)
            names = [item.name for item in function._schema.arguments if "Tensor" in str(item.type)]
            given = {name: None if x is None else torch.tensor(x) for name, x in zip(names, tensors, strict=False)}
            result = function(**given, **{name: np.asarray(value).tolist() for name, value in constants.items()})
            return tuple(item.numpy() for item in (result if isinstance(result, tuple | list) else [result]))

    feeds = {value.name: x.numpy() for value, x in zip(model.graph.input, inputs, strict=False)}
    return [torch.tensor(y) for y in onnx.reference.ReferenceEvaluator(model, new_ops=[ATen]).run(None, feeds)]


@each_capture
def test_aten_fallback(way):
    def fallback(model, x, kind="ONNX_ATEN_FALLBACK"):
        kind = getattr(torch.onnx.OperatorExportTypes, kind)
        proto = pt2onnx.export(model, (x,), operator_export_type=kind, **way).model_proto
        onnx.checker.check_model(proto, full_check=True)
        assert_same(run_through_pytorch(proto, x), model(x))
        return proto.graph

    graph = fallback(nn.LayerNorm([10, 10]), torch.randn(2, 10, 10))
    [node] = graph.node
    assert (node.op_type, node.domain, len(node.input), len(graph.input)) == ("ATen", "org.pytorch.aten", 3, 3)
    assert attributes_of(node).keys() == {"operator", "normalized_shape", "eps", "cudnn_enable"}
    assert attributes_of(node)["normalized_shape"] == [10, 10]

    weight, bias = torch.randn(3, 4, 5), torch.randn(5)
    [node] = fallback(Calls(lambda x: torch.conv_tbc(x, weight, bias, 2)), torch.randn(6, 2, 4)).node
    assert attributes_of(node) == {"operator": b"conv_tbc", "pad": 2}

    assert [node.op_type for node in fallback(Calls(lambda x: swish(x, 2.0).relu()), X).node] == ["ATen", "Relu"]
    everything = fallback(Calls(lambda x: (x.relu() + 2).max(1)), X, "ONNX_ATEN")
    assert [attributes_of(node)["operator"] for node in everything.node] == [b"relu", b"add", b"max"]
