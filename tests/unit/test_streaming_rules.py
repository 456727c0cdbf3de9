"""Which text is buffered, and at which offset each event is emitted."""

import json

import pytest

from robust_parsers import (
    Arguments,
    Call,
    CallStart,
    Reason,
    Refusal,
    Settings,
    StreamParser,
    Text,
    parse,
)
from tests.support.writers import build_tool

TOOLS = [build_tool("save", {"text": ""})]
NOTE = "This call was truncated and was not run. Send it again."
SOURCE = 'if (a < b) { print("é\\n"); }\n' * 40
CALL_TEMPLATES = {
    "hermes": '<tool_call>\n{{"name": "save", "arguments": {{"text": {json}}}}}\n</tool_call>',
    "llama": '{{"name": "save", "parameters": {{"text": {json}}}}}',
    "mistral": '[TOOL_CALLS]save[ARGS]{{"text": {json}}}',
    "qwen_xml": "<function=save>\n<parameter=text>\n{raw}\n</parameter>\n</function>",
    "pythonic": "[save(text={json})]",
    "functionary": 'save\n{{"text": {json}}}',
}
each_format = pytest.mark.parametrize("format", CALL_TEMPLATES)


def render_call(format, text):
    return CALL_TEMPLATES[format].format(json=json.dumps(text), raw=text)


def record_events(output, format="hermes", **settings):
    """Return each event, with the number of characters that were fed before it was emitted."""
    parser = StreamParser(TOOLS, format, Settings(**settings))
    events = [
        (offset, event) for offset, char in enumerate(output, 1) for event in parser.feed(char)
    ]
    return events + [(len(output) + 1, event) for event in parser.finish()]


def get_event_types(events):
    return [type(event) for _, event in events]


@each_format
def test_a_short_call_is_one_event_and_comes_before_the_text_after_it(format):
    call = render_call(format, "hi")
    events = record_events(call + " And then some words.", format)
    assert get_event_types(events)[:2] == [Call, Text]
    assert events[0][0] <= len(call) + 2


@each_format
def test_a_long_call_streams_at_least_every_64_characters(format):
    events = record_events(render_call(format, SOURCE), format)
    assert get_event_types(events) == [CallStart, *[Arguments] * (len(events) - 2), Call]
    offsets = [offset for offset, _ in events]
    assert 256 < offsets[0] < 256 + 64
    assert max(later - earlier for earlier, later in zip(offsets, offsets[1:], strict=False)) <= 64  # noqa: RUF007
    fragments = [event.text for _, event in events[1:-1]]
    assert json.loads("".join(fragments)) == {"text": SOURCE}


@each_format
def test_a_long_truncated_call_is_invalidated(format):
    events = [event for _, event in record_events(render_call(format, SOURCE)[:700], format)]
    assert events[-1] == Refusal(Reason.CUT, events[-1].detail, 0, spoiled=True)
    assert events[-2].text.endswith(f'", "text": {{}}, "_incomplete": "{NOTE}"')


@each_format
def test_hold_always_returns_a_truncated_call_as_text(format):
    truncated = render_call(format, SOURCE)[:700]
    events = record_events(truncated, format, hold=None)
    assert [event for _, event in events if isinstance(event, Text)] == [Text(truncated)]
    assert get_event_types(record_events(render_call(format, SOURCE), format, hold=None)) == [Call]


def test_hold_0_streams_a_short_call():
    assert get_event_types(record_events(render_call("hermes", "word " * 20), hold=0))[:2] == [
        CallStart,
        Arguments,
    ]


def test_a_long_ambiguous_call_is_buffered():
    assert get_event_types(
        record_events("```json\n" + render_call("hermes", SOURCE) + "\n```")
    ) == [Call]


@each_format
@pytest.mark.parametrize(
    "prose",
    [
        "Plain words, and 好的: nothing else.\nA second line.",
        'Data: {"rows": [1, 2, 3], "note": "a rather long string that goes on and on"} done',
        'Code:\n```python\nx = {"name": "save", "arguments": {"text": "<tool_call>"}}\n```\n',
        "word " * 20 + '{"name": "save", "arguments": {"text": "an illustration, not held"}}',
    ],
)
def test_prose_is_not_buffered_for_long(format, prose):
    sent_length = 0
    for offset, event in record_events(prose, format):
        if isinstance(event, Text):
            assert offset - sent_length <= 16
            sent_length += len(event.text)
    assert sent_length == len(prose)


def test_words_around_a_call_stay_separated():
    call = render_call("hermes", "x")
    assert parse(f"One.{call}Two.", TOOLS).content == "One. Two."
    assert parse(f"One.\n{call}\nTwo.", TOOLS).content == "One.\n\nTwo."
    assert parse(f"\n{call}\n{call}\n\n", TOOLS).content == ""


def test_nothing_can_be_fed_after_the_end():
    parser = StreamParser(TOOLS)
    parser.feed("Some words")
    parser.finish()
    with pytest.raises(ValueError, match="has ended"):
        parser.feed("more")
