"""`tool_choice={"type": "allowed_tools"}` on a Responses request."""

import json

import pytest

from robust_parsers.vllm import host
from tests.support.parser_layer import ParserLayer, parse_in_both_modes

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"type": "function", "name": name, "parameters": SCHEMA}
    for name in ("save_note", "save-note", "erase")
]
SAVE_NOTE = {"type": "function", "name": "save_note"}


def build_allowed_request(mode, references=(SAVE_NOTE,), tools=TOOLS):
    choice = {"type": "allowed_tools", "mode": mode, "tools": list(references)}
    return host.ResponsesRequest(input="Go.", tools=tools, tool_choice=choice)


def render_call(name, text="a"):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': {'text': text}})}\n</tool_call>"


@pytest.mark.parametrize("name", ["erase", "save-note", "unknown"])
@pytest.mark.parametrize("text", ["a", "word " * 200], ids=["short", "long"])
def test_a_call_outside_the_list_stays_text(name, text):
    excluded = render_call(name, text)
    output = excluded + render_call("save_note", text)
    for reply in parse_in_both_modes("robust_hermes", build_allowed_request("auto"), output):
        assert [call["name"] for call in reply.calls] == ["save_note"]
        assert reply.content == excluded


def test_a_misspelled_allowed_name_is_repaired():
    request = build_allowed_request("auto", [{"type": "function", "function": {"name": "erase"}}])
    for reply in parse_in_both_modes("robust_hermes", request, render_call("Erase")):
        assert reply.outcome.calls == [("erase", {"text": "a"})]


@pytest.mark.parametrize("parser_name", ["robust_hermes", "robust_pythonic"])
def test_required_gets_the_grammar_of_the_allowed_tools(parser_name):
    request = build_allowed_request("required")
    expected = host.ResponsesRequest(input="Go.", tools=TOOLS[:1], tool_choice="required")
    for each in (request, expected):
        ParserLayer(parser_name, each).adjust_request()
    assert request.structured_outputs == expected.structured_outputs is not None
    # The response repeats these fields.
    assert (len(request.tools), request.tool_choice.type) == (len(TOOLS), "allowed_tools")


def test_required_with_no_offered_tool_is_refused():
    request = build_allowed_request("required", [{"type": "function", "name": "unknown"}])
    with pytest.raises(ValueError, match="allows no function"):
        ParserLayer("robust_hermes", request).adjust_request()


@pytest.mark.parametrize(
    "reference",
    [SAVE_NOTE, SAVE_NOTE | {"namespace": "notes"}, SAVE_NOTE | {"name": "notes__save_note"}],
)
def test_a_namespace_member_can_be_allowed(reference):
    namespace = {"type": "namespace", "name": "notes", "description": "", "tools": TOOLS}
    request = build_allowed_request("auto", [reference], [namespace])
    if not host.get_offered_tools(request):
        pytest.skip("this host does not show namespaces to the model")
    output = render_call("notes__erase") + render_call("notes__save_note")
    for reply in parse_in_both_modes("robust_hermes", request, output):
        assert [call["name"] for call in reply.calls] == ["notes__save_note"]
