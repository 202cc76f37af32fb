"""`torch.autograd.grad` and `backward`, by the chain rule over the recorded calls.

PyTorch's own backward pass has the example's sizes built in. Our rules are recorded like any other code, so they hold
at every size. If a call has no rule, that backward pass is recorded instead, and pins the sizes.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from pt2onnx._record.gradients.composites import COMPOSITES, MOVES, moved_back
from pt2onnx._record.gradients.rules import RULES, NoRuleError, summed_to
from pt2onnx._record.operands import Rows, Unrecorded, plain
from pt2onnx._record.operators import Operators
from pt2onnx._record.plan import Replan, Unfollowable
from pt2onnx._record.tape import Tape


def _listed(value: Any) -> list[Any]:
    return list(plain(value) if type(value) is Rows else value) if isinstance(value, list | tuple) else [value]


def _ancestors(tape: Tape, outputs: list[Tensor], inputs: list[Tensor]) -> list[Any]:
    """The calls that the outputs come from, last first, back to the inputs."""
    ends, wanted, calls = {id(tensor) for tensor in inputs}, {id(tensor) for tensor in outputs}, []
    is_merged = False
    for call in reversed(tape.history):
        _, given, result = call
        if any(id(part) in wanted and id(part) not in ends for part in _listed(result)):
            calls.append(call)
            parts = [part for value in given.values() for part in _listed(value) if isinstance(part, Tensor)]
            wanted.update(id(part) for part in parts if part.requires_grad or id(part) in tape.merged)
            is_merged |= any(type(v) is Rows and any(p.requires_grad for p in _listed(v)) for v in given.values())
    if is_merged or not (wanted - ends).isdisjoint(tape.merged):
        if tape.plan.keeps_gradients_apart:
            raise Unfollowable("a gradient goes back through a branch or a loop")
        tape.plan.keeps_gradients_apart = True
        raise Replan
    return calls


def _needed_calls(tape: Tape, outputs: list[Tensor], inputs: list[Tensor]) -> tuple[list[Any], set[int]]:
    """The calls between the inputs and the outputs, last first, and the ids of the tensors on the way."""
    reached = {id(tensor) for tensor in inputs}
    made = set(reached)
    calls = []
    for overload, given, result in reversed(_ancestors(tape, outputs, inputs)):
        parts = [part for value in given.values() for part in _listed(value) if isinstance(part, Tensor)]
        if not all(id(part) in made or part.is_leaf for part in parts):
            raise NoRuleError
        results = [part for part in _listed(result) if isinstance(part, Tensor) and part.requires_grad]
        if any(isinstance(part.grad_fn, torch.autograd.function.BackwardCFunction) for part in results):
            raise NoRuleError  # The model has a `backward` of its own for it.
        made.update(map(id, results))
        if results and any(id(part) in reached for part in parts):
            reached.update(map(id, results))
            calls.append((overload, given, result))
    if not all(id(tensor) in made for tensor in outputs):
        raise NoRuleError
    return calls[::-1], reached


def _through(tape: Tape, overload: Any, argument: str, given: dict[str, Any], seeds: Any, result: Any) -> Any:
    """The gradient of one argument."""
    name = overload.short_name.removesuffix("_")
    if rule := RULES.get(name, {}).get(argument):
        return rule(seeds[0], _listed(result)[0], **given)
    if name == "broadcast_tensors":
        return seeds
    if overload.short_name in MOVES and argument == "self":
        return moved_back(overload.function, seeds, given)
    if name not in COMPOSITES:
        raise NoRuleError
    with torch.enable_grad():
        source = given[argument].view_as(given[argument])
        whole = COMPOSITES[name](**{**given, argument: source})
    return _chain(tape, [whole], [source], seeds[:1])[0]


def _chain(tape: Tape, outputs: list[Tensor], inputs: list[Tensor], seeds: list[Any]) -> list[Any]:
    with Unrecorded():
        calls, reached = _needed_calls(tape, outputs, inputs)
    gradients: dict[int, Tensor] = {}

    def add(tensor: Tensor, gradient: Tensor) -> None:
        gradient = summed_to(gradient, tensor)
        gradients[id(tensor)] = gradients[id(tensor)] + gradient if id(tensor) in gradients else gradient

    for output, seed in zip(outputs, seeds, strict=True):
        add(output, torch.ones_like(output) if seed is None else seed)
    for overload, given, result in calls:
        found = [gradients.get(id(part)) for part in _listed(result)]
        name = overload.short_name
        for argument, value in given.items() if any(part is not None for part in found) else ():
            is_model = argument == "other" and name.endswith("_as")  # Only its shape or dtype is read.
            if (
                is_model
                or name.endswith("_like")
                or name.startswith("new_")
                or reached.isdisjoint(map(id, _listed(value)))
            ):
                continue
            if _listed(result)[0].is_complex():
                raise NoRuleError
            parts = _listed(_through(tape, overload, argument, given, found, result))
            for tensor, gradient in zip(_listed(value), parts, strict=True):
                if id(tensor) in reached and gradient is not None:
                    add(tensor, gradient)
    return [gradients.get(id(tensor)) for tensor in inputs]


def grad(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tape = operators.tape
    outputs, inputs = _listed(args[0]), _listed(args[1])
    seeds = [None] * len(outputs) if kwargs.get("grad_outputs") is None else _listed(kwargs["grad_outputs"])
    start = len(tape.block)
    try:
        if kwargs.get("is_grads_batched") or not all(isinstance(tensor, Tensor) for tensor in outputs + inputs):
            _ancestors(tape, outputs, inputs)
            raise NoRuleError
        with torch.set_grad_enabled(bool(kwargs.get("create_graph"))), operators.following():
            gradients = _chain(tape, outputs, inputs, seeds)
            if kwargs.get("materialize_grads"):
                gradients = [torch.zeros_like(x) if g is None else g for g, x in zip(gradients, inputs, strict=True)]
        if kwargs.get("allow_unused") or all(gradient is not None for gradient in gradients):
            return tuple(gradients)
    except NoRuleError:
        pass
    del tape.block[start:]
    tape.epoch = object()
    operators.pin_sizes([[*given.values(), result] for _, given, result in tape.history])
    return operators.opaque(function, args, kwargs)


def backward(operators: Operators, _: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Only the tensors that the run has made, or was given, get a `grad`. The model's weights stay as they are."""
    tape = operators.tape
    parts = (part for _, given, _ in tape.history for value in given.values() for part in _listed(value))
    leaves = {id(part): part for part in parts if isinstance(part, Tensor) and part.requires_grad and part.is_leaf}
    inputs = _listed(kwargs["inputs"]) if kwargs.get("inputs") else [*leaves.values()]
    if not (inputs := [tensor for tensor in inputs if not tape.traced(tensor).is_preexisting]):
        raise Unfollowable("the model takes the gradient of its weights", "export the model without its training step")
    seeds = kwargs.get("gradient", kwargs.get("grad_tensors"))
    options = {"grad_outputs": seeds, "create_graph": bool(kwargs.get("create_graph")), "allow_unused": True}
    for tensor, gradient in zip(inputs, grad(operators, torch.autograd.grad, (args[0], inputs), options), strict=True):
        if gradient is not None:
            tensor.grad = gradient if tensor.grad is None else operators.call("add", tensor.grad, gradient)
