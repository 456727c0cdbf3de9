"""`allowed_tools` on a real server."""

import openai
import pytest

from robust_parsers.testing import replay_message
from tests.support.server_client import WEATHER, get_client, render_hermes_call, replay_output

TOOLS = [{"type": "function", **WEATHER, "name": name} for name in ("get_weather", "get_time")]
ALLOWED_CALL = render_hermes_call("Oslo")
EXCLUDED_CALL = ALLOWED_CALL.replace("get_weather", "get_time")


def create_response(server, output, mode, *, stream):
    allowed = [{"type": "function", "name": "get_weather"}]
    response = get_client(server).responses.create(
        model=server.model,
        input=replay_message(output),
        tools=TOOLS,
        tool_choice={"type": "allowed_tools", "mode": mode, "tools": allowed},
        stream=stream,
    )
    return list(response)[-1].response if stream else response


def get_call_names(response):
    return [item.name for item in response.output if item.type == "function_call"]


def test_only_the_allowed_call_is_returned(server, stream):
    response = create_response(server, EXCLUDED_CALL + ALLOWED_CALL, "auto", stream=stream)
    assert (get_call_names(response), response.output_text) == (["get_weather"], EXCLUDED_CALL)


def test_a_required_call_is_returned(server, stream):
    response = create_response(server, ALLOWED_CALL, "required", stream=stream)
    assert get_call_names(response) == ["get_weather"]
    assert (len(response.tools), response.tool_choice.type) == (2, "allowed_tools")


@pytest.mark.parametrize("output", ["I would rather not.", EXCLUDED_CALL])
def test_required_excludes_other_output(server, output):
    # A replay that violates the grammar fails the request.
    with pytest.raises(openai.InternalServerError):
        create_response(server, output, "required", stream=False)


def test_the_host_refuses_allowed_tools_in_chat(server):
    allowed = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "get_weather"}}]}
    choice = {"type": "allowed_tools", "allowed_tools": allowed}
    with pytest.raises(openai.BadRequestError):
        replay_output(server, ALLOWED_CALL, stream=False, tool_choice=choice)
