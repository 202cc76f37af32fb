"""The folders under src/ depend one way, as docs/architecture.md says."""

import collections
import re

from harness import ROOT

SOURCE = ROOT / "src"
#: A folder may also use whatever these may.
MAY_USE = {
    "support": [],
    "tensor": ["support"],
    "program": ["tensor"],
    "read": ["program"],
    "graph": ["tensor"],
    "lower": ["graph", "program"],
    "interpret": ["lower"],
    "optimize": ["target"],
    "onnx": ["graph", "pt2onnx"],
    "target": ["onnx"],
    "legalize": ["target"],
    "quantize": ["optimize", "legalize"],
    "hooks": ["interpret", "onnx"],
    "compile": ["read", "hooks", "quantize"],
}


def reach(folder):
    return {folder}.union(*map(reach, MAY_USE.get(folder, [])))


def includes(pattern):
    """Each file under src/ with each of its includes that match."""
    for path in sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cc")]):
        for match in re.finditer(f"^#include {pattern}", path.read_text(), re.MULTILINE):
            yield path.relative_to(SOURCE), match[1]


def test_every_folder_has_its_place():
    assert {path.name for path in SOURCE.iterdir()} == MAY_USE.keys()


def test_folders_depend_one_way():
    assert [(str(path), used) for path, used in includes(r'"(\w+)/') if used not in reach(path.parts[0])] == []


def test_only_the_onnx_folder_sees_libonnx_and_protobuf():
    assert {path.parts[0] for path, _ in includes("<(onnx|google)/")} == {"onnx"}


def test_only_two_folders_see_the_operating_system():
    """A system's header has an extension, as none of the standard library's has, and belongs to no library of ours."""
    libraries = "CLI/|fmt/|google/protobuf/|libdeflate|minizip/|nanobind/|onnx/|pt2onnx/|rapidjson/"
    system = re.compile(
        rf'^# *include <(?!{libraries})(.*\.h|csignal)>|"support/(posix|windows)/|"/proc/', re.MULTILINE
    )
    paths = [path for folder in ("src", "cli", "include", "python/bindings") for path in (ROOT / folder).rglob("*.*")]
    seeing = {path.parent for path in paths if path.suffix in (".h", ".cc") and system.search(path.read_text())}
    assert seeing == {SOURCE / "support" / "posix", SOURCE / "support" / "windows"}


def test_text_becomes_a_path_in_one_way():
    paths = [path for folder in ("src", "cli") for path in (ROOT / folder).rglob("*.*") if path.parent.name != "posix"]
    direct = re.compile(r"<filesystem>|(filesystem|fs)::path[({]")
    assert [path.name for path in paths if direct.search(path.read_text())] == ["paths.h"]


def test_only_the_target_and_the_legaliser_know_runtimes_and_opsets():
    knowing = re.compile(r"ONNX Runtime|onnxruntime|TensorRT|OpenVINO|[.>]opset\b|\bQuirk\b")
    paths = [path for folder in ("lower", "interpret", "optimize") for path in (SOURCE / folder).rglob("*.*")]
    assert [str(path.relative_to(SOURCE)) for path in paths if knowing.search(path.read_text())] == []


def test_each_folder_has_its_namespace():
    shared = {folder: f"pt2onnx::inline {folder}" for folder in ("support", "tensor", "program", "graph", "target")}
    namespaces = {**shared, "onnx": "pt2onnx::onnx_format", "compile": "pt2onnx"}
    for path in [*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cc")]:
        folder = path.relative_to(SOURCE).parts[0]
        # One before the last may only declare a name of another layer.
        for opened in re.findall(r"^namespace (pt2onnx.*) \{", path.read_text(), re.MULTILINE)[-1:]:
            assert re.fullmatch(namespaces.get(folder, f"pt2onnx::{folder}") + r"(::\w+)?", opened), path


def test_no_two_types_share_a_name():
    """The linker would silently take one's functions for the other's."""
    places = collections.defaultdict(list)
    for path in sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cc")]):
        text = re.sub(r"^namespace \{.*?^\}  // namespace$", "", path.read_text(), flags=re.MULTILINE | re.DOTALL)
        namespace = tuple(re.findall(r"^namespace (.+) \{", text, re.MULTILINE)[-1:])
        for name in re.findall(r"^(?:struct|class|enum class) (\w+)(?: final)?(?: : [^;{]*)? \{", text, re.MULTILINE):
            places[namespace, name].append(path.name)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
