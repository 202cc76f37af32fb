"""Names by modules, and parts of a model."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import pt2onnx
from harness import assert_same, run_cli
from harness.api import each_capture, exported


class Block(nn.Module):
    def __init__(self, stride=1):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, stride, 1), nn.BatchNorm2d(4)
        self.norm.running_mean.normal_()

    def forward(self, x):
        return self.norm(self.conv(x))


class Net(nn.Module):
    def __init__(self, depth=1):
        super().__init__()
        self.stem = nn.Sequential(*(Block() for _ in range(depth)), Block(2))
        self.body, self.head = Block(), nn.Linear(4, 3)

    def forward(self, x):
        batch = x.shape[0]
        return self.head(self.body(self.stem(x)).relu_().reshape(batch, 4, -1).mean(2))


X, OTHER = torch.randn(2, 4, 8, 8), torch.randn(3, 4, 11, 6)
AXES = [{0: "n", 2: "h", 3: "w"}]


def weights_of(program):
    return {item.name.split(".")[0] for item in program.model_proto.graph.initializer if "." in item.name}


def test_names_by_modules_do_not_depend_on_other_parts():
    short, long = ([n.name for n in exported(Net(d), X, node_names="modules").model_proto.graph.node] for d in (1, 3))
    assert short[:3] == ["/stem/0/conv/Conv", "/stem/1/conv/Conv", "/body/conv/Conv"]
    assert [name for name in short if "stem" not in name] == [name for name in long if "stem" not in name]


@each_capture
def test_a_node_records_its_modules_as_its_ir_version_allows(way):
    old, new = (exported(Net(), X, opset_version=opset, **way).model_proto.graph.node[0] for opset in (20, 21))
    assert (old.name, old.doc_string, len(old.metadata_props)) == ("Conv_0", "namespace: stem/stem.0/stem.0.conv", 0)
    assert [(item.key, item.value) for item in new.metadata_props] == [("namespace", "stem/stem.0/stem.0.conv")]


@each_capture
def test_outputs_are_the_results_as_each_module_returns_them(way):
    model = Net().eval()
    program = exported(model, X, axes=AXES, stop_after=["body", "stem"], **way)
    assert_same(program(OTHER), (model.body(model.stem(OTHER)), model.stem(OTHER)))
    assert weights_of(program) == {"stem", "body"}
    assert model(X).shape == (2, 3)


@pytest.mark.parametrize("axes", [(), AXES])
def test_inputs_are_the_arguments(axes):
    model = Net().eval()
    program = exported(model, X, axes=axes, start_at="body")
    features = model.stem(image := OTHER if axes else X)
    assert_same(program(features), model(image))
    assert [port.name for port in program.report.inputs] == ["x0" if axes else "body"]
    assert weights_of(program) == {"body", "head"}


def test_arguments_keep_their_order_and_names():
    class Blend(nn.Module):
        def forward(self, first, second, factor):
            return second.exp() * factor - first

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.blend = Blend()

        def forward(self, x):
            return self.blend(x.sin(), factor=2, second=x.cos())

    program = exported(Model(), X, start_at="blend")
    assert [port.name for port in program.report.inputs] == ["blend_first", "blend_second"]
    assert_same(program(X, -X), Blend()(X, -X, 2))


def test_what_lies_outside_need_not_convert():
    class Model(Net):
        def forward(self, x):
            y = self.body(torch.linalg.eigvals(x).abs().unsqueeze(-1))
            return np.sort(y.numpy(force=True))

    model, x = Model().eval(), torch.randn(2, 4, 8, 1)
    assert_same(exported(model, X, start_at="body", stop_after="body")(x), model.body(x))


def test_a_cut_at_the_end_is_verified():
    assert exported(Net(), X, stop_after="stem.0", verify=True).report.nodes == {"Conv": 1}


def test_a_skip_connection_over_the_cut_is_refused():
    class Skipping(Net):
        def forward(self, x):
            early = self.stem(x)
            return self.body(early.relu()) + early

    with pytest.raises(pt2onnx.ConversionError, match=r"before the cut\n.*stem.1.conv") as refused:
        exported(Skipping(), X, start_at="body")
    assert refused.value.diagnostics[0].code == "bad-cut"


@pytest.mark.parametrize("keyword", ["start_at", "stop_after"])
def test_a_misspelt_module_gets_the_nearest_names(keyword):
    with pytest.raises(pt2onnx.BadInputError, match=r"the nearest are `stem\.0\.conv`"):
        exported(Net(), X, **{keyword: "stem.0.cnv"})


@pytest.mark.parametrize("route", ["pt2", "traced"])
def test_saved_files(route, tmp_path):
    from harness.runtimes import run

    model, saved, written = Net().eval(), tmp_path / "model.pt", tmp_path / "part.onnx"
    if route == "pt2":
        shapes = ({0: torch.export.Dim("n")},)
        torch.export.save(torch.export.export(model, (X,), dynamic_shapes=shapes), saved := tmp_path / "model.pt2")
    else:
        torch.jit.trace(model, X).save(saved)
    command = ["convert", saved, "-o", written, "--input", "features:float32[n,4,8,8]", "--node-names", "modules"]
    run_cli(*command, "--start-at", "stem.1", "--stop-after", "body")
    x = torch.randn(3, 4, 8, 8)
    assert_same([torch.tensor(y) for y in run("", written, {"features": x.numpy()})], model.body(model.stem[1](x)))
    assert [node.name for node in onnx.load(written).graph.node] == ["/stem/1/conv/Conv", "/body/conv/Conv"]
    assert "the nearest are `body`" in run_cli(*command, "--stop-after", "bodi", status=2).stderr
