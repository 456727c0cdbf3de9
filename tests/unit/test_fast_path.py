"""The fast path takes common outputs. A property checks that it gives the scanner's result."""

import pytest

from robust_parsers import FORMATS, render_calls
from robust_parsers.core.fast_path.output import parse_valid_output
from robust_parsers.core.grammar import compile_grammar
from robust_parsers.core.options import Finish, ParseOptions
from robust_parsers.core.tools import ToolIndex, read_tools
from robust_parsers.formats.registry import DISTINCT_FORMATS
from robust_parsers.library import collect_events
from tests.support.invariants import list_complete_events
from tests.support.tools import TOOLS

# Their markers also occur in prose, their names are keys, or their values are trees.
SCANNED_FORMATS = {"apertus", "functionary", "minimax_m3", "phi4_mini_json"}
CALLS = [("save", {"text": "a b"}), ("ping", {})]
HERMES_CALLS = render_calls(FORMATS["hermes"], CALLS)
OPTIONS = {"separates_reasoning": True, "explains_unmarked": False}


def parse_fast(text, format):
    tools = ToolIndex(lambda: read_tools(TOOLS))
    return parse_valid_output(text, compile_grammar(format), tools, ParseOptions(**OPTIONS))


def assert_fast_path_applies(text, format):
    general = list_complete_events(
        text, TOOLS, format, Finish.TRUNCATED, uses_fast_paths=False, **OPTIONS
    )
    events = parse_fast(text, format)
    assert events is not None
    assert collect_events(events) == collect_events(general)


@pytest.mark.parametrize(
    "format", [f for f in DISTINCT_FORMATS if f.name not in SCANNED_FORMATS], ids=lambda f: f.name
)
def test_valid_calls(format):
    assert_fast_path_applies(render_calls(format, CALLS), format)


@pytest.mark.parametrize(
    "text",
    [
        "Done. See `a[i] < b` and [the log](run.log).",
        f"Saving `a.py` now.{HERMES_CALLS}",
        f"First:\n```python\nx = {{'a': [1]}}\n```\n```\nls\n```\n\n{HERMES_CALLS}",
        f"<think>\nA stray ` and {{.\n</think>\n\nSaving.\n{HERMES_CALLS}",
    ],
)
def test_prose_and_reasoning(text):
    assert_fast_path_applies(text, FORMATS["hermes"])


@pytest.mark.parametrize(
    "prose",
    ["Code:\n```python\n", "A `span\n", "> ", 'It says "', "<tool_response>\n", "See:\n<json>\n"],
)
def test_declines_prose_that_may_quote_or_wrap_the_call(prose):
    assert parse_fast(prose + HERMES_CALLS, FORMATS["hermes"]) is None
