import torch
from torchvision import ops

from harness import case, f32, table

# Inside the image, across its edges, outside it, and smaller than a pixel.
REGIONS = torch.tensor([[1, 0.6, 1.2, 9.4, 8.2], [0, -3, 5, 30, 17], [1, 40, 40, 50, 50], [0, 3.1, 3.1, 3.4, 3.6]])


def suppressed(corners, scores):
    return ops.nms(torch.cat([corners, corners + 2], 1), scores, 0.3)


def pooled(x, regions):
    return (
        [ops.roi_align(x, regions, (2, 3), 0.5, ratio, aligned) for ratio in (-1, 2) for aligned in (False, True)],
        ops.roi_pool(x, regions, (2, 3), 0.5),
        ops.ps_roi_align(x, regions, (2, 3), 0.5),
        ops.ps_roi_pool(x, regions, (2, 3), 0.5),
    )


def scaled_by_size(x, regions):
    scale = x.size(2) / 14
    return ops.roi_align(x, regions, (2, 3), scale, 2), ops.roi_pool(x, regions, (2, 3), scale)


test_detection = table(
    case("run_time_scale", scaled_by_size, f32(2, 2, "h", 8), REGIONS, routes=("scripted",)),
    case("nms", suppressed, f32("n", 2), f32("n"), sizes={"n": (9, 0, 40)}, opsets=(10, 20), routes=("traced",)),
    case(
        "nms_overlap_at_threshold",
        lambda boxes, scores: ops.nms(boxes, scores, 0.4),
        torch.tensor([[0.0, 0, 5, 1], [0, 0, 2, 1], [8, 8, 9, 9]]),  # An exported program stops below two results.
        f32(3),
    ),
    case("regions", pooled, f32(2, 12, "h", "w"), REGIONS, sizes={"h": (7, 9), "w": (8, 11)}, opsets=(10, 20)),
    case("no_regions", pooled, f32(2, 12, 7, 8), REGIONS[:0], routes=("traced",)),
)
