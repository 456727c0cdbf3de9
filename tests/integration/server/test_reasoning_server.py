"""robust_hermes behind a reasoning parser, on chat, Responses and Messages."""

import json
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import pytest

from robust_parsers.fixtures import Outcome, list_differences, load_cases
from robust_parsers.paths import get_shipped_path
from robust_parsers.testing import parser_flags, replay_message, serve
from tests.support.parser_layer import REASONING_MODEL
from tests.support.paths import FIXTURES
from tests.support.server_client import (
    OSLO,
    build_chat_request,
    collect_failures,
    count_tokens,
    double_braces,
    get_cases,
    get_client,
    get_counters,
    render_hermes_call,
    replay_output,
    request_choices,
)

CALL = render_hermes_call("Oslo")
REASONING = "<think>\nI need the weather.\n</think>\n\n"
CASES = load_cases(FIXTURES / "reasoning.jsonl")
SERVER_FLAGS = {
    "qwen3": ["--api-server-count", "2", "--stream-interval", "8"],
    "deepseek_r1": [],
}
# Messages and Responses take no template arguments, so a suffix is requested in the user's message.
PROMPT_OPENS = "PROMPT_OPENS"
TEMPLATE_SUFFIX = f"{{{{- '<think>\\n' if '{PROMPT_OPENS}' in messages[-1].content | string }}}}"


@pytest.fixture(
    scope="module", params=["qwen3", pytest.param("deepseek_r1", marks=pytest.mark.slow)]
)
def reasoning_parser(request):
    return request.param


@pytest.fixture(scope="module")
def reasoning_server(reasoning_parser, tmp_path_factory):
    template = tmp_path_factory.mktemp("template") / "reasoning.jinja"
    template.write_text(get_shipped_path("hermes.jinja").read_text() + TEMPLATE_SUFFIX)
    flags = ["--chat-template", str(template), "--reasoning-parser", reasoning_parser]
    flags += SERVER_FLAGS[reasoning_parser]
    with serve(*parser_flags("robust_hermes"), *flags, model=REASONING_MODEL) as running:
        yield running


def request_chat(server, message, tools, max_tokens, stream):
    (reply,) = request_choices(server, message, stream=stream, tools=tools, max_tokens=max_tokens)
    return reply.outcome


def request_response(server, message, tools, max_tokens, stream):
    response = get_client(server).responses.create(
        model=server.model,
        input=message,
        tools=[{"type": "function", **tool} for tool in tools],
        max_output_tokens=max_tokens,
        stream=stream,
    )
    if stream:
        items = [event.item for event in response if event.type == "response.output_item.done"]
    else:
        items = response.output
    outcome = Outcome("")
    for item in items:
        if item.type == "function_call":
            outcome.calls.append((item.name, json.loads(item.arguments)))
        elif item.type == "reasoning":
            outcome.reasoning += "".join(part.text for part in item.content)
        else:
            outcome.content += "".join(part.text for part in item.content)
    return outcome


def request_message(server, message, tools, max_tokens, stream):
    request = {
        "model": server.model,
        "messages": [{"role": "user", "content": message}],
        "tools": [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in tools],
        "max_tokens": max_tokens,
    }
    with anthropic.Anthropic(base_url=server.url, api_key="unused", max_retries=0) as client:
        if stream:
            with client.messages.stream(**request) as events:
                blocks = events.get_final_message().content
        else:
            blocks = client.messages.create(**request).content
    return Outcome(
        "".join(block.text for block in blocks if block.type == "text"),
        [(block.name, block.input) for block in blocks if block.type == "tool_use"],
        reasoning="".join(block.thinking for block in blocks if block.type == "thinking"),
    )


@pytest.mark.parametrize("send_request", [request_chat, request_response, request_message])
def test_reasoning_cases(reasoning_server, send_request, stream):
    def check_case(case):
        message, output = replay_message(case.output), case.output
        if case.prompt_suffix:
            message += PROMPT_OPENS
        elif not case.reasoning_parser and "<think>" not in output:
            # This server has a reasoning parser, which would take the output for reasoning.
            output = f"<think></think>{output}"
            message = replay_message(output)
        max_tokens = count_tokens(reasoning_server, output) + (case.finish_reason != "length")
        outcome = send_request(reasoning_server, message, case.tools, max_tokens, stream)
        return list_differences(case, outcome)

    # Without a reasoning parser, these labels have the reasoning in the content.
    cases = [case for case in CASES if case.reasoning_parser or "think>" not in case.output]
    with ThreadPoolExecutor(8) as pool:
        results = dict(zip((case.id for case in cases), pool.map(check_case, cases), strict=True))
    assert {id: mismatches for id, mismatches in results.items() if mismatches} == {}


def test_usage_counts_the_reasoning_tokens(reasoning_server, stream):
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    request = build_chat_request(reasoning_server, replay_message(REASONING + CALL), **options)
    response = get_client(reasoning_server).chat.completions.create(**request)
    usage = (list(response)[-1] if stream else response).usage
    expected = count_tokens(reasoning_server, "\nI need the weather.\n")
    assert usage.completion_tokens_details.reasoning_tokens == expected


def test_excluded_reasoning_is_absent(reasoning_server, stream):
    extra_body = {"include_reasoning": False}
    reply = replay_output(reasoning_server, REASONING + CALL, stream=stream, extra_body=extra_body)
    assert (reply.reasoning, reply.content, reply.calls) == ("", "", [OSLO])


def test_a_request_without_tools(reasoning_server, stream):
    reply = replay_output(reasoning_server, REASONING + CALL, stream=stream, tools=())
    assert (reply.reasoning, reply.content) == ("\nI need the weather.\n", f"\n\n{CALL}")


def test_a_malformed_call_after_reasoning(reasoning_server, stream):
    reply = replay_output(
        reasoning_server, f"{REASONING}Checking.{double_braces(CALL)}", stream=stream
    )
    assert reply.reasoning.strip() == "I need the weather."
    assert (reply.content.strip(), reply.calls) == ("Checking.", [OSLO])


def test_a_required_call_after_reasoning(reasoning_server, stream):
    # vLLM's grammar allows no white space before a required call.
    reply = replay_output(
        reasoning_server, REASONING.rstrip() + CALL, stream=stream, tool_choice="required"
    )
    assert (reply.content.strip(), reply.calls) == ("", [OSLO])


@pytest.mark.parametrize("tool_choice", ["auto", "none"])
def test_buffered_text_after_reasoning_is_flushed(reasoning_server, stream, tool_choice):
    reply = replay_output(
        reasoning_server, REASONING + CALL[:-20], stream=stream, tool_choice=tool_choice
    )
    assert (reply.content.strip(), reply.calls) == (CALL[:-20], [])


def test_truncated_reasoning_gives_no_call(reasoning_server, stream):
    reasoning = '{"name": "get_weather", "arguments": {"city": "Oslo"}}'
    reply = replay_output(reasoning_server, f"<think>{reasoning}", stream=stream)
    assert (reply.reasoning, reply.content, reply.calls) == (reasoning, "", [])


def test_fixtures_with_thinking_disabled(reasoning_server, reasoning_parser):
    if reasoning_parser != "qwen3":
        pytest.skip("only qwen3 can be turned off by a request")
    no_thinking = {"chat_template_kwargs": {"enable_thinking": False}}
    cases = [case for case in get_cases("hermes", "<|im_end|>") if "think>" not in case.output]
    assert collect_failures(reasoning_server, cases, stream=True, extra_body=no_thinking) == {}


def test_counters_are_summed_over_api_servers(reasoning_server):
    request = build_chat_request(reasoning_server, replay_message(REASONING + double_braces(CALL)))

    def post(_):
        # A connection of its own, so that either API server may take it.
        httpx.post(f"{reasoning_server.url}/v1/chat/completions", json=request, timeout=60)

    before = get_counters(reasoning_server)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(post, range(24)))
    expected = {("calls", "hermes", "repaired"): 24, ("repairs", "hermes", "doubled_braces"): 24}
    assert [get_counters(reasoning_server) - before for _ in range(6)] == [expected] * 6
