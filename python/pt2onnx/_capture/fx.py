"""Walks an ExportedProgram into the JSON that the compiler reads from a `.pt2`.

PyTorch's own serialiser takes many times as long, and refuses some programs that convert well.
"""

from __future__ import annotations

import functools
import json
import operator
from typing import Any

import sympy
import torch
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.utils import _pytree as pytree

from pt2onnx._errors import unsupported
from pt2onnx._tensors import C10_NUMBERS, dtype_name

Json = dict[str, Any]

_SCHEMA_VERSION = {"major": 8, "minor": 0}
_NONE: Json = {"as_none": True}
_LITERAL_FORMS = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string"}
_WEIGHT_ROLES = {
    InputKind.PARAMETER: "parameter",
    InputKind.BUFFER: "buffer",
    InputKind.CONSTANT_TENSOR: "tensor_constant",
}


@functools.lru_cache(maxsize=4096)
def _expression(expression: sympy.Expr) -> Json:
    if expression.is_Integer:
        return {"as_int": int(expression)}
    return {"as_expr": {"expr_str": expression.name if expression.is_Symbol else sympy.srepr(expression)}}


def _size(size: int | torch.SymInt) -> Json:
    return _expression(size.node.expr) if isinstance(size, torch.SymInt) else {"as_int": size}


@functools.lru_cache(maxsize=4096)
def _describe(target: Any) -> tuple[str, tuple[str, ...], bool]:
    """An operator's name, the names of its parameters, and whether its one result is a list."""
    if isinstance(target, torch._ops.OpOverload):
        schema = target._schema
        is_list = len(schema.returns) == 1 and isinstance(schema.returns[0].type, torch.ListType)
        return f"torch.ops.{target}", tuple(argument.name for argument in schema.arguments), is_list
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"torch.ops.higher_order.{target.name()}", (), False
    return f"{target.__module__}.{getattr(target, '__name__', type(target).__name__)}", (), False


class _GraphWalk:
    def __init__(self, module: torch.fx.GraphModule) -> None:
        self._module = module
        self._values: dict[torch.fx.Node, Json] = {}
        self.graph: Json = {"inputs": [], "outputs": [], "nodes": []}
        self.graph |= {f"{table}_values": {} for table in ("tensor", "sym_int", "sym_bool", "sym_float")}
        for node in module.graph.nodes:
            if node.op == "placeholder":
                self._values[node] = self._declare(node.name, node.meta.get("val"))
                self.graph["inputs"].append(self._values[node])
            elif node.op == "output":
                self.graph["outputs"] = [self._argument(result) for result in pytree.tree_leaves(node.args[0])]
            elif node.op == "get_attr":
                self._values[node] = self._attribute(node.target)
            elif node.op == "call_function":
                self._add_call(node)
            elif node.users:
                raise unsupported(f"the exported graph has a `{node.op}` node, `{node.name}`")

    def _attribute(self, path: str) -> Json:
        value = operator.attrgetter(path)(self._module)
        if not isinstance(value, torch.fx.GraphModule):
            raise unsupported(f"the exported graph reads `{path}`, a {type(value).__name__} that is not an input of it")
        return {"as_graph": {"name": path, "graph": _GraphWalk(value).graph}}

    def _add_call(self, node: torch.fx.Node) -> None:
        if node.target is operator.getitem and "as_arguments" in (whole := self._argument(node.args[0])):
            self._values[node] = whole["as_arguments"][node.args[1]]
            return
        target, parameters, is_list = _describe(node.target)
        inputs = [
            {"name": parameters[position] if parameters else "", "arg": self._argument(value)}
            for position, value in enumerate(node.args)
        ]
        inputs += [{"name": name, "arg": self._argument(value)} for name, value in node.kwargs.items()]
        is_untyped = "val" not in node.meta and node.users  # A pass over the graph has added it.
        result = self._values[node] = (
            {"as_name": node.name} if is_untyped else self._declare(node.name, node.meta.get("val"))
        )
        metadata = {"stack_trace": node.meta.get("stack_trace")}
        if modules := node.meta.get("nn_module_stack"):
            path = next(reversed(modules.values()))[0]
            metadata["nn_module_stack"] = "" if path.startswith("_empty_nn_module_stack") else f",{path},"
        outputs = [result] if is_list else result.get("as_arguments", [result])
        self.graph["nodes"].append({"target": target, "inputs": inputs, "outputs": outputs, "metadata": metadata})

    def _declare(self, name: str, value: Any) -> Json:
        if isinstance(value, torch.Tensor):
            meta = {"dtype": dtype_name(value.dtype), "sizes": [_size(size) for size in value.shape]}
            if value.layout == torch.strided:
                meta["strides"] = [_size(stride) for stride in value.stride()]
            self.graph["tensor_values"][name] = meta
        elif isinstance(value, list | tuple):
            return {"as_arguments": [self._declare(f"{name}.{index}", item) for index, item in enumerate(value)]}
        elif isinstance(value, bool | torch.SymBool):
            self.graph["sym_bool_values"][name] = {}
        elif isinstance(value, int | torch.SymInt):
            self.graph["sym_int_values"][name] = _size(value)
        elif isinstance(value, float | torch.SymFloat):
            self.graph["sym_float_values"][name] = {}
        else:
            return self._argument(value) if isinstance(value, str) else _NONE
        return {"as_name": name}

    def fix_input(self, position: int, value: Any) -> None:
        """Makes an input that was fixed at export a literal wherever it is used."""
        reference = self.graph["inputs"][position]
        if "as_name" in reference:
            reference.clear()
            reference.update(self._argument(value))

    def _argument(self, value: Any) -> Json:
        if isinstance(value, torch.fx.Node):
            return self._values[value]
        if value is None:
            return _NONE
        if isinstance(value, list | tuple):
            return {"as_arguments": [self._argument(item) for item in value]}
        for kind, form in _LITERAL_FORMS.items():
            if isinstance(value, kind):
                return {form: kind(value)}
        return self._rare_argument(value)

    def _rare_argument(self, value: Any) -> Json:
        if isinstance(value, torch.dtype):
            return {"as_scalar_type": dtype_name(value)}
        if isinstance(value, torch.device):
            return {"as_string": value.type}
        if isinstance(value, torch.layout | torch.memory_format) and value in C10_NUMBERS:
            return {"as_int": C10_NUMBERS[value]}
        if isinstance(value, complex):
            return {"as_complex": {"real": value.real, "imag": value.imag}}
        if isinstance(value, dict):
            return {"as_string_to_argument": {str(key): self._argument(item) for key, item in value.items()}}
        if isinstance(value, torch._ops.OperatorBase):
            return {"as_operator": _describe(value)[0]}
        if isinstance(value, torch.SymInt) and value.node.expr.is_Integer:
            return _size(value)
        if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
            return self._argument(value.item())
        raise unsupported(f"an operator in the exported graph takes {value!r}, which ONNX cannot express")


def _tree(spec: Any) -> Json:
    if spec.is_leaf():
        return {}
    children = spec.children()
    context = json.dumps(spec.context, default=lambda _: None) if isinstance(spec.context, list) else None
    return {"type": "node", "context": context, "children_spec": [_tree(child) for child in children]}


def _bound(bound: Any) -> int | None:
    return int(bound) if getattr(bound, "is_Integer", False) else None


def weights_of(program: torch.export.ExportedProgram) -> dict[str, Any]:
    stored = {**program.constants, **program.state_dict}
    specs = program.graph_signature.input_specs
    return {spec.target: stored[spec.target] for spec in specs if spec.kind in _WEIGHT_ROLES and spec.target}


def to_json(program: torch.export.ExportedProgram) -> str:
    walk = _GraphWalk(program.graph_module)
    input_specs = []
    for position, spec in enumerate(program.graph_signature.input_specs):
        role = _WEIGHT_ROLES.get(spec.kind, spec.kind.name.lower())
        input_specs.append({role: {f"{role}_name": spec.target}})
        if isinstance(spec.arg, ConstantArgument):
            walk.fix_input(position, spec.arg.value)
    output_specs = [
        {spec.kind.name.lower(): {spec.kind.name.lower().replace("mutation", "name"): spec.target}}
        for spec in program.graph_signature.output_specs
    ]
    call = {
        "in_spec": json.dumps([1, _tree(program.call_spec.in_spec)]),
        "out_spec": json.dumps([1, _tree(program.call_spec.out_spec)]),
        "forward_arg_names": getattr(program.module_call_graph[0].signature, "forward_arg_names", None),
    }
    document = {
        "graph_module": {
            "graph": walk.graph,
            "signature": {"input_specs": input_specs, "output_specs": output_specs},
            "module_call_graph": [{"fqn": "", "signature": call}],
        },
        "range_constraints": {
            str(symbol): {"min_val": _bound(limits.lower), "max_val": _bound(limits.upper)}
            for symbol, limits in program.range_constraints.items()
        },
        "guards_code": getattr(program, "_guards_code", None),
        "schema_version": _SCHEMA_VERSION,
        "torch_version": torch.__version__,
    }
    return json.dumps(document, check_circular=False, separators=(",", ":"))
