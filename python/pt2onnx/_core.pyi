import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeAlias, overload

Size: TypeAlias = int | str
Attribute: TypeAlias = int | float | str | Sequence[int] | Sequence[float] | Sequence[str] | Tensor

class TensorType:
    dtype: str
    shape: list[Size]
    def __init__(self, dtype: str, shape: Sequence[Size], /) -> None: ...

class Tensor:
    def __init__(self, type: TensorType, data: bytes, /) -> None: ...

class Argument:
    kind: Literal["none", "tensor", "bool", "int", "float", "string", "list"]
    name: str
    value: str
    type: TensorType | None
    literal: Attribute | None
    items: list[Argument]

class Call:
    name: str
    overload: str
    opset: int
    arguments: list[Argument]
    results: list[TensorType]

class Node:
    def __init__(
        self, type: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Attribute], /
    ) -> None: ...

class Fragment:
    def __init__(
        self,
        nodes: Sequence[Node],
        results: Sequence[str],
        returns_list: bool,
        types: Mapping[str, TensorType],
        opset: int,
        /,
    ) -> None: ...

class WatchedCall:
    call: Call
    result: Argument
    is_custom: bool
    file: str
    line: int
    module_path: str

class AtenFallback(enum.Enum):
    never = 0
    unsupported = 1
    all = 2

class Option:
    flag: str
    value: str
    setting: int
    keyword: str
    help: str
    details: str
    field: str
    kind: str
    needs_file: bool

class Options:
    # From here on by tools/generate_options.py.
    opset: int | None
    target: str
    external_data: bool
    metadata: dict[str, str]
    dump: str
    inputs: list[str]
    output_names: list[str]
    example_inputs: str
    method: str
    start_at: list[str]
    stop_after: list[str]
    state_as_io: bool | None
    keep_initializers_as_inputs: bool
    no_params: bool
    node_names: str
    avoid: list[str]
    dtype: str
    keep_io_dtypes: bool
    quantize: str
    spec_only: bool
    caffe2_int8: bool
    no_checks: bool
    no_fold: bool
    no_optimize: bool
    lowering_files: list[str]
    operator_mappings: list[str]
    custom_opsets: dict[str, int]
    aten_fallback: AtenFallback
    # End of what is generated.
    @property
    def written_opset(self) -> int: ...
    @property
    def has_32_bit_integers(self) -> bool: ...
    def check(self) -> str: ...
    @property
    def narrow_dtype(self) -> str: ...
    def add_lowering(self, name: str, since_opset: int, lower: Callable[[Call], Fragment | str], /) -> None: ...

class Extras:
    inputs: list[tuple[str, str | None, list[Size]]]
    output_axes: dict[str, dict[int, str]]
    find_result_types: Callable[[Call], list[TensorType]]
    find_parameter_names: Callable[[str], list[str]]
    watch: bool
    check: bool
    calibration: Calibration
    files_read: list[str]

class Weight:
    sizes: list[int]
    @staticmethod
    def borrowed(tensor: LiveTensor, /) -> Weight: ...
    def converted(self, dtype: str, /) -> Weight: ...
    def strided(self, sizes: Sequence[int], strides: Sequence[int], offset: int, /) -> Weight: ...
    @staticmethod
    def concatenated(parts: Sequence[Weight], axis: int, /) -> Weight: ...
    def has_same_bits(self, other: Weight, /) -> bool: ...
    def read_into(self, address: int, /) -> None: ...

class WeightFile:
    def __init__(self, path: str, /) -> None: ...
    def weight(self, first_byte: int, dtype: str, sizes: Sequence[int], /) -> Weight: ...
    def require_unchanged(self) -> str: ...

class LiveTensor:
    def __init__(
        self,
        name: str,
        dtype: str,
        sizes: Sequence[int],
        strides: Sequence[int],
        offset: int,
        address: int,
        storage_bytes: int,
        owner: object,
        /,
    ) -> None: ...

class WeightGrid:
    bits: int
    least: int
    greatest: int
    block: int
    has_signed_scales: bool

class SurveyedLayer:
    name: str
    type: str
    rows: Weight
    grid: WeightGrid
    matrix: int
    is_tied: bool
    bias: Weight | None
    input: int
    result_group: int
    kernel: list[int]
    strides: list[int]
    pads: list[int]
    dilations: list[int]
    groups: int

class SurveyedActivation:
    axis: int
    group: int
    range_of: int
    may_exempt_channels: bool
    may_scale_rows: bool

class Survey:
    layers: list[SurveyedLayer]
    activations: list[SurveyedActivation]
    is_free: list[bool]
    rounds_activations: bool
    is_symmetric: bool

class LayerChoice:
    float_columns: list[int]
    float_weights: Weight
    stays_float: bool
    def __init__(self, integers: Weight | None, scales: Weight | None, bias: Weight | None, /) -> None: ...

class RangeChoice:
    def __init__(self, scale: float, zero_point: int, row_floor: float, is_two_sided: bool, /) -> None: ...

class Choices:
    def __init__(
        self, layers: Sequence[LayerChoice], ranges: Sequence[RangeChoice], factors: Sequence[Weight | None], /
    ) -> None: ...

class Stage(enum.Enum):
    floats = 0
    peaks = 1
    survey = 2
    trial = 3
    final = 4

class Calibration:
    stage: Stage
    peaks: list[float] | None
    choices: Choices | None
    survey: Survey

TRIAL_INPUT: str

class Source:
    @overload
    def __init__(self, path: str, /) -> None: ...
    @overload
    def __init__(
        self, graph: str, weights: Sequence[LiveTensor], axis_names: Mapping[str, str], allows_below_2: bool, /
    ) -> None: ...
    @staticmethod
    def recorded(recording: object, /) -> Source: ...

class Assumption:
    position: int
    condition: str
    pinned_axis: str

class Findings:
    checks: list[Assumption]
    failures: list[int]
    branches: set[str]

class Compiled:
    report: str
    watched: list[WatchedCall]
    findings: Findings
    def __init__(self, source: Source, options: Options, extras: Extras, /) -> None: ...
    def save(self, path: str, external_data: bool, data_suffix: str = ..., /) -> str: ...
    def write(self, write: Callable[[bytes], bool], /) -> str: ...

def convert(model: str, output: str, options: Options, /) -> str: ...
def write_file(path: str, text: str, /) -> str: ...
def format_diagnostic(
    is_warning: bool, code: str, message: str, help: str, count: int, file: str, line: int, module: str, op: str, /
) -> str: ...
def option_table() -> list[Option]: ...
def version() -> str: ...
