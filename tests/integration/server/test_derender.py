"""vLLM's /derender, which builds a new parser for each chunk and replays the earlier ones."""

import httpx
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support.server_client import (
    LIMA,
    OSLO,
    Reply,
    build_chat_request,
    double_braces,
    get_counters,
    render_hermes_call,
)

CALLS = (
    f"Checking.{double_braces(render_hermes_call('Oslo'))}\n{render_hermes_call('Lima')}Back soon."
)
LONG_CITY = "Llanfair " * 40
TRUNCATED = render_hermes_call("Oslo")[:-20]


def derender(server, output, stream):
    with httpx.Client(base_url=server.url, timeout=60) as http:

        def post(path, body):
            response = http.post(path, json=body)
            assert response.is_success, response.text
            return response.json()

        chat = build_chat_request(server, "Hello", stream=stream)
        prompt = post("/v1/chat/completions/render", chat)["token_ids"]
        tokens = post("/tokenize", {"prompt": output, "add_special_tokens": False})["tokens"]
        common = {"stream": stream, "chat_request": chat, "prompt_token_ids": prompt}
        reply, state = Reply(), None
        size = 4 if stream else len(tokens)
        for start in range(0, len(tokens), size):
            finish_reason = "stop" if start + size >= len(tokens) else None
            part = {
                "index": 0,
                "token_ids": tokens[start : start + size],
                "finish_reason": finish_reason,
            }
            generated = {"request_id": "derender-test", "choices": [part]}
            if stream:
                body = common | {"generate_chunk": generated, "stream_state": state}
                answer = post("/v1/chat/completions/derender", body)
                state = answer["stream_state"]
                for choice in ChatCompletionChunk.construct(**answer["chunk"]).choices:
                    reply.add(choice.delta, choice.finish_reason)
            else:
                body = common | {"generate_response": generated}
                answer = post("/v1/chat/completions/derender", body)
                (choice,) = ChatCompletion.construct(**answer).choices
                reply.add(choice.message, choice.finish_reason)
        return reply


@pytest.mark.parametrize(
    ("output", "words", "calls"),
    [
        (CALLS, ["Checking.", "Back", "soon."], [OSLO, LIMA]),
        (render_hermes_call(LONG_CITY), [], [("get_weather", {"city": LONG_CITY})]),
        (TRUNCATED, TRUNCATED.split(), []),
    ],
    ids=["repaired", "long", "truncated"],
)
def test_derender_parses_like_chat(server, stream, output, words, calls):
    reply = derender(server, output, stream)
    assert (reply.content.split(), reply.calls) == (words, calls)


def test_replayed_chunks_are_not_counted_again(server, stream):
    before = get_counters(server)
    derender(server, CALLS, stream)
    assert get_counters(server) - before == {
        ("calls", "hermes", "clean"): 1,
        ("calls", "hermes", "repaired"): 1,
        ("repairs", "hermes", "doubled_braces"): 1,
    }
