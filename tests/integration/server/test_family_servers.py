"""Each family through a real `vllm serve`, with its markers as special tokens."""

import json
from typing import NamedTuple

import openai
import pytest

from robust_parsers import FORMATS, render_calls
from robust_parsers.formats.spec import as_tuple
from robust_parsers.paths import get_shipped_path
from robust_parsers.testing import parser_flags, replay_message, serve
from tests.support.cases import CASES
from tests.support.family_tokens import list_family_tokens
from tests.support.server_client import (
    LIMA,
    OSLO,
    collect_failures,
    each_forced_choice,
    replay_output,
    request_choices,
    save_tokenizer,
)

pytestmark = pytest.mark.slow


class Family(NamedTuple):
    format_name: str
    reasoning_parser: str | None = None
    forced_prefix: str | None = ""
    """What the structural tag writes before the calls. None where they are forced as JSON."""
    is_detected: bool = False
    prompt_opens_reasoning: bool = False


FAMILIES = [
    Family("deepseek_v4", "deepseek_v4", forced_prefix="\n\n"),
    Family("glm47", "glm47", prompt_opens_reasoning=True),
    Family("gemma4", "gemma4"),
    Family("kimi_k2", "kimi_k2", is_detected=True),
    Family("minimax_m2", "minimax_m2", forced_prefix="\n", prompt_opens_reasoning=True),
    Family("deepseek_v31", "deepseek_v3"),
    Family("seed_oss", "seed_oss", forced_prefix=None),
    Family("granite-20b-fc", forced_prefix=None),
    Family("qwen_xml"),
]
THINKING_ON = {"chat_template_kwargs": {"thinking": True, "enable_thinking": True}}
THINKING_OFF = {"chat_template_kwargs": {"thinking": False, "enable_thinking": False}}
REASONING_PROMPT = "{{- '<think>' if thinking else '<think></think>' }}"


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda family: family.format_name)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def family_server(family, tmp_path_factory):
    format, directory = FORMATS[family.format_name], tmp_path_factory.mktemp("family")
    flags = save_tokenizer(directory, list_family_tokens(format), special=True)
    flags += parser_flags("robust_auto" if family.is_detected else f"robust_{format.name}")
    template = get_shipped_path("hermes.jinja").read_text(encoding="utf-8")
    if family.reasoning_parser:
        flags += ["--reasoning-parser", family.reasoning_parser]
    if family.prompt_opens_reasoning:
        template += REASONING_PROMPT
    if family.is_detected:
        template = f"{{#- {render_calls(format, [OSLO])} -#}}{template}"
    (directory / "template.jinja").write_text(template, encoding="utf-8")
    with serve(*flags, "--chat-template", str(directory / "template.jinja")) as running:
        yield running


def test_calls_and_ids(family, family_server, stream):
    format = FORMATS[family.format_name]
    output, reasoning = render_calls(format, [OSLO, LIMA]), ""
    if family.reasoning_parser:
        block, reasoning = as_tuple(format.reasoning)[0], "Two cities."
        start = "" if family.prompt_opens_reasoning else as_tuple(block.start)[0]
        output = f"{start}{reasoning}{block.end}{output}"
    function = {"name": "get_weather", "arguments": "{}"}
    messages = [
        {"role": "user", "content": "Go."},
        {
            "role": "assistant",
            "tool_calls": [{"id": "a", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "a", "content": "No city."},
        {"role": "user", "content": replay_message(output)},
    ]
    options = {"messages": messages, "extra_body": THINKING_ON}
    (reply,) = request_choices(family_server, "", stream=stream, **options)
    assert (reply.reasoning, reply.content.strip(), reply.calls) == (reasoning, "", [OSLO, LIMA])
    if format.name == "kimi_k2":
        assert reply.ids == ["functions.get_weather:1", "functions.get_weather:2"]
    assert family_server.log().count("robust_auto detected") == family.is_detected


def test_every_fixture(family, family_server, stream):
    if family.format_name == "glm47":
        # Its grammar applies under "auto" too, so a malformed replay is refused.
        output = "<tool_call>no_such_tool</tool_call>"
        with pytest.raises(openai.APIError):
            replay_output(family_server, output, stream=stream, extra_body=THINKING_OFF)
        return
    cases = [
        case
        for case in CASES
        if case.format == family.format_name
        and not (case.prompt_suffix or case.reasoning_parser or "<|im_end|>" in case.output)
        # A special token that is no part of a call is removed from the content.
        and not any(token in case.content for token in as_tuple(FORMATS[case.format].end_tokens))
        and not (family.reasoning_parser and mentions_reasoning(case))
    ]
    assert collect_failures(family_server, cases, stream=stream, extra_body=THINKING_OFF) == {}


def mentions_reasoning(case):
    """The label of such a case expects the reasoning in the content."""
    return as_tuple(FORMATS[case.format].reasoning)[0].end in case.output


@each_forced_choice
def test_a_forced_call_is_read(family, family_server, stream, tool_choice):
    if family.forced_prefix is None:
        output = json.dumps([{"name": OSLO[0], "parameters": OSLO[1]}])
    else:
        output = family.forced_prefix + render_calls(FORMATS[family.format_name], [OSLO])
    options = {"tool_choice": tool_choice, "extra_body": THINKING_OFF}
    reply = replay_output(family_server, output, stream=stream, **options)
    assert (reply.calls, reply.content.strip()) == ([OSLO], "")
