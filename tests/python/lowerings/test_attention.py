import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as attend

from harness import boolean, case, convert, f32, table

OPSETS = (9, 20, 23)


def blind_rows(q, k, mask):
    mask = mask & (torch.arange(mask.size(0)) > 0)[:, None]
    added = torch.zeros_like(mask, dtype=q.dtype).masked_fill(~mask, -torch.inf)
    return (
        attend(q, k, k, mask),
        attend(q, k, k, added),
        attend(q[0], k[0], k[0], mask),
        attend(q[0], k[0], k[0], added),
    )


class SelfAttention(nn.Module):
    """Without gradients, this takes the fused path."""

    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x):
        hidden = torch.arange(x.size(1)).expand(x.size(0), -1) == 1
        return self.attention(x, x, x, key_padding_mask=hidden), self.attention(x, x, x, need_weights=False)[0]


def encoder_layer(norm_first):
    layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True, norm_first=norm_first)
    attention = layer.self_attn
    first = [attention.in_proj_weight, attention.in_proj_bias, *attention.out_proj.parameters()]
    second = [p for part in (layer.norm1, layer.norm2, layer.linear1, layer.linear2) for p in part.parameters()]
    first, second = ([torch.randn_like(p) / 2 for p in group] for group in (first, second))
    return lambda x, mask: torch._transformer_encoder_layer_fwd(
        x, 8, 2, *first, True, norm_first, 1e-5, *second, mask, 0
    )


test_attention = table(
    case(
        "causal_and_scaled",
        lambda q, k, v: (
            attend(q, k, v, is_causal=True),
            attend(k, q, q, is_causal=True),
            attend(q, k, v, scale=0.3),
            attend(q, k, v, scale=-1),
        ),
        f32(2, 2, "n", 4),
        f32(2, 2, "m", 4),
        f32(2, 2, "m", 3),
        opsets=OPSETS,
        routes=("traced",),
    ),
    case(
        "blind_rows",
        blind_rows,
        f32(2, 2, "n", 4),
        f32(2, 2, "m", 4),
        boolean("n", "m"),
        opsets=OPSETS,
        routes=("traced",),
    ),
    case(
        "grouped_heads",
        lambda q, k: (attend(q, k, k, enable_gqa=True), attend(q[0], k[0], k[0], enable_gqa=True)),
        f32(2, 6, "n", 4),
        f32(2, 2, "n", 4),
        opsets=OPSETS,
        routes=("traced",),
    ),
    case(
        "broadcasting",
        lambda q, k, mask: (attend(q, k, k, mask), attend(q, q, q, mask), attend(q[0, 0], q[0, 0], q[0, 0])),
        f32(2, 3, 5, 4),
        f32(1, 1, 5, 4),
        f32(2, 1, 1, 5),
        opsets=OPSETS,
        routes=("pt2", "decomposed"),
    ),
    case("fused_multi_head", SelfAttention(), f32(2, "n", 8), routes=("traced", "scripted")),
    case("fused_layer", encoder_layer(False), f32("n", 4, 8), torch.ones(4, 4).triu(1).bool(), routes=("traced",)),
    case("fused_layer_norm_first", encoder_layer(True), f32("n", 4, 8), torch.eye(4).bool(), routes=("traced",)),
)


def test_attention_is_one_node_where_the_opset_has_it():
    assert convert(lambda x: attend(x, x, x, is_causal=True), f32(2, 2, "n", 4), opset=23, route="traced").op_types == [
        "Attention"
    ]
