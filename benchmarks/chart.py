"""Draws one column of run.py's results as an SVG bar chart on a logarithmic axis, to standard output."""

import argparse
import json
import math
from pathlib import Path

from run import CONTENDERS

COLOURS = dict(zip(CONTENDERS, ("#999999", "#0072b2", "#56b4e9", "#d55e00", "#e69f00"), strict=True))
UNITS = {"seconds": "s", "cpu_seconds": "CPU s", "mib": "MiB"}
LEFT, LONGEST_BAR, ROW = 240, 380, 17


def chart(results: dict[str, dict[str, dict[str, float]]], column: str) -> str:
    values = [figures[column] for contenders in results.values() for figures in contenders.values()]
    low, high = math.floor(math.log10(min(values))), math.log10(max(values))
    shapes = [f'<text x="{LEFT}" y="{ROW}">Logarithmic, from {10**low:g} {UNITS[column]}. Shorter is better.</text>']
    y = ROW
    for workload, contenders in results.items():
        y += ROW // 2
        shapes.append(f'<text x="8" y="{y + ROW}" font-weight="bold">{workload}</text>')
        for contender in (contender for contender in CONTENDERS if contender in contenders):
            y += ROW
            value = contenders[contender][column]
            width = round(LONGEST_BAR * (math.log10(value) - low) / (high - low))
            shapes += [
                f'<text x="{LEFT - 6}" y="{y}" text-anchor="end">{contender}</text>',
                f'<rect x="{LEFT}" y="{y - 11}" width="{width}" height="13" fill="{COLOURS[contender]}"/>',
                f'<text x="{LEFT + width + 6}" y="{y}">{float(f"{value:.3g}"):g} {UNITS[column]}</text>',
            ]
    size = f'width="{LEFT + LONGEST_BAR + 90}" height="{y + ROW}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *shapes, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the results.json that run.py wrote")
    parser.add_argument("column", choices=UNITS)
    options = parser.parse_args()
    print(chart(json.loads(options.results.read_text()), options.column))
