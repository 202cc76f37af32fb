"""Compares the nodes in pt2onnx's files with those in other exporters' files after onnxslim.

Each folder holds NAME.onnx for some of the models. Leave out a file that computes the wrong result.
"""

import argparse
from collections import Counter
from pathlib import Path

import onnx
import onnxslim


def operators(graph: onnx.GraphProto) -> Counter[str]:
    """Counts nodes by operator, those of subgraphs too. A Constant is data rather than work."""
    counts = Counter(node.op_type for node in graph.node if node.op_type != "Constant")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                counts += operators(attribute.g)
    return counts


def count(path: Path) -> int:
    return operators(onnx.load(path, load_external_data=False).graph).total()


def count_slimmed(path: Path) -> int:
    """Keeps onnxslim's result beside the file, since it is slow to make."""
    slimmed = path.with_suffix(".slim")
    if not slimmed.exists() or slimmed.stat().st_mtime < path.stat().st_mtime:
        slimmed.write_bytes(onnxslim.slim(onnx.load(path)).SerializeToString())
    return count(slimmed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", type=Path, help="the folder of pt2onnx's files")
    parser.add_argument("peers", type=Path, nargs="+", help="a folder for each other exporter")
    options = parser.parse_args()

    print("| Model | pt2onnx | pt2onnx, then onnxslim | Leanest other, then onnxslim |\n| --- | --- | --- | --- |")
    rows = []
    for path in sorted(options.ours.glob("*.onnx")):
        peers = [count_slimmed(folder / path.name) for folder in options.peers if (folder / path.name).exists()]
        if peers:
            rows.append((count(path), count_slimmed(path), min(peers)))
            print(f"| {path.stem} | " + " | ".join(map(str, rows[-1])) + " |", flush=True)
    print("| Total | " + " | ".join(str(sum(column)) for column in zip(*rows, strict=True)) + " |")


if __name__ == "__main__":
    main()
