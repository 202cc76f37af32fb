"""PyTorch's product with 4-bit weights on the CPU. How those are packed depends on the processor, so only the kernel
itself can say what the integers are."""

from __future__ import annotations

from typing import Any

import torch

from pt2onnx._record.operands import Unrecorded
from pt2onnx._record.operators import Operators, refuse_escape


def multiply(operators: Operators, function: Any, args: Any, _: Any) -> Any:
    """A weight is its integer times its block's scale, plus its block's offset."""
    x, packed, block, parameters = args
    for tensor in (packed, parameters):
        refuse_escape(operators.tape, tensor, "a packed weight")
    with Unrecorded():
        units = torch.stack([torch.ones(parameters.shape[:2]), torch.zeros(parameters.shape[:2])], -1)
        rows = torch.eye(len(parameters) * block).split(1024)
        integers = torch.cat([function(part, packed, block, units).to(torch.int8) for part in rows]).T.contiguous()
        scales, offsets = parameters[..., 0].T.float().contiguous(), parameters[..., 1].float()
    with operators.following():
        weight = torch.ops.torchao.dequantize_affine(integers, [1, block], scales, None, torch.int8)
        sums = x.float().unflatten(-1, (-1, block)).sum(-1)
        return (torch.nn.functional.linear(x.float(), weight) + sums @ offsets).to(x.dtype)
