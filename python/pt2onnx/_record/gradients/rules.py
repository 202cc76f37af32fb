"""For each operator, the gradient of its arguments from that of its result."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from pt2onnx._record.operands import Unrecorded

Tensor = torch.Tensor
#: From the result's gradient, the result and the call's arguments, to the gradient of one argument.
Rule = Callable[..., Any]
_ROOT_TWO = math.sqrt(2)
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


class NoRuleError(Exception):
    pass


def summed_to(gradient: Tensor, like: Tensor) -> Any:
    """Undoes broadcasting."""
    if gradient.dim() > like.dim():
        gradient = gradient.sum(list(range(gradient.dim() - like.dim())))
    for axis in range(like.dim()):
        # Only a size that is 1 in the example can have been broadcast there. Any other is checked where it is added.
        if _is_one(like, axis) and like.shape[axis] == 1:
            gradient = gradient.sum(axis, keepdim=True)
    return gradient.to(like.dtype).reshape(like.shape)


def _is_one(tensor: Tensor, axis: int) -> bool:
    with Unrecorded():
        return tensor.shape[axis] == 1


def _spread(gradient: Tensor, x: Tensor, axes: Any, keepdim: bool) -> Any:
    """Undoes a reduction's loss of axes."""
    if axes is not None and axes != [] and not keepdim and x.dim():
        for axis in sorted(axis % x.dim() for axis in (axes if isinstance(axes, list | tuple) else [axes])):
            gradient = gradient.unsqueeze(axis)
    return gradient.expand(x.shape)


def _reduced(rule: Callable[[Tensor, Tensor, Tensor], Any]) -> dict[str, Rule]:
    def spread(g: Tensor, y: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False, **_: Any) -> Any:
        return rule(_spread(g, self, dim, keepdim), _spread(y, self, dim, keepdim), self)

    return {"self": spread}


def _norm(g: Tensor, y: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False, **rest: Any) -> Any:
    power = rest.get("ord", rest.get("p"))
    power = 2 if power is None else power
    if not isinstance(power, int | float) or not 1 <= power < math.inf:
        raise NoRuleError
    g, y = _spread(g, self, dim, keepdim), _spread(y, self, dim, keepdim)
    ratio = self / y if power == 2 else self.sign() * (self.abs() / y) ** (power - 1)
    return g * ratio.masked_fill(y == 0, 0)


def _each(derivative: Callable[..., Any]) -> dict[str, Rule]:
    """For a function of each element. `derivative` takes the argument, the result and the other arguments."""
    return {"self": lambda g, y, self, **rest: g * derivative(self, y, **rest)}


def _gelu(x: Tensor, _: Tensor, approximate: str = "none") -> Any:
    if approximate == "none":
        return 0.5 * (1 + torch.erf(x / _ROOT_TWO)) + x * torch.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    scale = math.sqrt(2 / math.pi)
    tanh = torch.tanh(scale * (x + 0.044715 * x**3))
    return 0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * scale * (1 + 3 * 0.044715 * x * x)


def _clamp(x: Tensor, _: Tensor, min: Any = None, max: Any = None) -> Any:
    return (x >= (-math.inf if min is None else min)) & (x <= (math.inf if max is None else max))


def _product(left: str, right: str) -> dict[str, Rule]:
    def matrices(g: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        g, b = (g.unsqueeze(-1), b.unsqueeze(-1)) if b.dim() == 1 else (g, b)
        return (g.unsqueeze(-2), a.unsqueeze(0), b) if a.dim() == 1 else (g, a, b)

    def of_left(g: Tensor, _: Tensor, **given: Any) -> Any:
        g, _a, b = matrices(g, given[left], given[right])
        return g @ b.mT

    def of_right(g: Tensor, _: Tensor, **given: Any) -> Any:
        g, a, _b = matrices(g, given[left], given[right])
        return (a.mT @ g).squeeze(-1) if given[right].dim() == 1 else a.mT @ g

    return {left: of_left, right: of_right}


def _pieces(g: Tensor, _: Tensor, tensors: list[Tensor], dim: int = 0) -> Any:
    return g.split([tensor.shape[dim] for tensor in tensors], dim)


def _index(g: Tensor, _: Tensor, self: Tensor, indices: list[Any]) -> Any:
    return torch.ops.aten.index_put.default(torch.zeros_like(self), indices, g, True)


def _layer_norm(g: Tensor, _: Tensor, input: Tensor, normalized_shape: Any, **rest: Any) -> Any:
    axes = list(range(-len(normalized_shape), 0))
    centred = input - input.mean(axes, keepdim=True)
    scale = torch.rsqrt(centred.square().mean(axes, keepdim=True) + rest.get("eps", 1e-5))
    g, unit = g if rest.get("weight") is None else g * rest["weight"], centred * scale
    return scale * (g - g.mean(axes, keepdim=True) - unit * (g * unit).mean(axes, keepdim=True))


def _divided(g: Tensor, other: Any, rounding_mode: str | None) -> Any:
    return g / other if rounding_mode is None else torch.zeros_like(g)


def _extreme(g: Tensor, y: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """Equal elements share the gradient."""
    wins = self == _spread(y, self, dim, keepdim)
    return _spread(g, self, dim, keepdim) * wins / (wins.sum() if dim is None or dim == [] else wins.sum(dim, True))


def _better(sign: int) -> dict[str, Rule]:
    def share(a: Tensor, b: Tensor) -> Any:
        return ((a - b).sign() * sign + 1) / 2

    return {
        "self": lambda g, _, self, other: g * share(self, other),
        "other": lambda g, _, self, other: g * share(other, self),
    }


def _min_or_max(sign: int) -> dict[str, Rule]:
    def of_self(g: Tensor, y: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False, other: Any = None) -> Any:
        if other is not None:
            return _better(sign)["self"](g, y, self, other)
        if dim is None:
            return _extreme(g, y, self)
        position = (self * sign).argmax(dim, keepdim=True)
        return torch.zeros_like(self).scatter(dim, position, g if keepdim else g.unsqueeze(dim))

    return _better(sign) | {"self": of_self}


def _einsum(g: Tensor, _: Tensor, equation: str, tensors: list[Tensor], **__: Any) -> Any:
    """Ones bring in the axes that only the operand itself has."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if not arrow or any(len(set(letters := term.replace("...", ""))) < len(letters) for term in terms):
        raise NoRuleError
    pairs = list(zip(terms, tensors, strict=True))
    gradients = []
    for index, (term, tensor) in enumerate(pairs):
        others = [(output, g), *pairs[:index], *pairs[index + 1 :]]
        if not set(term) <= {letter for letters, _ in others for letter in letters}:
            others.append((term, torch.ones_like(tensor)))
        names, operands = zip(*others, strict=True)
        gradients.append(torch.einsum(f"{','.join(names)}->{term}", *operands))
    return gradients


def _convolution(g: Tensor, _: Tensor, input: Tensor, weight: Tensor, groups: int = 1, **rest: Any) -> Any:
    rank = weight.dim() - 2
    stride, padding = (
        [value] * rank if isinstance(value := rest.get(name, default), int) else value * (rank // len(value))
        for name, default in (("stride", 1), ("padding", 0))
    )
    if isinstance(rest.get("padding"), str):
        raise NoRuleError
    transposed = getattr(F, f"conv_transpose{rank}d")
    whole = transposed(g, weight, None, stride, 0, [step - 1 for step in stride], groups, rest.get("dilation", 1))
    for axis in range(-rank, 0):
        whole = whole.narrow(axis, padding[axis], input.shape[axis])
    return whole


def _cross(first: str, second: str) -> Rule:
    def rule(g: Tensor, _: Tensor, dim: Any = -1, **given: Any) -> Any:
        a, b = torch.broadcast_tensors(given.get(first, g), given.get(second, g))
        return torch.cross(a, b, dim)

    return rule


def _kept(g: Tensor, _: Tensor, self: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Any:
    return g if accumulate else torch.ops.aten.index_put.default(g, indices, g.new_zeros(()))


def _places(g: Tensor, steps: Any) -> Any:
    if steps is None:
        raise NoRuleError
    return steps(torch.arange(g.numel(), device=g.device).view(g.shape))


def _sorted(g: Tensor, _: Tensor, self: Tensor, dim: int = -1, **rest: Any) -> Any:
    positions = (self.topk(dim=dim, **rest) if "k" in rest else self.sort(dim=dim, **rest)).indices
    return torch.zeros_like(self).scatter(dim, positions, g)


def _prod(g: Tensor, _: Tensor, self: Tensor, dim: Any = None, keepdim: bool = False, **__: Any) -> Any:
    """The product of the others, without dividing by what may be 0."""
    is_zero = self == 0
    rest = self.masked_fill(is_zero, 1)
    zeros, whole = (is_zero.sum(), rest.prod()) if dim is None else (is_zero.sum(dim, True), rest.prod(dim, True))
    return _spread(g, self, dim, keepdim) * whole / rest * (zeros == is_zero)


_SAME: dict[str, Rule] = {"self": lambda g, *_, **__: g}
_RESHAPED: dict[str, Rule] = {"self": lambda g, _, self, **__: g.reshape(self.shape)}
RULES: dict[str, dict[str, Rule]] = {
    **dict.fromkeys("clone contiguous alias to type_as expand expand_as broadcast_to".split(), _SAME),
    **dict.fromkeys("view reshape flatten unflatten squeeze unsqueeze view_as reshape_as ravel".split(), _RESHAPED),
    "add": _SAME | {"other": lambda g, _, alpha=1, **__: g * alpha},
    "sub": _SAME | {"other": lambda g, _, alpha=1, **__: g * -alpha},
    "rsub": {"self": lambda g, _, alpha=1, **__: g * -alpha, "other": _SAME["self"]},
    "mul": {"self": lambda g, _, self, other: g * other, "other": lambda g, _, self, other: g * self},
    "div": {
        "self": lambda g, _, self, other, rounding_mode=None: _divided(g, other, rounding_mode),
        "other": lambda g, y, self, other, rounding_mode=None: _divided(-g * y, other, rounding_mode),
    },
    "pow": {
        "self": lambda g, _, self, exponent: g * exponent * self ** (exponent - 1 + (exponent == 0)),
        "exponent": lambda g, y, self, exponent: g * torch.xlogy(y, self),
    },
    "atan2": {
        "self": lambda g, _, self, other: g * other / (self * self + other * other),
        "other": lambda g, _, self, other: -g * self / (self * self + other * other),
    },
    "maximum": _better(1),
    "minimum": _better(-1),
    "max": _min_or_max(1),
    "min": _min_or_max(-1),
    "amax": {"self": _extreme},
    "amin": {"self": _extreme},
    "prod": {"self": _prod},
    "remainder": _SAME,
    "fmod": _SAME,
    **{name: _each(lambda x, y, **_: 0) for name in "sign floor ceil round trunc fill zero".split()},
    "tan": _each(lambda x, y: 1 + y * y),
    "asin": _each(lambda x, y: (1 - x * x).rsqrt()),
    "acos": _each(lambda x, y: -(1 - x * x).rsqrt()),
    "atan": _each(lambda x, y: 1 / (1 + x * x)),
    "sinh": _each(lambda x, y: x.cosh()),
    "cosh": _each(lambda x, y: x.sinh()),
    "erfc": _each(lambda x, y: -2 / math.sqrt(math.pi) * torch.exp(-x * x)),
    "log2": _each(lambda x, y: 1 / (x * math.log(2))),
    "log10": _each(lambda x, y: 1 / (x * math.log(10))),
    "log_sigmoid": _each(lambda x, y: (-x).sigmoid()),
    "relu6": _each(lambda x, y: (x > 0) & (x < 6)),
    "hardtanh": _each(lambda x, y, min_val=-1, max_val=1: (x > min_val) & (x < max_val)),
    "celu": _each(lambda x, y, alpha=1.0: torch.where(x > 0, 1.0, y / alpha + 1)),
    "nan_to_num": _each(lambda x, y, **_: x.isfinite()),
    "clip": _each(_clamp),
    "cumsum": {"self": lambda g, _, self, dim, **__: g.flip(dim).cumsum(dim).flip(dim)},
    "einsum": {"tensors": _einsum},
    **{f"conv{rank}d": {"input": _convolution} for rank in (1, 2, 3)},
    **{name: {"self": _cross("other", ""), "other": _cross("", "self")} for name in ("cross", "linalg_cross")},
    "mv": _product("self", "vec"),
    "dot": _product("self", "tensor"),
    "through_view": {
        "self": lambda g, _, steps, **__: g.flatten().index_fill(0, _places(g, steps).flatten(), 0).view(g.shape),
        "source": lambda g, _, steps, **__: g.flatten()[_places(g, steps)],
    },
    "sort": {"self": _sorted},
    "topk": {"self": _sorted},
    "selu": _each(lambda x, y: torch.where(x > 0, _SELU_SCALE, y + _SELU_SCALE * _SELU_ALPHA)),
    "copy": _each(lambda x, y, **_: 0) | {"src": _SAME["self"]},
    "index_put": {"self": _kept, "values": lambda g, _, indices, **__: torch.ops.aten.index.Tensor(g, indices)},
    "select_scatter": {
        "self": lambda g, _, self, src, dim, index: g.select_scatter(torch.zeros_like(src), dim, index),
        "src": lambda g, _, self, src, dim, index: g.select(dim, index),
    },
    "slice_scatter": {
        "self": lambda g, _, self, src, **rest: g.slice_scatter(torch.zeros_like(src), **rest),
        "src": lambda g, _, self, src, **rest: torch.ops.aten.slice.Tensor(g, **rest),
    },
    "neg": _each(lambda x, y: -1),
    "square": _each(lambda x, y: 2 * x),
    "sqrt": _each(lambda x, y: 0.5 / y),
    "rsqrt": _each(lambda x, y: -0.5 * y**3),
    "reciprocal": _each(lambda x, y: -y * y),
    "abs": _each(lambda x, y: x.sign()),
    "exp": _each(lambda x, y: y),
    "expm1": _each(lambda x, y: y + 1),
    "log": _each(lambda x, y: 1 / x),
    "log1p": _each(lambda x, y: 1 / (1 + x)),
    "sin": _each(lambda x, y: x.cos()),
    "cos": _each(lambda x, y: -x.sin()),
    "tanh": _each(lambda x, y: 1 - y * y),
    "erf": _each(lambda x, y: 2 / math.sqrt(math.pi) * torch.exp(-x * x)),
    "sigmoid": _each(lambda x, y: y * (1 - y)),
    "relu": _each(lambda x, y: y > 0),
    "leaky_relu": _each(lambda x, y, negative_slope=0.01: torch.where(x > 0, 1.0, negative_slope)),
    "elu": _each(lambda x, y, alpha=1.0: torch.where(x > 0, 1.0, y + alpha)),
    "silu": _each(lambda x, y: x.sigmoid() * (1 + x - y)),
    "gelu": _each(_gelu),
    "softplus": _each(lambda x, y, beta=1, threshold=20: torch.where(x * beta > threshold, 1.0, (x * beta).sigmoid())),
    "clamp": _each(_clamp),
    "clamp_min": _each(_clamp),
    "clamp_max": _each(_clamp),
    "masked_fill": {"self": lambda g, _, self, mask, value: g.masked_fill(mask, 0)},
    "where": {
        "self": lambda g, _, condition, **__: torch.where(condition, g, 0),
        "other": lambda g, _, condition, **__: torch.where(condition, 0, g),
    },
    "sum": _reduced(lambda g, y, x: g),
    "logsumexp": _reduced(lambda g, y, x: g * (x - y).exp()),
    "mean": {
        "self": lambda g, y, self, dim=None, keepdim=False, **_: (
            _spread(g, self, dim, keepdim) * y.numel() / self.numel()
        )
    },
    **{name: {"self": _norm} for name in ("norm", "linalg_norm", "linalg_vector_norm")},
    "softmax": {"self": lambda g, y, dim, **_: y * (g - (g * y).sum(dim, keepdim=True))},
    "log_softmax": {"self": lambda g, y, dim, **_: g - y.exp() * g.sum(dim, keepdim=True)},
    "layer_norm": {"input": _layer_norm},
    "linear": {
        "input": lambda g, _, weight, **__: g @ weight,
        "weight": lambda g, _, input, **__: g.reshape(-1, g.shape[-1]).mT @ input.reshape(-1, input.shape[-1]),
        "bias": _SAME["self"],
    },
    "matmul": _product("self", "other"),
    "mm": _product("self", "mat2"),
    "bmm": _product("self", "mat2"),
    "t": {"self": lambda g, _, self: g.t()},
    "mT": {"self": lambda g, _, self: g.mT},
    "numpy_T": {"self": lambda g, _, self: g.permute(list(range(g.dim()))[::-1])},
    "transpose": {"self": lambda g, _, self, dim0, dim1: g.transpose(dim0, dim1)},
    "permute": {"self": lambda g, _, self, dims: g.movedim(list(range(g.dim())), list(dims))},
    "cat": {"tensors": _pieces},
    "stack": {"tensors": lambda g, _, tensors, dim=0: [g.select(dim, index) for index in range(len(tensors))]},
    "select": {"self": lambda g, _, self, dim, index: torch.zeros_like(self).select_scatter(g, dim, index)},
    "slice": {"self": lambda g, _, self, **rest: torch.zeros_like(self).slice_scatter(g, **rest)},
    "index": {"self": _index},
    "index_select": {"self": lambda g, _, self, dim, index: torch.zeros_like(self).index_add(dim, index, g)},
    "gather": {"self": lambda g, _, self, dim, index, **__: torch.zeros_like(self).scatter_add(dim, index, g)},
    "index_add": _SAME | {"source": lambda g, _, dim, index, alpha=1, **__: g.index_select(dim, index) * alpha},
    "scatter_add": _SAME | {"src": lambda g, _, dim, index, **__: g.gather(dim, index)},
}
