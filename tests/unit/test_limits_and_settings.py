import gc
import re

import pytest

from robust_parsers import FORMATS, Reason, Refusal, Settings, StreamParser, parse
from robust_parsers.core.buffer import MAX_LOOKAHEAD, Lookahead
from robust_parsers.fixtures import run_case
from tests.support.cases import CASES
from tests.support.writers import build_tool

SCHEMA = {"properties": {"n": {"type": "integer"}}}
TOOLS = [{"name": "f", "parameters": SCHEMA}]
BARE = '{"name": "f", "arguments": {}}'


def render_call(arguments):
    return f'<tool_call>{{"name": "f", "arguments": {arguments}}}</tool_call>'


def get_reasons(parsed):
    return [refusal.reason for refusal in parsed.refusals]


@pytest.mark.parametrize("innermost", ["1", "'single-quoted'"])
def test_arguments_nest_128_deep_and_no_deeper(innermost):
    def render_nested_call(depth):
        return render_call('{"a": ' + "[" * (depth - 1) + innermost + "]" * (depth - 1) + "}")

    assert len(parse(render_nested_call(128), TOOLS).calls) == 1
    for depth in (129, 100_000):
        parsed = parse(render_nested_call(depth) + render_call("{}"), TOOLS)
        assert (parsed.content, get_reasons(parsed)) == (
            render_nested_call(depth),
            [Reason.TOO_DEEP],
        )
        assert len(parsed.calls) == 1


def test_a_call_over_16_mib_is_text_when_non_streaming_and_invalidated_when_streaming():
    assert len(parse(render_call('{"a": "%s"}' % ("x" * (15 << 20))), TOOLS).calls) == 1
    text = render_call('{"a": "%s"}' % ("x" * (18 << 20)))
    parsed = parse(text, TOOLS)
    assert (parsed.calls, parsed.content == text, get_reasons(parsed)) == (
        [],
        True,
        [Reason.TOO_LONG],
    )
    parser = StreamParser([build_tool("f", {"a": ""})])
    refusals = [e for e in parser.feed(text) + parser.finish() if isinstance(e, Refusal)]
    assert [(refusal.reason, refusal.spoiled) for refusal in refusals] == [(Reason.TOO_LONG, True)]


def test_every_lookahead_is_bounded():
    for case in CASES:
        run_case(case)  # patterns are built on first use
    lookaheads = [value for value in gc.get_objects() if type(value) is Lookahead]
    assert len(lookaheads) > len(FORMATS)
    assert (
        max(re._parser.parse(lookahead.pattern).getwidth()[1] for lookahead in lookaheads)
        < MAX_LOOKAHEAD
    )


def test_ten_thousand_calls():
    assert len(parse(render_call("{'n': '1'}") * 10_000, TOOLS).calls) == 10_000


@pytest.mark.parametrize("ending", ["}", ",}"])
def test_numbers_are_copied_digit_for_digit(ending):
    numbers = f'{{"a": [1e999, 0.10000000000000000000001, -0, {"9" * 5000}]'
    [parsed] = parse(render_call(numbers + ending), TOOLS).calls
    assert parsed.arguments_json == numbers + "}"
    assert parsed.arguments["a"][3] == 10**5000 - 1


def test_strict_mode_repairs_nothing():
    strict = Settings(strict=True)
    assert parse(render_call('{"n": "1"}'), TOOLS, settings=strict).calls[0].arguments == {"n": "1"}
    for text in (
        render_call("{'n': 1}"),
        render_call('{{"n": 1}}'),
        BARE,
        f"```\n{render_call('{}')}\n```",
    ):
        parsed = parse(text, TOOLS, settings=strict)
        assert (parsed.content, get_reasons(parsed)) == (text, [Reason.NEEDS_REPAIR])


@pytest.mark.parametrize(
    ("chatter", "before", "after", "calls"),
    [
        (80, 80, 80, 1),
        (80, 81, 0, 0),
        (80, 1, 81, 0),
        (80, 0, 999, 1),
        (0, 1, 0, 0),
        (None, 0, 0, 0),
    ],
)
def test_chatter_around_an_unmarked_call(chatter, before, after, calls):
    text = f"\n{'x' * before}\n\n{BARE}\n\n{'Y' * after}\n"
    assert len(parse(text, TOOLS, settings=Settings(chatter=chatter)).calls) == calls


@pytest.mark.parametrize(("after", "calls"), [(160, 1), (161, 0)])
def test_prose_after_a_marked_call_in_a_fence(after, calls):
    assert len(parse(f"```\n{render_call('{}')}\n```\n{'y' * after}", TOOLS).calls) == calls


def test_a_format_without_a_marker_works_with_unmarked_calls_off():
    assert len(parse(BARE, TOOLS, "llama", Settings(chatter=None)).calls) == 1


def test_settings_come_from_the_environment():
    variables = {"ROBUST_PARSERS_HOLD": "Always", "ROBUST_PARSERS_CHATTER": " 0"}
    assert Settings.from_environment(variables) == Settings(hold=None, chatter=0)
    assert Settings.from_environment({"ROBUST_PARSERS_STRICT": "1"}) == Settings(strict=True)
    assert Settings.from_environment({"ROBUST_PARSERS_HOLD": ""}) == Settings()


@pytest.mark.parametrize(("name", "value"), [("HOLD", "-1"), ("CHATTER", "lots"), ("STRICT", "2")])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"ROBUST_PARSERS_{name}='{value}' is not valid"):
        Settings.from_environment({f"ROBUST_PARSERS_{name}": value})
