"""Classifies photographs with microsoft/resnet-50, exported with a dynamic batch."""

import torch
from common import convert, require_close, run
from skimage import data
from transformers import AutoImageProcessor, ResNetForImageClassification

NAME = "microsoft/resnet-50"

torch.set_grad_enabled(False)
model = ResNetForImageClassification.from_pretrained(NAME)
session = convert("resnet-50", model, (torch.randn(2, 3, 224, 224),), ({0: torch.export.Dim.DYNAMIC},))

photographs = [data.chelsea(), data.coffee(), data.astronaut()]
pixels = AutoImageProcessor.from_pretrained(NAME)(photographs, return_tensors="pt").pixel_values
(logits,) = run(session, [pixels])
require_close(logits, model(pixels).logits)
for label in logits.argmax(-1).tolist():
    print(model.config.id2label[label])
