import json
import subprocess
import sys

import pytest

from robust_parsers import JSONNotFound, Preview, Reason, StreamParser, Text, extract_json, parse
from robust_parsers.fixtures import load_cases

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
CALL = '<tool_call>{"name": "f", "arguments": {"n": "1"}}</tool_call>'
TOOLS = [{"name": "f", "parameters": SCHEMA}]


@pytest.mark.parametrize(
    "tool",
    [TOOLS[0], {"type": "function", "function": TOOLS[0]}, {"name": "f", "inputSchema": SCHEMA}],
)
def test_tools_in_each_shape(tool):
    [call] = parse(CALL, [tool]).calls
    assert (call.name, call.arguments, call.repairs) == ("f", {"n": 1}, {"types"})


def test_with_no_tools_text_passes_and_with_unknown_tools_marked_calls_are_read():
    assert parse(CALL, []).content == CALL
    parser = StreamParser([])
    assert (parser.feed(CALL), parser.preview(), parser.finish()) == ([Text(CALL)], None, [])
    assert parse(CALL, None).calls[0].arguments == {"n": "1"}


@pytest.mark.parametrize(
    ("tools", "format", "message"),
    [
        (TOOLS, "gemma", "unknown format"),
        ([{}], "hermes", "tool 1 has no name"),
        (TOOLS[0], "hermes", "a list"),
    ],
)
def test_bad_arguments_are_named(tools, format, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parse("", tools, format)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (CALL[:40], Reason.CUT),
        ("Wait.\n<tool_call>\n", Reason.CUT),
        ("<tool_call>\nno idea\n</tool_call>", Reason.UNREADABLE),
        (f"`{CALL}`", Reason.QUOTED),
        (f"<think>{CALL}</think>No.", Reason.QUOTED),
        ('{"name": "g", "arguments": {}}', Reason.UNKNOWN_TOOL),
        ('{"name": "f", "description": "", "parameters": {}}', Reason.DEFINITION),
        ("word " * 20 + '{"name": "f", "arguments": {}}', Reason.ILLUSTRATION),
    ],
)
def test_a_refusal_has_its_reason(text, reason):
    assert [refusal.reason for refusal in parse(text, TOOLS).refusals] == [reason]


def test_previews_grow_and_change_no_event():
    text = '<tool_call>{"name": "f", "arguments": {"s": "one two", "n": x}} Sorry, I cannot.'
    parser, previews, events = StreamParser(TOOLS), [], []
    for char in text:
        events += parser.feed(char)
        previews.append(parser.preview())
    events += parser.finish()
    assert Preview("f", {"s": "one t"}) in previews
    assert previews[0] is previews[-1] is parser.preview() is None
    assert "".join(event.text for event in events if isinstance(event, Text)) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sure:\n```json\n{{'a': True,}}\n```\nOr {\"b\": [1, 2, 3, 4, 5]}", {"a": True}),
        ('See [1] and {x}. The answer is {"a": [2]}.', {"a": [2]}),
        ('<think>{"draft": "longer than the answer"}</think>[{"a": 1}]', [{"a": 1}]),
        ('Not {"a": b} but {"a": "text"}', {"a": "text"}),
        ('```json\n{"a": [1\n```', {"a": [1]}),
    ],
)
def test_extract_json(text, expected):
    assert extract_json(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("No data.", "no JSON"),
        ('{"a": {"b": 1}, "c": "cu', "truncated"),
        ('<think>{"a": 1}', "truncated"),
        ('{"a": x, "b": {"c": 1}}', "unreadable"),
        ('{"a": x, "b": {"c": 1}', "unreadable"),
    ],
)
def test_extract_json_never_returns_a_fragment_of_invalid_json(text, message):
    with pytest.raises(JSONNotFound, match=message):
        extract_json(text)


CASE = {"id": "a", "format": "hermes", "tools": TOOLS, "output": "x\u2028", "expect": {"calls": []}}


def test_a_fixture_file_saved_on_windows(tmp_path):
    path = tmp_path / "cases.jsonl"
    path.write_text(json.dumps(CASE, ensure_ascii=False) + "\n\n", "utf-8-sig", newline="\r\n")
    assert [case.output for case in load_cases(path)] == [CASE["output"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "line 1: not JSON"),
        ("[]", "expected an object"),
        (json.dumps({**CASE, "output": 1}), '"output" must be a string'),
        (json.dumps({**CASE, "format": "x"}), '"format" must be one of'),
        (json.dumps({**CASE, "chunks": ["y"]}), "must add up"),
    ],
)
def test_a_bad_fixture_is_named(tmp_path, line, message):
    (tmp_path / "cases.jsonl").write_text(line)
    with pytest.raises(ValueError, match=message):
        load_cases(tmp_path / "cases.jsonl")


def test_the_library_does_not_import_vllm():
    code = "import sys, robust_parsers as r; r.parse('x', None); sys.exit('vllm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
