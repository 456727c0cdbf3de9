"""The tables of docs/formats.md against our registry and vLLM's."""

import re

from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager

from robust_parsers import FORMATS
from tests.support.paths import ROOT

PAGE = (ROOT / "docs/formats.md").read_text(encoding="utf-8")


def list_names(heading, column_index):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("|")][2:]
    return {name for row in rows for name in re.findall(r"`([\w-]+)`", row[column_index])}


def test_the_table_lists_every_registered_parser():
    built_in_names = list(FORMATS)[: list(FORMATS).index("auto") + 1]  # tests add their own
    assert list_names("Parsers", 2) == {f"robust_{name}" for name in built_in_names}


def test_every_stock_parser_is_replaced_or_explained():
    replaced = list_names("Parsers", 1)
    kept = list_names("Names that stay on the stock parser", 0)
    assert replaced <= FORMATS.keys()
    assert kept.isdisjoint(FORMATS)
    assert replaced | kept == set(ToolParserManager.lazy_parsers)


def test_every_reasoning_parser_exists():
    assert list_names("Parsers", 3) <= set(ReasoningParserManager.list_registered())
