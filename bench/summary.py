#!/usr/bin/env python3
"""Prints the results that have a goal beside llama.cpp as one Markdown table, and draws them. Needs matplotlib."""

import argparse
import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from report import Row, number


def read_rows(paths: list[Path]) -> list[Row]:
    """Grouped by measure, in the order in which each first appears."""
    rows = [Row(**fields) for path in paths for fields in json.loads(path.read_text())["rows"]]
    rows = [row for row in rows if row.base_name.startswith("llama.cpp") and (row.least or row.most)]
    measures = [row.measure for row in rows]
    return sorted(rows, key=lambda row: measures.index(row.measure))


def speedup(row: Row) -> float:
    """Times as fast as the peer, for rates and for durations."""
    assert row.base
    return row.value / row.base if row.least else row.base / row.value


def table(rows: list[Row]) -> str:
    lines = ["| Measure | Model | gunnel | llama.cpp | Times as fast |", "|---|---|--:|--:|--:|"]
    for row in rows:
        cells = [row.measure, row.model, number(row.value), number(row.base or 0), f"**{speedup(row):.2f}**"]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def draw(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(9, 1 + 0.32 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.measure.replace(', tokens/s', '').removesuffix(', s')}: {row.model}" for row in rows]
    bars = axes.barh(labels, [speedup(row) for row in rows], color="#8ec1e8")
    axes.bar_label(bars, fmt="%.2f", padding=6)
    axes.axvline(1, color="grey", linestyle=":", label="llama.cpp (Vulkan)")
    axes.set_xlabel("times as fast as llama.cpp")
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gunnel"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON from compare.py and web/measure.py")
    parser.add_argument("--chart", type=Path, required=True, help="the SVG file to write")
    options = parser.parse_args()
    rows = read_rows(options.results)
    if not rows:
        parser.error("these files hold no result beside llama.cpp")
    print(table(rows))
    draw(rows, options.chart)


if __name__ == "__main__":
    main()
