"""The wrapper that adds keep-alive events, and where each host gets it."""

import asyncio

import pytest

from robust_parsers.vllm import keep_alive
from tests.support.parser_layer import import_host_module


@pytest.mark.parametrize(
    ("module_name", "class_name", "method_name"),
    [
        ("openai.responses.serving", "OpenAIServingResponses", "responses_stream_generator"),
        ("anthropic.serving", "AnthropicServingMessages", "message_stream_converter"),
    ],
)
def test_an_endpoint_is_wrapped_once(module_name, class_name, method_name):
    endpoint_class = getattr(import_host_module(f"entrypoints.{module_name}"), class_name)
    for _ in range(2):
        import_host_module("parser").ParserManager.get_parser("robust_hermes", None, True)
    assert not hasattr(getattr(endpoint_class, method_name).__wrapped__, "__wrapped__")


def test_events_keep_their_order_and_an_error_follows_them(monkeypatch):
    monkeypatch.setattr(keep_alive, "IDLE_CHECK_INTERVAL_SECONDS", 0.01)
    received = []

    async def generate_events():
        await asyncio.sleep(0.05)
        for index in range(100):
            yield index
        while len(received) <= 100:
            await asyncio.sleep(0.01)
        raise KeyError

    async def receive_events():
        async for event in keep_alive.add_ping_events(generate_events()):
            received.append(event)

    with pytest.raises(KeyError):
        asyncio.run(asyncio.wait_for(receive_events(), 10))
    assert received[:100] == list(range(100))
    assert received[100].startswith("event: ping\n")
