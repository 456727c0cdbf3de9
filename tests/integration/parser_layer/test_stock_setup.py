"""Each parser sets up a request as the stock parser of the same name does on this host."""

from copy import deepcopy

import pytest

from robust_parsers import FORMATS, Format, render_calls
from robust_parsers.formats.registry import get_stock_name
from robust_parsers.vllm import host
from robust_parsers.vllm.adapter import register
from tests.support.parser_layer import (
    ParserLayer,
    build_request,
    load_family_tokenizer,
    parse_in_both_modes,
)
from tests.support.tools import TOOLS

SAVE = ("save", {"text": "a"})
NAMED_CHOICE = {"type": "function", "function": {"name": "save"}}
REQUESTS = {
    "auto": {},
    "strict": {"tools": [{**TOOLS[0], "strict": True}]},
    "single_call": {"parallel_tool_calls": False},
    "response_format": {"response_format": {"type": "json_object"}},
    "required": {"tool_choice": "required"},
    "named": {"tool_choice": NAMED_CHOICE},
}
each_format = pytest.mark.parametrize("format_name", FORMATS)


def adjust_request(name, format_name, **fields):
    # The stock schema builder removes `$defs` from the tools.
    request = build_request(**deepcopy({"tools": TOOLS, **fields}))
    return ParserLayer(name, request, tokenizer=load_family_tokenizer(format_name)).adjust_request()


def describe_request(request):
    """Return the fields. Of a JSON schema only its presence, since ours also holds the name."""
    fields = request.model_dump(exclude={"request_id", "tools", "skip_special_tokens"})
    if outputs := fields["structured_outputs"]:
        outputs["json"] = outputs["json"] is not None
    return fields


@each_format
def test_the_adjusted_request_equals_the_stock_one(format_name):
    stock_name = get_stock_name(format_name)
    if stock_name not in host.ToolParserManager.list_registered():
        pytest.skip("this host has no such stock parser")
    for kind, fields in REQUESTS.items():
        expected = adjust_request(stock_name, format_name, **fields)
        request = adjust_request(f"robust_{format_name}", format_name, **fields)
        assert describe_request(request) == describe_request(expected), kind
        # Also where the stock parser skips them: the client still receives none.
        assert request.skip_special_tokens is False


@each_format
@pytest.mark.parametrize("choice", ["required", NAMED_CHOICE], ids=["required", "named"])
def test_a_forced_call_is_read(format_name, choice):
    import xgrammar
    from xgrammar.testing import _is_grammar_accept_string as accepts

    name, tokenizer = f"robust_{format_name}", load_family_tokenizer(format_name)
    request = adjust_request(name, format_name, tool_choice=choice)
    outputs, output = request.structured_outputs, render_calls(FORMATS[format_name], [SAVE])
    if outputs and outputs.structural_tag:
        assert "save" in outputs.structural_tag
    elif outputs:
        grammar = xgrammar.Grammar.from_json_schema(outputs.json)
        output = '[{"name": "save", "parameters": {"text": "a"}}]'
        assert accepts(grammar, output)
        assert accepts(grammar, '[{"name": "ping", "parameters": {}}]') == (choice == "required")
        assert not any(accepts(grammar, text) for text in ("Hi", "[]", output.replace('"a"', "1")))
    for reply in parse_in_both_modes(name, request, output, tokenizer=tokenizer):
        assert (reply.outcome.calls, reply.content) == ([SAVE], "")


def test_without_a_grammar_a_call_to_another_tool_than_the_named_one_is_text():
    request = build_request(TOOLS, tool_choice=NAMED_CHOICE)
    output = render_calls(FORMATS["gemma4"], [("ping", {})])
    for reply in parse_in_both_modes("robust_gemma4", request, output):
        assert (reply.calls, reply.content) == ([], output)


def test_a_structural_tag_that_the_host_lacks_gives_way_to_json(monkeypatch, log_lines):
    format = Format("unknown_tag", FORMATS["hermes"].calls, structural_tag="unknown")
    monkeypatch.setitem(FORMATS, format.name, format)
    register(format.name)
    request = adjust_request("robust_unknown_tag", "hermes", tool_choice="required")
    assert request.structured_outputs.json["type"] == "array"
    assert sum("cannot build the structural tag 'unknown'" in line for line in log_lines) == 1


@pytest.mark.parametrize("name", ["robust_kimi_k2", "robust_auto"])
@pytest.mark.parametrize("endpoint", ["chat", "responses"])
def test_kimi_ids_count_the_calls_of_the_conversation(name, endpoint):
    function = {"name": "ping", "arguments": "{}"}
    if endpoint == "chat":
        calls = [{"id": id, "type": "function", "function": function} for id in "ab"]
        request = build_request(TOOLS, messages=[{"role": "assistant", "tool_calls": calls}])
    else:
        items = [{"type": "function_call", "call_id": id, **function} for id in "ab"]
        request = host.ResponsesRequest(input=items, tools=[{"type": "function", **TOOLS[0]}])
    output = render_calls(FORMATS["kimi_k2"], [SAVE, SAVE])
    tokenizer = load_family_tokenizer("kimi_k2")
    for reply in parse_in_both_modes(name, request, output, tokenizer=tokenizer):
        assert reply.ids == ["functions.save:2", "functions.save:3"]
