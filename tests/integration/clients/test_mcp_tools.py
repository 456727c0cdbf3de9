"""Tools that a real MCP server lists and runs."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

import mcp
import pytest

from robust_parsers.testing import replay_message
from tests.integration.clients.client_loops import ANSWER, Session, build_tool_message, request_chat
from tests.integration.clients.client_outputs import (
    INVALID,
    LONG,
    SHORT,
    Output,
    render_malformed_call,
)


async def run_sessions(sessions, log):
    arguments = [str(Path(__file__).with_name("mcp_recorder.py")), str(log), replay_message(ANSWER)]
    async with mcp.Client(
        mcp.StdioServerParameters(command=sys.executable, args=arguments)
    ) as host:
        tools = [
            {"type": "function", "function": {"name": tool.name, "parameters": tool.input_schema}}
            for tool in (await host.list_tools()).tools
        ]
        for session in sessions:
            message = request_chat(session, [session.question], tools)
            for call in message.tool_calls or []:
                with suppress(json.JSONDecodeError):
                    arguments = json.loads(call.function.arguments)
                    result = await host.call_tool(call.function.name, arguments)
                    parts = [{"type": "text", "text": part.text} for part in result.content]
                    history = [session.question, message, build_tool_message(call.id, parts)]
                    request_chat(session, history, tools)


@pytest.mark.parametrize("stream", [False, True], ids=["non_streaming", "streaming"])
def test_the_server_runs_malformed_calls_and_no_truncated_one(server, stream, tmp_path):
    truncated = [INVALID["short-truncated-by-limit"], INVALID["long-truncated-by-limit"]]
    complete = [
        Output(render_malformed_call(call | {"mode": "644"}), [call]) for call in (SHORT, LONG)
    ]
    sessions = [Session(server, output, stream) for output in truncated + complete]
    log = tmp_path / "calls.jsonl"
    asyncio.run(run_sessions(sessions, log))
    recorded = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    assert recorded == [SHORT | {"mode": 644}, LONG | {"mode": 644}]
    assert [session.replies[1:] for session in sessions] == [[], [], [ANSWER], [ANSWER]]
