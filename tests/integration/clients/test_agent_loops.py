"""Real clients against the real server, from a malformed call to the final answer."""

import json

import pytest

from robust_parsers.testing import parser_flags, replay_message, serve
from tests.integration.clients import client_loops as loops
from tests.integration.clients.client_loops import ANSWER, FUNCTION, SCHEMA, Session
from tests.integration.clients.client_outputs import (
    COMPLETE,
    INVALID,
    INVALIDATION_NOTE,
    LONG,
    LONG_TEXT,
    OTHER,
    SHORT,
    Output,
    render_json_call,
    render_malformed_call,
)

# The stream of each API is converted by other code in vLLM, so these three get every output.
API_CLIENTS = [loops.run_openai_chat, loops.run_openai_responses, loops.run_anthropic_messages]
AGENTS = [loops.run_langchain_openai, loops.run_langchain_nvidia]
each_mode = pytest.mark.parametrize("stream", [False, True], ids=["non_streaming", "streaming"])


def each_client_with(outputs):
    return pytest.mark.parametrize(
        ("client", "output", "stream"),
        [
            pytest.param(client, output, stream, id=f"{client.__name__}-{name}-{mode}")
            for client in API_CLIENTS + AGENTS
            for name, output in outputs.items()
            for mode, stream in (("non_streaming", False), ("streaming", True))
            if not output.last_chunk_length or (stream and client in API_CLIENTS)
        ],
    )


def build_invalidated_arguments(written_keys):
    return {key: {} for key in written_keys} | {"_incomplete": INVALIDATION_NOTE}


def assert_full_loop(session):
    # LangChain runs parallel calls in threads, so their order is not fixed.
    assert sorted(session.executed, key=str) == sorted(session.output.calls, key=str)
    assert len({*session.ids} - {None, ""}) == len(session.output.calls)
    first, answer = session.replies
    assert first.split() == session.output.prose.split()
    assert answer == ANSWER


@each_client_with(COMPLETE)
def test_a_malformed_call_runs_and_its_result_is_answered(server, client, output, stream):
    session = Session(server, output, stream)
    client(session)
    assert_full_loop(session)


@each_client_with(INVALID)
def test_an_invalid_call_never_runs(server, client, output, stream):
    session = Session(server, output, stream)
    client(session)
    assert session.executed == output.calls
    assert output.prose in session.replies[0]
    is_invalidated = stream and len(output.text) > 256
    assert ("<tool_call>" in session.replies[0]) != is_invalidated


@pytest.mark.parametrize(
    ("name", "written_keys"),
    [
        ("long-unreadable-then-call", ["path", "text", "mode"]),
        ("call-then-long-truncated", ["path", "text"]),
    ],
)
def test_anthropic_keeps_the_other_calls_beside_an_invalidated_one(server, name, written_keys):
    session = Session(server, INVALID[name], stream=True)
    loops.run_anthropic_messages(session)
    assert session.executed == [OTHER]
    assert session.rejected == [build_invalidated_arguments(written_keys)]
    assert session.replies[1:] == [ANSWER]


@pytest.mark.parametrize("client", AGENTS)
def test_a_langchain_tool_without_validation_receives_no_written_value(server, client):
    # LangChain validates arguments against a Pydantic model, but not against a JSON Schema.
    session = Session(server, INVALID["long-truncated-by-limit"], stream=True)
    client(session, args_schema=SCHEMA)
    assert session.executed == [build_invalidated_arguments(["path", "text"])]


@each_mode
@pytest.mark.parametrize("arguments", [SHORT, LONG], ids=["short", "long"])
def test_responses_maps_a_namespaced_tool_back(server, stream, arguments):
    member = {"type": "function", **FUNCTION}
    tools = [{"type": "namespace", "name": "disk", "description": "Files.", "tools": [member]}]
    call = run_responses_loop(
        server, stream, tools, render_malformed_call(arguments, "Disk__write_file")
    )
    assert (call.type, call.namespace, call.name) == ("function_call", "disk", "write_file")
    assert json.loads(call.arguments) == arguments


CUSTOM_TOOLS = [{"type": "custom", "name": "shell", "description": "Run a script."}]


@each_mode
@pytest.mark.parametrize("script", ["ls", LONG_TEXT], ids=["short", "long"])
def test_responses_maps_a_custom_tool_back(server, stream, script):
    call = run_responses_loop(
        server, stream, CUSTOM_TOOLS, render_malformed_call({"input": script}, "shell")
    )
    assert (call.type, call.name, call.input) == ("custom_tool_call", "shell", script)


@each_mode
@pytest.mark.parametrize("script", ["ls /srv/app/cache/old" * 2, LONG_TEXT], ids=["short", "long"])
def test_responses_gives_no_truncated_call_of_a_custom_tool(server, stream, script):
    # Its input is free text, so no client could detect that it was truncated.
    truncated = "<tool_call>\n" + render_json_call({"input": script}, "shell")[:-20]
    session = Session(server, Output(truncated, []), stream)
    output = loops.request_responses(session, [session.question], CUSTOM_TOOLS)
    assert [item.type for item in output] == ["message"]
    assert session.replies == [truncated]


def run_responses_loop(server, stream, tools, text):
    session = Session(server, Output(text, []), stream)
    [call] = loops.request_responses(session, [session.question], tools)
    result = {"type": f"{call.type}_output", "call_id": call.call_id}
    result["output"] = replay_message(ANSWER)
    loops.request_responses(session, [session.question, call, result], tools)
    assert session.replies == ["", ANSWER]
    return call


@pytest.mark.parametrize("name", ["short", "parallel"])
def test_a_naive_client_executes_short_calls(server, name):
    session = Session(server, COMPLETE[name], stream=True)
    loops.run_naive_client(session)
    assert_full_loop(session)


@pytest.mark.parametrize("name", INVALID)
def test_a_naive_client_runs_no_invalid_call(server, name):
    session = Session(server, INVALID[name], stream=True)
    loops.run_naive_client(session)
    assert session.executed == session.output.calls


class TestHoldAlways:
    @pytest.fixture(scope="class")
    @classmethod
    def buffering_server(cls):
        with serve(*parser_flags("robust_hermes"), env={"ROBUST_PARSERS_HOLD": "always"}) as server:
            yield server

    @pytest.mark.parametrize("name", COMPLETE)
    def test_a_naive_client_executes_every_call(self, buffering_server, name):
        session = Session(buffering_server, COMPLETE[name], stream=True)
        loops.run_naive_client(session)
        assert_full_loop(session)

    @pytest.mark.parametrize("client", [loops.run_naive_client, loops.run_anthropic_messages])
    @pytest.mark.parametrize("name", ["long-truncated-in-a-string", "long-unreadable"])
    def test_a_long_invalid_call_stays_text(self, buffering_server, client, name):
        session = Session(buffering_server, INVALID[name], stream=True)
        client(session)
        assert (session.ids, session.replies) == ([], [session.output.text])
