"""What --target onnxruntime fuses, on the inputs that its operators get wrong by themselves."""

import functools

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import pt2onnx
from harness import assert_same
from harness.api import agrees, exported

LEAST = torch.finfo(torch.float32).min


def sdpa(q, k, v, visible):
    return F.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True)


def shared(x, q):
    batch, heads, length, width = x.shape
    return (
        x[:, :, None].expand(batch, heads, q.shape[1] // heads, length, width).reshape(batch, q.shape[1], length, width)
    )


def added(q, k, v, visible):
    return (q @ shared(k, q).transpose(2, 3) * 0.3 + torch.where(visible, 0, LEAST)).softmax(-1) @ shared(v, q)


def filled(q, k, v, visible):
    return ((q / 4) @ shared(k, q).mT).masked_fill(~visible, LEAST).softmax(-1) @ shared(v, q)


def capped(q, k, v, visible):
    return ((q @ shared(k, q).mT / 2).tanh() * 2 + torch.where(visible, 0, LEAST)).softmax(-1) @ shared(v, q)


def rotated(x, angles):
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


class Decoder(nn.Module):
    def __init__(self, attend, shared_heads=2, reach=lambda query, key: key <= query, ties_mask=False):
        super().__init__()
        self.attend, self.reach, self.ties_mask = attend, reach, ties_mask
        self.q, self.k, self.v = nn.Linear(32, 32), nn.Linear(32, 8 * shared_heads), nn.Linear(32, 8 * shared_heads)

    def forward(self, x, mask, past_k, past_v):
        batch, count, _ = x.shape
        total = past_k.shape[2] + count
        mask = mask.reshape(batch, total) if self.ties_mask else mask
        places = torch.arange(past_k.shape[2], total)
        angles = places[:, None] * torch.tensor([1, 0.5, 0.2, 0.1])
        angles = torch.cat([angles, angles], -1)
        q, k, v = (layer(x).unflatten(2, (-1, 8)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        k, v = torch.cat([past_k, rotated(k, angles)], 2), torch.cat([past_v, v], 2)
        visible = self.reach(places[:, None], torch.arange(total)) & mask.bool()[:, None, None]
        return self.attend(rotated(q, angles), k, v, visible).transpose(1, 2).flatten(2), k, v


def step(batch, count, past, left=0, right=0, heads=2):
    mask = torch.ones(batch, past + count, dtype=torch.int64)
    mask[:1, :left] = mask[:1, past + count - right :] = 0
    return torch.randn(batch, count, 32), mask, torch.randn(batch, heads, past, 8), torch.randn(batch, heads, past, 8)


#: Batch, new tokens, past tokens, and the first row's padding on the left and on the right.
STEPS = [
    (2, 3, 4),
    (1, 5, 0),
    (1, 1, 6),
    (1, 3, 4),
    (3, 1, 5, 2),
    (2, 4, 0, 2),
    (2, 4, 0, 0, 2),
    (2, 2, 5, 3),
    (1, 1, 0),
]
AXES = [{0: "batch", 1: "new"}, {0: "batch", 1: "total"}, {0: "batch", 2: "past"}, {0: "batch", 2: "past"}]
fused = functools.partial(agrees, target="onnxruntime")


@pytest.mark.parametrize(
    ("attend", "heads", "opset"),
    [(sdpa, 2, 23), (sdpa, 1, 20), (added, 2, 20), (added, 1, 23), (filled, 4, 23), (capped, 2, 23)],
)
def test_each_spelling_of_a_decoder_fuses_and_is_right(attend, heads, opset):
    steps = [step(*sizes, heads=heads) for sizes in STEPS]
    nodes = fused(Decoder(attend, heads), *steps, axes=AXES, opset_version=opset).report.nodes
    assert (nodes["GroupQueryAttention"], nodes["RotaryEmbedding"], nodes["Split"]) == (1, 2, 1)


@pytest.mark.parametrize(
    "reach", [lambda q, k: k < q + 2, lambda q, k: (k <= q) & (k > q - 3)], ids=["ahead", "window"]
)
def test_other_masks(reach):
    fused(Decoder(sdpa, reach=reach), *(step(*sizes) for sizes in STEPS), axes=AXES)


@pytest.mark.parametrize("sizes", [(1, 1, 4), (2, 3, 4)])
def test_fixed_sizes(sizes):
    nodes = fused(Decoder(sdpa), step(*sizes), step(*sizes, 2)).report.nodes
    assert ("GroupQueryAttention" in nodes) == (sizes[0] == 1)


def test_past_and_present_may_be_one_buffer():
    model = Decoder(sdpa, ties_mask=True)
    program = exported(model, *step(2, 3, 4), axes=AXES, target="onnxruntime")
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    buffers = [onnxruntime.OrtValue.ortvalue_from_numpy(np.full((2, 2, 12, 8), 9, np.float32)) for _ in range(2)]
    past = [torch.zeros(2, 2, 0, 8)] * 2
    for count in (3, 1, 2, 1):
        x, mask, *_ = step(2, count, past[0].shape[2], 1)
        expected, *past = model(x, mask, *past)
        binding = session.io_binding()
        binding.bind_cpu_input("x0", x.numpy())
        binding.bind_cpu_input("x1", mask.numpy())
        binding.bind_output("output_0")
        for position, buffer in enumerate(buffers):
            binding.bind_ortvalue_input(f"x{position + 2}", buffer)
            binding.bind_ortvalue_output(f"output_{position + 1}", buffer)
        session.run_with_iobinding(binding)
        kept = [torch.tensor(buffer.numpy()[:, :, : mask.shape[1]]) for buffer in buffers]
        assert_same([torch.tensor(binding.get_outputs()[0].numpy()), *kept], [expected, *past])


class Encoder(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend, self.norm = attend, nn.LayerNorm(32)
        self.q, self.k, self.v = nn.Linear(32, 32), nn.Linear(32, 32, bias=False), nn.Linear(32, 32)

    def forward(self, x, mask):
        q, k, v = (layer(x).unflatten(2, (4, 8)).transpose(1, 2) for layer in (self.q, self.k, self.v))
        return self.norm(x + self.attend(q, k, v, mask.bool()[:, None, None]).transpose(1, 2).flatten(2))


@pytest.mark.parametrize("attend", [sdpa, added, filled])
def test_an_encoder(attend):
    steps = [step(*sizes)[:2] for sizes in [(2, 5, 0, 2), (3, 1, 0), (2, 4, 0, 4), (0, 3, 0)]]
    nodes = fused(Encoder(attend), *steps, axes=[AXES[0]] * 2).report.nodes
    assert (nodes["MultiHeadAttention"], nodes["Sum"], nodes.get("Transpose", 0)) == (1, 1, 0)


@pytest.mark.parametrize(("normalizes", "count"), [(True, 5), (False, 40)])
def test_a_mixture_of_experts(normalizes, count):
    from transformers.models.olmoe.modeling_olmoe import OlmoeConfig, OlmoeSparseMoeBlock

    config = OlmoeConfig(
        hidden_size=16, intermediate_size=8, num_experts=count, num_experts_per_tok=2, norm_topk_prob=normalizes
    )
    config._experts_implementation = "grouped_mm"
    block = OlmoeSparseMoeBlock(config).eval()
    for weight in block.parameters():
        nn.init.normal_(weight, std=0.4)
    inputs = [torch.randn(*sizes, 16) for sizes in [(2, 7), (1, 1), (3, 9)]]
    assert fused(block, *inputs, axes=AXES[:1]).report.nodes["MoE"] == 1
    if count < 8:
        assert "Slice" not in agrees(block, inputs[0], -inputs[0], target="tensorrt").report.nodes
    else:
        with pytest.raises(pt2onnx.ConversionError, match="depends on the data"):
            exported(block, inputs[0], target="tensorrt")


def test_the_default_file_has_standard_operators_only():
    assert [item.domain for item in exported(Decoder(sdpa), *step(2, 3, 4)).model_proto.opset_import] == [""]
