"""`torch.func` in terms of `torch.autograd.grad`. The recorder follows this as it does a model."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils import _pytree as pytree

from pt2onnx._record.plan import Replan
from pt2onnx._record.tape import current_tape


def _require_single_sample() -> None:
    tape = current_tape()
    if tape is not None and torch._C._functorch.peek_interpreter_stack() is not None:
        tape.plan.loops_over_vmap = True
        raise Replan


def _as_leaf(tensor: Any) -> Any:
    return tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_()


def _pulled_back(results: Any, sources: Any, seeds: Any) -> Any:
    _require_single_sample()
    leaves, structure = pytree.tree_flatten(sources)
    pairs = zip(pytree.tree_leaves(results), pytree.tree_leaves(seeds), strict=True)
    if not (live := [(result, seed) for result, seed in pairs if result.requires_grad]):
        return pytree.tree_map(torch.zeros_like, sources)
    outputs, weights = zip(*live, strict=True)
    found = torch.autograd.grad(outputs, leaves, weights, create_graph=True, materialize_grads=True)
    return pytree.tree_unflatten(found, structure)


def _run(function: Any, args: Any, argnums: Any, has_aux: bool) -> tuple[Any, Any, list[Any]]:
    """The arguments that are differentiated, the result, and a list with the auxiliary one if there is that."""
    _require_single_sample()
    args = list(args)
    positions = range(len(args)) if argnums is None else [argnums] if isinstance(argnums, int) else argnums
    with torch.enable_grad():
        for position in positions:
            args[position] = pytree.tree_map(_as_leaf, args[position])
        result = function(*args)
    return (
        tuple(args[position] for position in positions),
        result[0] if has_aux else result,
        [*result[1:]] if has_aux else [],
    )


def vjp(function: Any, *primals: Any, argnums: Any = None, has_aux: bool = False) -> Any:
    sources, result, aux = _run(function, primals, argnums, has_aux)
    return (result, lambda seeds, **_: _pulled_back(result, sources, seeds), *aux)


def jvp(function: Any, primals: Any, tangents: Any, argnums: Any, *, has_aux: bool, **_: Any) -> Any:
    """A pull-back is linear in its seeds, so pulling back through it once more pushes forward."""
    sources, result, aux = _run(function, primals, argnums, has_aux)
    with torch.enable_grad():
        seeds = pytree.tree_map(lambda part: torch.zeros_like(part).requires_grad_(), result)
        return (result, _pulled_back(_pulled_back(result, sources, seeds), seeds, tangents), *aux)


def grad_and_value(function: Any, argnums: Any, has_aux: bool, args: Any, kwargs: Any) -> Any:
    sources, result, aux = _run(lambda *given: function(*given, **kwargs), args, argnums, has_aux)
    gradients = _pulled_back(result, sources, torch.ones_like(result))
    return gradients[0] if isinstance(argnums, int) else gradients, (result, *aux) if has_aux else result


def _axes_for(axes: Any, tree: Any) -> list[Any]:
    """One for each leaf of the tree."""
    found: Any = pytree._broadcast_to_and_flatten(axes, pytree.tree_structure(tree))
    return list(found)


def vmap(function: Any, in_dims: Any, out_dims: Any, _randomness: str, _chunk: Any, *args: Any, **kwargs: Any) -> Any:
    leaves, structure = pytree.tree_flatten(args)
    pairs = list(zip(leaves, _axes_for(in_dims, args), strict=True))

    def sample(index: Any) -> Any:
        parts = [leaf if axis is None else leaf.select(axis, index) for leaf, axis in pairs]
        return function(*pytree.tree_unflatten(parts, structure), **kwargs)

    first = sample(0)
    columns = [[leaf] for leaf in pytree.tree_leaves(first)]
    count = next(leaf.shape[axis] for leaf, axis in pairs if axis is not None)
    for index in range(1, count):
        for position, leaf in enumerate(pytree.tree_leaves(sample(index))):
            columns[position].append(leaf)
    axes = _axes_for(out_dims, first)
    stacked = [
        column[0] if axis is None else torch.stack(column, axis) for column, axis in zip(columns, axes, strict=True)
    ]
    return pytree.tree_unflatten(stacked, pytree.tree_structure(first))
