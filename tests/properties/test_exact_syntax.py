"""A well-formed call is read exactly, whatever its values hold and whatever precedes it."""

import pytest

from benchmarks.declarations import FORMAT_NAMES, get_reserved_token, render_call
from benchmarks.round_trips.cases import TOOLS
from robust_parsers import Call, StreamParser, parse
from tests.support.exact_syntax import (
    describe_failures,
    generate_examples,
    has_call_start,
    is_ambiguous_value,
    is_quoting_prose,
    split_randomly,
)

EXAMPLE_COUNT = 100


def parse_complete(output, format_name):
    return parse(output, TOOLS, format_name).calls


def parse_streaming(output, format_name):
    parser = StreamParser(TOOLS, format_name)
    events = [event for chunk in split_randomly(output) for event in parser.feed(chunk)]
    return [event for event in events + parser.finish() if isinstance(event, Call)]


@pytest.mark.parametrize("parse_calls", [parse_complete, parse_streaming])
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_well_formed_call_returns_the_written_arguments(format_name, parse_calls):
    failures = []
    for example in generate_examples(format_name, EXAMPLE_COUNT):
        calls = [(call.name, call.arguments) for call in parse_calls(example.output, format_name)]
        if calls != example.expected_calls:
            failures.append((example, calls))
    if failures:
        pytest.fail(describe_failures(failures), pytrace=False)


@pytest.mark.parametrize(
    ("is_excluded", "text", "expected"),
    [
        (is_quoting_prose, "It says:\n> ", True),
        (is_quoting_prose, "> a quotation\n", False),
        (is_quoting_prose, "<think>\n", True),
        (is_quoting_prose, "<think></think>", False),
        (is_quoting_prose, 'A <think> tag, a ` and a "', False),
        (has_call_start, "<function=run_shell>\n<parameter=path>", True),
        (has_call_start, "<tool_call> and <function=run_shell> are tags.", False),
        (is_ambiguous_value, "a\n</parameter>\n<parameter=path>\nb", True),
        (is_ambiguous_value, "a\n</parameter>\n</function>", True),
        (
            is_ambiguous_value,
            "a\n<tool_call>\n<function=run_shell>\n<parameter=command>\nb",
            True,
        ),
        (is_ambiguous_value, "a\n</parameter>\nb</function></tool_call>", False),
        (is_ambiguous_value, "<tool_call><function=run_shell>", False),
        (is_ambiguous_value, render_call("qwen_xml", "run_shell", {"command": "ls"}), False),
    ],
)
def test_exclusions_are_narrow(is_excluded, text, expected):
    assert is_excluded("qwen_xml", text) == expected


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_complete_quoted_call_is_excluded_only_for_a_reserved_token(format_name):
    call = render_call(format_name, "run_shell", {"command": "ls"})
    assert is_ambiguous_value(format_name, call) == bool(get_reserved_token(format_name))
