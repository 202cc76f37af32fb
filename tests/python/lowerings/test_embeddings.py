import torch
import torch.nn.functional as F
from torch import nn

from harness import case, convert, f32, i32, i64, table

MODES = ("sum", "mean", "max")
WORDS = i64("n", low=0, high=6)


def bags(weight, words, offsets):
    return [
        F.embedding_bag(words, weight, offsets, mode=mode, padding_idx=padding)
        for mode in MODES
        for padding in (None, -2)
    ]


def weighted(weight, words, offsets, gains):
    return F.embedding_bag(words, weight, offsets, mode="sum", per_sample_weights=gains, include_last_offset=True)


test_embeddings = table(
    case("rows", nn.Embedding(6, 3, padding_idx=1), i32("n", 2, low=0, high=6), opsets=(7, 20)),
    case(
        "max_norm",
        lambda weight, words: F.embedding(words, weight.clone(), max_norm=1.0, norm_type=1),
        f32(6, 3),
        WORDS,
    ),
    case("empty_bags", bags, f32(6, 3), WORDS, torch.tensor([0, 0, 1, 4, 5]), opsets=(11, 20)),
    case("no_words", bags, f32(6, 3), i64(0), torch.tensor([0, 0]), routes=("traced",)),
    case("matrix", lambda weight, words: bags(weight, words, None), f32(6, 3), i64("n", 3, low=0, high=6)),
    case("weighted", weighted, f32(6, 3), i64(5, low=0, high=6), torch.tensor([0, 2, 2, 5]), f32(5)),
)


def test_equal_bags_are_a_plain_reduction():
    assert convert(nn.EmbeddingBag(6, 3), i64("n", 4, low=0, high=6)).op_types == ["Gather", "ReduceMean"]
