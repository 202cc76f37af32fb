import pytest
import torch
import torch.nn.functional as F

from harness import case, convert, f32, i64, refusal, table


def reduced(*losses):
    return lambda *args: [loss(*args, reduction=how) for loss in losses for how in ("none", "mean", "sum")]


def weighted_cross_entropy(x, target, weight, reduction):
    return F.cross_entropy(x, target, weight, ignore_index=-1, label_smoothing=0.2, reduction=reduction)


def weighted_nll(x, target, weight, reduction):
    return F.nll_loss(x, target, weight, ignore_index=-1, reduction=reduction)


def ctc(x, targets, input_lengths, target_lengths, reduction):
    return F.ctc_loss(x.log_softmax(2), targets, input_lengths, target_lengths, reduction=reduction)


PAIRWISE = (F.l1_loss, F.mse_loss, F.huber_loss, F.smooth_l1_loss, F.soft_margin_loss, F.poisson_nll_loss)
LABELS = torch.tensor([[1, 1, 2], [3, 0, 0], [2, 2, 2], [0, 0, 0]])
INPUT_LENGTHS, LABEL_LENGTHS = torch.tensor([6, 4, 4, 2]), torch.tensor([3, 1, 3, 0])

test_losses = table(
    case("pairwise", reduced(*PAIRWISE), f32("n", 3), f32("n", 3)),
    case(
        "probabilities",
        reduced(F.binary_cross_entropy, F.binary_cross_entropy_with_logits, F.kl_div, F.cross_entropy),
        torch.tensor([[0.0, 1.0, 0.3], [1.0, 0.0, 0.9]]),
        torch.tensor([[0.0, 0.2, 1.0], [1.0, 0.5, 0.0]]),
    ),
    case(
        "classes",
        reduced(weighted_cross_entropy, weighted_nll),
        f32("n", 4, 2),
        i64("n", 2, low=-1, high=4),
        f32(4, low=0.1),
    ),
    case("one_sample", reduced(F.cross_entropy, F.multi_margin_loss), f32(4), i64(low=0, high=4), routes=("traced",)),
    case("several_labels", reduced(F.multilabel_margin_loss), f32("n", 4), i64("n", 4, low=-1, high=4)),
    case("triplets", reduced(F.triplet_margin_loss, F.margin_ranking_loss), f32("n", 4), f32("n", 4), f32("n", 4)),
    case("ctc_rows", reduced(ctc), f32(6, 4, 5), LABELS, INPUT_LENGTHS, LABEL_LENGTHS, routes=("traced",)),
    case("ctc_line", reduced(ctc), f32(6, 4, 5), LABELS[LABELS > 0], INPUT_LENGTHS, LABEL_LENGTHS, routes=("traced",)),
)


@pytest.mark.skipif(torch.__version__ < "2.16", reason="its export records a wrong shape")
def test_the_loss_of_a_single_sample():
    convert(reduced(F.multi_margin_loss), f32(4), i64(low=0, high=4))


@pytest.mark.skipif(torch.__version__ >= "2.14", reason="2.13 is the one known to get it wrong")
def test_refuses_a_loss_whose_shape_the_export_got_wrong():
    assert "batch axis" in refusal(reduced(F.multi_margin_loss), f32(4), i64(low=0, high=4))
