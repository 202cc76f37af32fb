"""Writes src/program/aten_schemas.txt from the operators that PyTorch has registered. Run it after upgrading torch."""

import importlib
import re
from pathlib import Path

import torch

TABLE = Path(__file__).resolve().parent.parent / "src/program/aten_schemas.txt"
NAMESPACES = {"aten", "prim", "prims", "quantized", "quantized_decomposed", "torchvision"}
#: Importing these registers further operators.
EXTENSIONS = ["torchvision", "torch.ao.quantization.fx._decomposed"]
#: Lines that are kept as they are: of libraries that we do not depend on, and of PyTorch releases that had XNNPACK.
FOREIGN_NAMESPACES = ("transformers::", "torchao::", "prepacked::")
TRAINING_ONLY = re.compile(r"backward|_jvp|::_test_|::_fused_(adam|sgd|adagrad)|::_amp_|MKLDNN")
OTHER_TYPES = re.compile(r"\b(Dict|RRef|Future|Await)\(|\.\.\.")


def is_pointwise(schema: torch.FunctionSchema) -> bool:
    namespace, name = schema.name.split("::")
    if namespace != "aten":
        return False
    return torch.Tag.pointwise in getattr(getattr(torch.ops.aten, name), schema.overload_name or "default").tags


def is_wanted(schema: torch.FunctionSchema) -> bool:
    """Operators on tensors. The interpreter knows those on numbers, strings and containers by name alone."""
    has_tensor = any("Tensor" in str(argument.type) for argument in schema.arguments + schema.returns)
    is_packed = "torch.classes." in str(schema)
    return (has_tensor or is_packed) and not OTHER_TYPES.search(str(schema))


def schema_lines() -> list[str]:
    """Sorted by operator, with each operator's overloads in the order in which TorchScript tries them."""
    for module in EXTENSIONS:
        importlib.import_module(module)
    names = {schema.name for schema in torch._C._jit_get_all_schemas()}
    foreign = [line for line in TABLE.read_text().splitlines() if line.startswith(FOREIGN_NAMESPACES)]
    own = [
        str(schema) + (" #pointwise" if is_pointwise(schema) else "")
        for name in sorted(names)
        if name.split("::")[0] in NAMESPACES and not TRAINING_ONLY.search(name)
        for schema in torch._C._jit_get_schemas_for_operator(name)
        if is_wanted(schema)
    ]
    return sorted(own + foreign, key=lambda line: re.split(r"[.(]", line)[0])


if __name__ == "__main__":
    TABLE.write_text("\n".join(schema_lines()) + "\n")
