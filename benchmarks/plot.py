"""Draw the streamed calls, and the accuracy of each parser."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PLOTTED = re.compile("short call|32 KB|reasoning|KB of prose")
_COLOURS = {
    "ours": "#1b7f5c",
    "vLLM": "#d1722b",
    "SGLang": "#4c72b0",
    "json_repair": "#8f6bb3",
}


def _draw_points(axes: Axes, rows: dict[str, dict[str, float]]) -> None:
    for (series, colour), marker in zip(_COLOURS.items(), "osD^", strict=True):
        points = [(row[series], y) for y, row in enumerate(rows.values()) if series in row]
        if points:
            x, y = zip(*points, strict=True)
            size = 140 if series == "ours" else 45  # Ours stays visible in a tie.
            axes.scatter(x, y, s=size, color=colour, marker=marker, label=series, zorder=2)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)


def _draw_speed(axes: Axes, results: list[dict[str, Any]]) -> None:
    rows = {
        result["name"].replace(", streaming", ""): {
            name.replace("stock", "vLLM"): seconds / result["tokens"] * 1e6
            for name, seconds in result["seconds"].items()
        }
        for result in results
        if result["streamed"] and "stock" in result["seconds"] and _PLOTTED.search(result["name"])
    }
    _draw_points(axes, rows)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel("CPU µs per streamed token (lower is better)")


def _draw_accuracy(axes: Axes, results: list[dict[str, Any]]) -> None:
    rows: dict[str, Counter[str]] = {}
    for result in results:
        if result["answered"] and result["corpus"] != "own recordings":
            row = rows.setdefault(f"{result['format']}, {result['corpus']}", Counter())
            family = result["parser"].split()[0]
            # Of SGLang's two detectors for one format, the better one is plotted.
            row[family] = max(row[family], 100 * result["counts"]["right"] / result["answered"])
    _draw_points(axes, rows)
    axes.set_xlim(-3, 103)
    axes.set_xlabel("% of outputs with correct calls (higher is better)")


PLOTS = {"speed": _draw_speed, "accuracy": _draw_accuracy}


def save_plot(part: str, results: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(8, 6.5), layout="constrained")
    PLOTS[part](figure.add_subplot(), results)
    # A fixed salt and no date make the file reproducible.
    with matplotlib.rc_context({"svg.hashsalt": "plot", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
