"""robust_hermes in a real `vllm serve`, loaded by absolute path, seen by the openai client."""

import json

import openai
import pytest

from robust_parsers.testing import StartupError, parser_flags, replay_message, serve
from tests.support.server_client import (
    LIMA,
    NAMED_CHOICE,
    OSLO,
    WEATHER,
    collect_failures,
    double_braces,
    get_cases,
    get_counters,
    render_hermes_call,
    replay_output,
    request_choices,
)

CALL = render_hermes_call("Oslo")
TWO_CALLS = f"{CALL}\n{render_hermes_call('Lima')}"
LONG_CITY = "Llanfair " * 60
CONSTRAINTS = {
    "required": {"tool_choice": "required"},
    "named": {"tool_choice": NAMED_CHOICE},
    "strict": {"tools": [WEATHER | {"strict": True}]},
}


def test_every_fixture(server, stream):
    assert collect_failures(server, get_cases("hermes", "<|im_end|>"), stream=stream) == {}


@pytest.mark.parametrize("options", [{"tool_choice": "none"}, {"tools": None}], ids=str)
@pytest.mark.parametrize("output", [f"Look: {CALL} and more", CALL[:-20], "ends in <tool_"])
def test_text_passes_through_when_tools_are_disabled(server, stream, options, output):
    reply = replay_output(server, output, stream=stream, **options)
    assert (reply.content, reply.calls, reply.finish_reason) == (output, [], "stop")


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_a_forced_or_strict_call_is_read(server, stream, constraint):
    reply = replay_output(server, CALL, stream=stream, **CONSTRAINTS[constraint])
    assert (reply.content, reply.calls) == ("", [OSLO])


def test_required_allows_several_calls(server, stream):
    output = CALL + render_hermes_call("Lima")
    assert replay_output(server, output, stream=stream, tool_choice="required").calls == [
        OSLO,
        LIMA,
    ]


@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_grammar_stays_enabled(server, constraint):
    # A replay ignores the grammar, so vLLM fails the request instead of constraining the output.
    with pytest.raises(openai.InternalServerError):
        replay_output(server, double_braces(CALL), stream=False, **CONSTRAINTS[constraint])
    assert replay_output(server, double_braces(CALL), stream=False).calls == [OSLO]


def test_an_answer_under_response_format_is_not_a_call(server, stream):
    answer = json.dumps({"name": "get_weather", "arguments": {"city": "Oslo"}})
    reply = replay_output(server, answer, stream=stream, response_format={"type": "json_object"})
    assert (reply.content, reply.calls) == (answer, [])
    assert replay_output(server, answer, stream=stream).calls == [OSLO]


def test_parallel_calls_disabled(server, stream):
    assert replay_output(server, CALL, stream=stream, parallel_tool_calls=False).calls == [OSLO]
    # The grammar ends the reply at one marked call, but cannot see unmarked ones.
    unmarked = TWO_CALLS.replace("<tool_call>", "").replace("</tool_call>", "")
    assert replay_output(server, unmarked, stream=stream, parallel_tool_calls=False).calls == [OSLO]


def test_choices_do_not_share_a_parser(server, stream):
    replies = request_choices(
        server, replay_message(f"Sure.{double_braces(TWO_CALLS)}"), stream=stream, n=3
    )
    assert [(reply.content.strip(), reply.calls) for reply in replies] == [
        ("Sure.", [OSLO, LIMA])
    ] * 3
    assert len({call_id for reply in replies for call_id in reply.ids}) == 6


@pytest.mark.parametrize("limit", [1, 4, 12, 20])
def test_buffered_text_survives_a_token_limit(server, stream, limit):
    generated = replay_output(server, CALL, stream=False, tools=None, max_tokens=limit).content
    reply = replay_output(server, CALL, stream=stream, max_tokens=limit)
    assert generated
    assert (reply.content, reply.calls, reply.finish_reason) == (generated, [], "length")


def test_buffered_text_survives_a_stop_string(server, stream):
    reply = replay_output(server, CALL, stream=stream, stop=["slo"])
    assert (reply.content, reply.calls) == (CALL.partition("slo")[0], [])


def test_a_call_whose_closing_tag_is_a_stop_string(server, stream):
    reply = replay_output(server, TWO_CALLS, stream=stream, stop=["</tool_call>"])
    assert (reply.content, reply.calls) == ("", [OSLO])


def test_special_tokens_stay_out_of_the_content(server, stream):
    reply = replay_output(server, f"On<|im_start|> it.{CALL}", stream=stream)
    assert (reply.content, reply.calls) == ("On it.", [OSLO])


def test_a_call_that_a_prefill_opened_is_completed(server, stream):
    prefill, _, rest = CALL.partition("slo")
    messages = [
        {"role": "user", "content": "Go."},
        # The replay request has to be in the last turn.
        {"role": "assistant", "content": f"{replay_message('slo' + rest)}\n{prefill}"},
    ]
    extra_body = {"continue_final_message": True, "add_generation_prompt": False}
    (reply,) = request_choices(server, "", stream=stream, messages=messages, extra_body=extra_body)
    assert (reply.content, reply.calls) == ("", [OSLO])


def test_a_long_call_streams_its_arguments(server):
    reply = replay_output(server, render_hermes_call(LONG_CITY), stream=True, pause=0.005)
    assert reply.calls == [("get_weather", {"city": LONG_CITY})]
    assert sum(bool(delta.tool_calls) for delta in reply.deltas) > 1


def test_a_long_call_truncated_by_the_token_limit_is_invalidated(server):
    reply = replay_output(
        server, render_hermes_call(LONG_CITY), stream=True, pause=0.005, max_tokens=160
    )
    assert (reply.outcome.calls, reply.finish_reason) == ([], "length")
    assert reply.arguments[0].endswith('Send it again."')


def test_the_stream_stays_alive_while_a_call_is_buffered(server):
    # With the name last, nothing of this call can be sent until its end.
    body = json.dumps({"arguments": {"city": LONG_CITY * 5}, "name": "get_weather"})
    reply = replay_output(server, f"<tool_call>{body}</tool_call>", stream=True, pause=0.01)
    first_call = next(n for n, delta in enumerate(reply.deltas) if delta.tool_calls)
    assert reply.calls == [("get_weather", {"city": LONG_CITY * 5})]
    # The first chunk only gives the role.
    assert first_call > 1


@pytest.mark.slow
def test_a_call_of_128_kibibytes(server, stream):
    city = "Llanfair" * 16384
    reply = replay_output(server, double_braces(render_hermes_call(city)), stream=stream, pause=0)
    assert reply.calls == [("get_weather", {"city": city})]


def test_an_unreadable_call_is_logged_once_without_its_values(server, stream):
    output = '<tool_call>{"name": "get_weather", "arguments": {"city": hunter2 + 1}}</tool_call>'
    log_offset = len(server.log())
    assert replay_output(server, output, stream=stream).content == output
    logged = server.log()[log_offset:]
    assert len([line for line in logged.splitlines() if "unreadable" in line]) == 1
    assert "hunter2" not in logged


@pytest.mark.parametrize(
    ("outcome", "output"),
    [
        ("clean", CALL),
        ("repaired", double_braces(CALL)),
        ("cut", CALL[:-20]),
        ("unreadable", CALL.replace('"Oslo"', "capital(1)")),
        ("unknown_tool", CALL.replace("get_weather", "a_name_from_the_model")),
    ],
)
def test_each_call_is_counted_once(server, stream, outcome, output):
    before = get_counters(server)
    replay_output(server, output, stream=stream)
    expected = {("calls", "hermes", outcome): 1}
    if outcome == "repaired":
        expected["repairs", "hermes", "doubled_braces"] = 1
    assert get_counters(server) - before == expected


def test_a_bad_setting_stops_start_up():
    misconfigured = serve(*parser_flags("robust_hermes"), env={"ROBUST_PARSERS_HOLD": "forever"})
    with (
        pytest.raises(StartupError, match="ROBUST_PARSERS_HOLD='forever' is not valid"),
        misconfigured,
    ):
        pass
