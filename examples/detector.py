"""Exports facebook/detr-resnet-50 with its preprocessing and its threshold, for images of any size."""

from pathlib import Path

import torch
import torch.nn.functional as F
from skimage import data
from transformers import DetrForObjectDetection

import pt2onnx

NAME = "facebook/detr-resnet-50"
OUT = Path(__file__).resolve().parents[1] / "build" / "examples" / "detector.onnx"
LONGEST_SIDE = 480


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained(NAME)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, image: torch.Tensor) -> dict[str, torch.Tensor]:
        height, width, _ = image.shape
        pixels = ((image.permute(2, 0, 1) / 255 - self.mean) / self.deviation)[None]
        if (longest := max(height, width)) > LONGEST_SIDE:
            size = (height * LONGEST_SIDE // longest, width * LONGEST_SIDE // longest)
            pixels = F.interpolate(pixels, size, mode="bilinear")
        found = self.detr(pixels)
        scores, labels = found.logits[0].softmax(-1)[:, :-1].max(-1)
        is_sure = scores > 0.9
        boxes = found.pred_boxes[0][is_sure] * torch.tensor([width, height, width, height])
        return {"labels": labels[is_sure], "boxes": boxes}


torch.set_grad_enabled(False)
model = Detector().eval()
small, large = torch.from_numpy(data.chelsea()), torch.from_numpy(data.coffee())
OUT.parent.mkdir(parents=True, exist_ok=True)
program = pt2onnx.export(model, (small,), OUT, dynamic_shapes=({0: "height", 1: "width"},))
for photograph in (small, large):  # Only the large one is scaled down.
    labels, boxes = program(photograph)
    torch.testing.assert_close([labels, boxes], list(model(photograph).values()), rtol=1e-3, atol=0.1)
    for label, box in zip(labels.tolist(), boxes.round().int().tolist(), strict=True):
        print(f"{model.detr.config.id2label[label]}: centre {box[:2]}, size {box[2:]}")
