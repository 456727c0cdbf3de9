"""Formats as data: what a declaration alone provides, and which declarations are refused."""

import re
from dataclasses import replace

import pytest

from robust_parsers import (
    FORMATS,
    CallSyntax,
    Delimiters,
    Format,
    FormatError,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    Repair,
    TaggedArguments,
    parse,
    register_format,
    render_calls,
)
from robust_parsers.formats.validation import validate_format
from tests.support.invariants import parse_streaming
from tests.support.writers import build_tool

ARGUMENTS = {"text": ' a "b"\n<c>\n', "count": 2, "rows": ["x", "y"], "is_on": True}
CALLS = [("save", ARGUMENTS), ("ping", {})]
TOOLS = [build_tool(*call) for call in CALLS]

JSON = CallSyntax(Delimiters("<<run>>", "<</run>>"), None, JsonCall("input"))
TAGGED = CallSyntax(
    Delimiters("[do]\n", "\n[/do]"),
    "[tool={name}]\n",
    TaggedArguments("[arg={key}]", "[/arg]\n"),
    footer="[/tool]",
)
USER_FORMATS = [
    Format("user_json", (JSON,)),
    Format("user_tagged", (TAGGED,)),
    Format("user_named", (CallSyntax(Delimiters("@@call ", "@@end"), "{name} ", JsonArguments()),)),
    Format("user_python", (CallSyntax(Delimiters("§act", "§"), " {name}", KeywordArguments()),)),
]


def list_calls(result):
    return [(call.name, call.arguments) for call in result.calls]


@pytest.mark.parametrize("format", [*FORMATS.values(), *USER_FORMATS], ids=lambda f: f.name)
def test_rendered_calls_parse_back_without_repairs(format):
    validate_format(format)
    output = render_calls(format, CALLS)
    parsed = parse(output, TOOLS, format)
    assert (list_calls(parsed), parsed.content) == (CALLS, "")
    assert [call.repairs for call in parsed.calls] == [set(), set()]
    assert parse_streaming(output, TOOLS, format, hold=0).calls == parsed.calls


@pytest.mark.parametrize(
    ("old", "new"),
    [("[/arg]\n", ""), ("[do]\n", "[do]\n[do]\n"), ("[/tool]", ""), ("[do]\n", "")],
    ids=["no-end-tag", "repeated-marker", "no-footer", "no-marker"],
)
def test_repairs_derive_from_the_declared_tags(old, new):
    format = USER_FORMATS[1]
    output = render_calls(format, [("save", {"text": "a"})]).replace(old, new)
    [call] = parse(output, [build_tool("save", {"text": ""})], format).calls
    assert (call.arguments, call.repairs) == ({"text": "a"}, {Repair.TAGS})


def test_a_registered_format_is_selected_by_name(monkeypatch):
    monkeypatch.setitem(FORMATS, "user_json", USER_FORMATS[0])
    register_format(replace(USER_FORMATS[0]))  # vLLM runs a plugin file twice
    assert list_calls(parse(render_calls(USER_FORMATS[0], CALLS), TOOLS, "user_json")) == CALLS


def build_format(call=JSON, **fields):
    return Format("user", (replace(call, **fields),))


@pytest.mark.parametrize(
    ("format", "message"),
    [
        (Format("hermes", (JSON,)), "name 'hermes' is already registered"),
        (Format("my format", (JSON,)), "name must be"),
        (Format("user", ()), "calls must be a tuple"),
        (Format("user", [JSON]), "calls must be a tuple"),
        (Format("user", (JSON,), reasoning=Delimiters("<r>")), "reasoning.end must be"),
        (Format("user", (JSON,), call_id="short"), "call_id must be of type CallId"),
        (build_format(delimiters=Delimiters("")), "calls[0].delimiters.start must be"),
        (build_format(delimiters=Delimiters("<" * 61)), "calls[0].delimiters.start has 61"),
        (build_format(arguments=JsonCall), "calls[0].arguments must be of type"),
        (build_format(arguments=JsonArguments()), "calls[0].header must be"),
        (build_format(TAGGED, header="[{tool}]"), "calls[0].header has the unknown field {tool}"),
        (build_format(TAGGED, header="[{id}]"), "calls[0].header needs {name}"),
        (build_format(TAGGED, delimiters=None, footer=None), "calls[0].footer or"),
        (
            build_format(TAGGED, arguments=TaggedArguments("{key}=", ";")),
            "calls[0].arguments.start needs text on both sides",
        ),
    ],
)
def test_a_bad_declaration_is_refused_with_the_field(format, message):
    with pytest.raises(FormatError, match=re.escape(message)):
        register_format(format)
    assert "user" not in FORMATS
