"""`torch.autograd.grad`, by the chain rule over the recorded calls.

PyTorch's own backward pass has the example's sizes built in. These rules are recorded like any other code, so they
hold at every size. If a call has no rule here, that backward pass is recorded instead, and pins the sizes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from pt2onnx._record.operands import Unrecorded
from pt2onnx._record.operators import Operators

Tensor = torch.Tensor
#: From the result's gradient, the result and the call's arguments, to the gradient of one argument.
Rule = Callable[..., Any]
_ROOT_TWO = math.sqrt(2)


def _summed_to(gradient: Tensor, like: Tensor) -> Any:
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
        raise _NoRule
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


_SAME: dict[str, Rule] = {"self": lambda g, *_, **__: g}
_RESHAPED: dict[str, Rule] = {"self": lambda g, _, self, **__: g.reshape(self.shape)}
_RULES: dict[str, dict[str, Rule]] = {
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
    "pow": {"self": lambda g, _, self, exponent: g * exponent * self ** (exponent - 1 + (exponent == 0))},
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
    "linear": {"input": lambda g, _, weight, **__: g @ weight},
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


class _NoRule(Exception):
    pass


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _needed_calls(history: list[Any], outputs: list[Tensor], inputs: list[Tensor]) -> tuple[list[Any], set[int]]:
    """The calls between the inputs and the outputs, last first, and the ids of the tensors on the way."""
    reached = {id(tensor) for tensor in inputs}
    calls = []
    for overload, given, result in history:
        if any(id(part) in reached for value in given.values() for part in _listed(value)):
            results = [part for part in _listed(result) if isinstance(part, Tensor) and part.requires_grad]
            if overload.written:
                raise _NoRule
            reached.update(map(id, results))
            calls += [(overload, given, result)] * bool(results)
    if not all(id(tensor) in reached for tensor in outputs):
        raise _NoRule
    return calls[::-1], reached


def _chain(history: list[Any], outputs: list[Tensor], inputs: list[Tensor], seeds: list[Any]) -> list[Any]:
    with Unrecorded():
        calls, reached = _needed_calls(history, outputs, inputs)
    gradients: dict[int, Tensor] = {}

    def add(tensor: Tensor, gradient: Tensor) -> None:
        gradient = _summed_to(gradient, tensor)
        gradients[id(tensor)] = gradients[id(tensor)] + gradient if id(tensor) in gradients else gradient

    for output, seed in zip(outputs, seeds, strict=True):
        add(output, torch.ones_like(output) if seed is None else seed)
    for overload, given, result in calls:
        if not any(id(part) in gradients for part in _listed(result)):
            continue
        for name, value in given.items():
            if any(id(part) in reached for part in _listed(value)):
                rule = _RULES.get(overload.short_name, {}).get(name)
                if rule is None and name == "other" and overload.short_name.endswith("_as"):
                    continue
                if rule is None or result.is_complex():
                    raise _NoRule
                parts = _listed(rule(gradients[id(result)], result, **given))
                for tensor, gradient in zip(_listed(value), parts, strict=True):
                    if id(tensor) in reached:
                        add(tensor, gradient)
    return [gradients.get(id(tensor)) for tensor in inputs]


def grad(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tape = operators.tape
    outputs, inputs = _listed(args[0]), _listed(args[1])
    seeds = [None] * len(outputs) if kwargs.get("grad_outputs") is None else _listed(kwargs["grad_outputs"])
    start = len(tape.block)
    try:
        if kwargs.get("is_grads_batched") or not all(isinstance(tensor, Tensor) for tensor in outputs + inputs):
            raise _NoRule
        with torch.set_grad_enabled(bool(kwargs.get("create_graph"))), operators.following():
            gradients = _chain(list(tape.history), outputs, inputs, seeds)
        if all(gradient is not None for gradient in gradients):
            return tuple(gradients)
    except _NoRule:
        pass
    del tape.block[start:]
    tape.epoch = object()
    operators.pin_sizes([[*given.values(), result] for _, given, result in tape.history])
    return operators.opaque(function, args, kwargs)
