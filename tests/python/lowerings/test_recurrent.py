import torch
from torch import nn
from torch.nn.utils import rnn

from harness import case, convert, f32, i64, table

TRACED = ("traced",)


class Packed(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        packed, last = self.layer(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return (
            packed.data,
            rnn.pad_packed_sequence(packed, True, -1.0),
            rnn.pad_packed_sequence(packed, total_length=7)[0],
            last,
        )


test_recurrent = table(
    case("lstm", nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True), f32("n", 5, 3), opsets=(7, 20), routes=TRACED),
    case("lstm_state", nn.LSTM(3, 4, 2), f32("t", "n", 3), (f32(2, "n", 4), f32(2, "n", 4)), routes=TRACED),
    case("lstm_projected", nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2), f32("t", "n", 3), routes=TRACED),
    case("gru_unbatched", nn.GRU(3, 4, bias=False), f32(5, 3)),
    case("gru", nn.GRU(3, 4, 2, bidirectional=True), f32("t", 2, 3), f32(4, 2, 4), routes=TRACED),
    case("relu", nn.RNN(3, 4, nonlinearity="relu", bidirectional=True), f32(5, "n", 3)),
    case("tanh", nn.RNN(3, 4, 2), f32("t", 2, 3), routes=TRACED),
    case("lstm_cell", nn.LSTMCell(3, 4), f32("n", 3), (f32("n", 4), f32("n", 4))),
    case("gru_cell", nn.GRUCell(3, 4), f32("n", 3), f32("n", 4)),
    case("rnn_cell", nn.RNNCell(3, 4, False, "relu"), f32(3)),
    case(
        "packed",
        Packed(nn.GRU(3, 4, 2, bidirectional=True)),
        f32(6, "n", 3),
        i64("n", low=1, high=6),
        routes=TRACED,
        opsets=(10, 20),
    ),
    case(
        "packed_projected",
        Packed(nn.LSTM(3, 4, bidirectional=True, proj_size=2)),
        f32(6, 4, 3),
        torch.tensor([2, 5, 1, 3]),
        routes=TRACED,
    ),
    case(
        "pad_sequence",
        lambda a, b: (rnn.pad_sequence([a, b]), rnn.pad_sequence([a, b], True, 2, "left")),
        f32(3, 2),
        f32(5, 2),
    ),
)


def test_a_layer_is_one_recurrent_node():
    assert sorted(convert(nn.LSTM(3, 4), f32("t", "n", 3), route="traced").op_types) == ["LSTM", "Squeeze"]
