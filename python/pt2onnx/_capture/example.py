"""The call that a model is captured with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from pt2onnx._capture.trees import leaves_of, leaves_with_paths, map_leaves, tensors_in
from pt2onnx._errors import bad_argument


@dataclass(frozen=True)
class Example:
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()  #: The names of the positional parameters, where they are known.
    rest: str = "args"  #: The name of the `*` parameter.

    def leaves(self) -> list[Any]:
        return leaves_of((self.args, self.kwargs))

    def tensors(self) -> list[torch.Tensor]:
        return tensors_in((self.args, self.kwargs))

    def with_leaves(self, leaves: list[Any]) -> Example:
        rest = iter(leaves)
        args, kwargs = map_leaves((self.args, self.kwargs), lambda _: next(rest))
        return replace(self, args=args, kwargs=kwargs)

    def with_inputs(self, is_input: list[bool], inputs: list[Any]) -> Example:
        rest = iter(inputs)
        return self.with_leaves(
            [next(rest) if used else leaf for leaf, used in zip(self.leaves(), is_input, strict=True)]
        )

    def call(self, function: Callable[..., Any]) -> Any:
        return function(*self.args, **self.kwargs)

    def by_name(self) -> dict[str, Any]:
        names = [*self.parameters, *(f"{self.rest}_{i}" for i in range(len(self.args) - len(self.parameters)))]
        return {**dict(zip(names, self.args, strict=False)), **self.kwargs}

    def leaf_names(self) -> list[str]:
        """A leaf is named after its parameter and its path in it, as torch.export does."""
        return ["_".join(map(str, path)) for path, _ in leaves_with_paths(self.by_name())]

    def like(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Example:
        """Another call, with its arguments arranged as in this one. Those without tensors may be left out."""
        own = self.by_name()
        fixed = {name: value for name, value in own.items() if not tensors_in(value)}
        given = {**fixed, **replace(self, args=args, kwargs=dict(kwargs)).by_name()}
        if given.keys() != own.keys():
            raise bad_argument(f"the model was exported with the arguments {list(own)}, not {list(given)}")
        values = [given[name] for name in own][: len(self.args)]
        return replace(self, args=tuple(values), kwargs={name: given[name] for name in self.kwargs})


def _accepts(signature: inspect.Signature, args: tuple[Any, ...], keywords: Any) -> bool:
    try:
        signature.bind(*args, **keywords)
    except TypeError:
        return False
    return True


def _without_repeats(example: Example) -> Example:
    """Capture would take one tensor that is passed twice for one input."""
    leaves, seen = example.leaves(), set()
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, torch.Tensor) and id(leaf) in seen:
            leaves[position] = leaf.detach().clone()
        seen.add(id(leaf))
    return example if len(seen) == len(leaves) else example.with_leaves(leaves)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if not isinstance(function, torch.ScriptMethod | torch.jit.ScriptFunction):
        return inspect.signature(function)
    arguments = function.schema.arguments[isinstance(function, torch.ScriptMethod) :]  # type: ignore[union-attr]
    return inspect.Signature(
        [
            inspect.Parameter(
                argument.name if argument.name.isidentifier() else f"input_{position}",
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=argument.default_value if argument.has_default_value() else inspect.Parameter.empty,
            )
            for position, argument in enumerate(arguments)
        ]
    )


def example_for(
    signature: inspect.Signature, args: Any, kwargs: Mapping[str, Any] | None, *, in_declared_order: bool
) -> Example:
    """Reads `args` as torch.onnx.export does: one value may stand alone, and a final dict may hold keywords."""
    args = tuple(args) if type(args) is tuple else (args,)
    if len(args) == 1 and type(args[0]) is list and not _accepts(signature, args, kwargs or {}):
        args = tuple(args[0])
    kwargs = dict(kwargs or {})
    if not kwargs and args and isinstance(args[-1], dict) and _accepts(signature, args[:-1], args[-1]):
        if args[-1].keys() & signature.parameters.keys() or not args[-1] or not _accepts(signature, args, {}):
            args, kwargs = args[:-1], dict(args[-1])
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise bad_argument(f"the example arguments do not fit the model's parameters {signature}: {error}") from None
    if in_declared_order:
        kwargs = {**{name: kwargs[name] for name in signature.parameters if name in kwargs}, **kwargs}
    positional = [item.name for item in signature.parameters.values() if item.kind <= item.POSITIONAL_OR_KEYWORD]
    rest = next((item.name for item in signature.parameters.values() if item.kind == item.VAR_POSITIONAL), "args")
    return _without_repeats(Example(args, kwargs, tuple(positional), rest))


def all_positional(signature: inspect.Signature, example: Example) -> Example:
    """TorchScript takes its example as a tuple, and a saved function has no defaults."""
    bound = signature.bind(*example.args, **example.kwargs)
    bound.apply_defaults()
    return Example(bound.args, {}, example.parameters)
