import torch
import torch.nn.functional as F

from harness import case, f16, f32, f64, table

aten = torch.ops.aten
VARIANCE = f32(4, low=0.5)


def batch(x, w, b, mean, var):
    return (
        F.batch_norm(x, mean, var, w, b, eps=0.1),
        F.batch_norm(x[..., 0], mean, var),
        F.batch_norm(x, None, None, w, None, True),
        F.instance_norm(x, mean, var, w, b, False),
        F.instance_norm(x, None, None, None, b),
    )


def native(x, w, b, mean, var):
    return (
        aten._native_batch_norm_legit_functional(x, w, b, mean, var, True, 0.2, 1e-3),
        aten._native_batch_norm_legit_no_training(x, w, b, mean, var, 0.2, 1e-3),
        aten.native_group_norm(x, w, b, 2, 4, 3, 2, 1e-3),
        aten.native_layer_norm(x, [4, 3], None, None, 1e-3),
    )


def layers(x, w, b):
    y = x.transpose(1, 2)
    return (
        F.layer_norm(y, [4], w, b),
        F.layer_norm(y, [4], None, b),
        F.group_norm(x, 2, w, b),
        F.rms_norm(y, [4], w),
        F.rms_norm(x, [4, 3], eps=0.1),
    )


test_normalization = table(
    case("batch", batch, f32("n", 4, 3), f32(4), f32(4), f32(4), VARIANCE, opsets=(7, 20), routes=("traced",)),
    case("half_input_float_parameters", batch, f16(2, 4, 3), f32(4), f32(4), f32(4), VARIANCE, routes=("traced",)),
    case("native", native, f32(2, 4, 3), f32(4), f32(4), f32(4), VARIANCE),
    case("layers", layers, f32("n", 4, 3), f32(4), f32(4), opsets=(7, 20, 23), routes=("traced",)),
    case("layers_double", layers, f64(2, 4, 3), f64(4), f64(4), routes=("traced",)),
    case("layers_empty", layers, f32(0, 4, 3), f32(4), f32(4), routes=("traced",)),
    case("rms_default_epsilon", lambda x: F.rms_norm(x * 0.01, [4]), f16(2, 4)),
    case(
        "weight",
        lambda v, g: (
            torch._weight_norm(v, g, 1),
            torch._weight_norm(v, g.sum(), -1),
            torch.norm_except_dim(v, 1, -2),
            torch.norm_except_dim(v[0, 0], 2, 0),
        ),
        f32(2, 3, 4),
        f32(1, 3, 1),
        routes=("pt2", "decomposed", "traced"),
    ),
)
