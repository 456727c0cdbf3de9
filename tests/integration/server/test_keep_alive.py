"""A call that stays buffered for longer than the client's timeout, on each endpoint."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import anthropic
import httpx
import pytest

from robust_parsers.testing import replay_message
from tests.support.server_client import (
    WEATHER,
    get_client,
    render_hermes_call,
    request_choices,
)

TIMEOUT_SECONDS = 3
# About 30 tokens: under the limit for buffering, and silent for over 4 seconds.
MESSAGE = replay_message("Checking.\n" + render_hermes_call("Oslo"), pause=0.15)


def stream_chat(server):
    (reply,) = request_choices(server, MESSAGE, stream=True, timeout=TIMEOUT_SECONDS)
    return reply


def stream_responses(server):
    with get_client(server).responses.stream(
        model=server.model,
        input=MESSAGE,
        tools=[{"type": "function", **WEATHER}],
        timeout=TIMEOUT_SECONDS,
    ) as stream:
        return [(time.monotonic(), event) for event in stream], stream.get_final_response()


def stream_messages(server):
    client = anthropic.Anthropic(base_url=server.url, api_key="unused", max_retries=0)
    with client.messages.stream(
        model=server.model,
        max_tokens=200,
        messages=[{"role": "user", "content": MESSAGE}],
        tools=[{"name": WEATHER["name"], "input_schema": WEATHER["parameters"]}],
        timeout=TIMEOUT_SECONDS,
    ) as stream:
        return stream.get_final_message()


@pytest.fixture(scope="module")
def results(server):
    """Run the three streams concurrently, and map each function to its future."""
    # The first request with tools imports modules, which can outlast the timeout.
    request_choices(server, replay_message("Hello."), stream=True)
    with ThreadPoolExecutor() as pool:
        functions = stream_chat, stream_responses, stream_messages
        return {function: pool.submit(function, server) for function in functions}


def test_chat_stays_open(results):
    assert results[stream_chat].result().calls == [("get_weather", {"city": "Oslo"})]


def test_responses_stays_open_with_events(results):
    timed_events, response = results[stream_responses].result()
    times, events = zip(*timed_events, strict=True)
    assert times[-1] - times[0] > TIMEOUT_SECONDS
    assert max(after - before for before, after in pairwise(times)) < TIMEOUT_SECONDS
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert response.output_text.strip() == "Checking."
    assert json.loads(response.output[-1].arguments) == {"city": "Oslo"}


def test_messages_stays_open(results):
    text, call = results[stream_messages].result().content
    assert (text.text.strip(), call.input) == ("Checking.", {"city": "Oslo"})


def test_a_disconnect_aborts_the_generation(server):
    request = {"model": server.model, "stream": True, "tools": [{"type": "function", **WEATHER}]}
    request["input"] = replay_message(render_hermes_call("word " * 500), pause=0.15)
    with httpx.stream("POST", f"{server.url}/v1/responses", json=request, timeout=30) as response:
        assert "event: keepalive" in response.iter_lines()
    # Concurrent replays share the longest pause, so this takes 15 seconds unless that one ended.
    start = time.monotonic()
    request_choices(server, replay_message("word " * 100), stream=False)
    assert time.monotonic() - start < 8
