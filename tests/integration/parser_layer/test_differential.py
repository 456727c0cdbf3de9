"""Wherever the stock parser returns the arguments that were written, so does ours."""

from contextlib import suppress

import pytest

from benchmarks.declarations import FORMAT_NAMES, get_stock_name, render_call
from benchmarks.round_trips.cases import TOOLS
from benchmarks.tokens import select_tokenizer
from tests.support.exact_syntax import Example, describe_failures, generate_examples
from tests.support.parser_layer import (
    build_request,
    import_host_module,
    parse_complete,
    parse_in_both_modes,
    parse_streaming,
)

EXAMPLE_COUNT = 16


def is_exact_in_either_mode(parser_name, example, tokenizer):
    for parse in (parse_complete, parse_streaming):
        # A stock parser that raises has not returned the arguments.
        with suppress(Exception):
            reply = parse(parser_name, build_request(TOOLS), example.output, tokenizer=tokenizer)
            if reply.outcome.calls == example.expected_calls:
                return True
    return False


@pytest.mark.parametrize("format_name", [name for name in FORMAT_NAMES if get_stock_name(name)])
def test_exact_wherever_the_stock_parser_is_exact(format_name):
    stock_name = get_stock_name(format_name)
    if stock_name not in import_host_module("tool_parsers").ToolParserManager.list_registered():
        pytest.skip(f"this host has no parser named {stock_name}")
    tokenizer = select_tokenizer(format_name)
    # Some stock parsers read no value that contains `<`, which most generated values do.
    plain_call = ("run_shell", {"command": "ls"})
    plain_example = Example(render_call(format_name, *plain_call), [plain_call])
    examples = [
        example
        for example in (plain_example, *generate_examples(format_name, EXAMPLE_COUNT))
        if is_exact_in_either_mode(stock_name, example, tokenizer)
    ]
    assert examples, f"{stock_name} is never exact, so nothing is compared"
    failures = []
    for example in examples:
        replies = parse_in_both_modes(
            f"robust_{format_name}", build_request(TOOLS), example.output, tokenizer=tokenizer
        )
        for outcome in (reply.outcome for reply in replies):
            if outcome.calls != example.expected_calls or outcome.spoiled:
                failures.append((example, outcome))
                break
    if failures:
        pytest.fail(describe_failures(failures), pytrace=False)
