"""Save a run as JSON and tables, and write its figures and plot into the docs."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks import plot
from benchmarks.docs import DOCS_DIRECTORY, replace_sections
from benchmarks.tables import Row


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    name = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return (
        f"Measured on {os.cpu_count()} cores ({name[1] if name else platform.machine()}), "
        f"with Python {platform.python_version()} and vLLM {version('vllm')}."
    )


def save_part(part: str, rows: list[Row], tables: dict[str, str], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    run = {"machine": describe_machine(), "results": rows}
    (directory / f"{part}.json").write_text(json.dumps(run, indent=1), encoding="utf-8")
    sections = [f"## {name}\n\n{table}\n" for name, table in tables.items()]
    (directory / f"{part}.md").write_text("\n".join(sections), encoding="utf-8")


def update_docs(part: str, rows: list[Row], tables: dict[str, str]) -> None:
    replace_sections({**tables, "machine": describe_machine()})
    if part in plot.PLOTS:
        plot.save_plot(part, rows, DOCS_DIRECTORY / f"{part}.svg")
