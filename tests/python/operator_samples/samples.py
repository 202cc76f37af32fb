"""PyTorch's own samples of its operators (OpInfo), as models with inputs."""

import random
import re
from dataclasses import dataclass

import torch
from torch.testing._internal import common_methods_invocations as opinfo
from torch.utils import _pytree as pytree

# OpInfo reseeds the generator inside its random operators, which would hide that they are random.
opinfo.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)

_NOT_DENSE_CPU_INFERENCE = r"jiterator|sparse|backward|_scaled_mm|_attention_forward$|triton|\.grad|hash_tensor"
_SEVERAL_RIGHT_ANSWERS = r"(^|\.)(svd|svd_lowrank|pca_lowrank|eig|eigvals|eigh|qr|geqrf|ldl_factor(_ex)?)$"
_NOT_IN_NUMPY = r"^(bfloat16|chalf)$"
_LEFT_OUT = re.compile(f"{_NOT_DENSE_CPU_INFERENCE}|{_SEVERAL_RIGHT_ANSWERS}|{_NOT_IN_NUMPY}")

OPERATORS = {op.full_name: op for op in opinfo.op_db if not _LEFT_OUT.search(op.full_name)}


@dataclass
class Sample:
    """One call. Its tensors are the model's inputs, and its other arguments are fixed."""

    op: opinfo.OpInfo
    arguments: tuple

    @property
    def inputs(self):
        return tuple(leaf.detach().clone() for leaf in pytree.tree_leaves(self.arguments) if torch.is_tensor(leaf))

    def __call__(self, *inputs):
        given = iter(inputs)
        args, kwargs = pytree.tree_map_only(torch.Tensor, lambda _: next(given), self.arguments)
        return self.op.op(*args, **kwargs)

    def __str__(self):
        return str(pytree.tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}", self.arguments))


def draw(name, dtype, count, seed=0):
    """`count` samples, with repeats if the operator has fewer, or none if it does not take the dtype."""
    op = OPERATORS[name]
    if dtype not in op.supported_dtypes("cpu"):
        return []
    torch.manual_seed(seed)
    calls = list(op.sample_inputs_func(op, "cpu", dtype, False))
    random.Random(f"{name} {dtype} {seed}").shuffle(calls)
    return [Sample(op, ((call.input, *call.args), call.kwargs)) for call in (calls * count)[:count]]
