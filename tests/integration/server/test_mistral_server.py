"""robust_mistral, loaded as an installed module, on Mistral's own Tekken tokenizer."""

import json
import re
import shutil

import anthropic
import httpx
import openai
import pytest

from robust_parsers.testing import FINAL_ANSWER, replay_message, serve
from tests.support.mistral_tokenizers import NEMO_FILE, save_tekken
from tests.support.server_client import (
    LIMA,
    OSLO,
    WEATHER,
    build_chat_request,
    collect_failures,
    each_forced_choice,
    get_cases,
    get_client,
    replay_output,
)

CASES = get_cases("mistral", "</s>")
TOOL_RESULTS = [case for case in CASES if "[TOOL_RESULTS]" in case.output]
CALLS = (
    "[TOOL_CALLS][{'name': 'get_weather', 'arguments': {'city': 'Oslo'}}, "
    '{"name": "get_weather", "arguments": {"city": "Lima",}}]'
)
# vLLM has no grammar for Mistral's calls before v11, so the plugin forces a plain JSON array.
FORCED_CALL = '[{"name": "get_weather", "parameters": {"city": "Oslo"}}]'
V13_CALL = '[TOOL_CALLS]get_weather[ARGS]{"city": "Oslo"}'
TEXT_AND_CALLS = replay_message(f"Checking.{CALLS} One moment.")


def serve_mistral(tokenizer_directory, vocabulary_size):
    flags = ["--tokenizer", str(tokenizer_directory), "--tokenizer-mode", "mistral"]
    flags += ["--hf-overrides", json.dumps({"vocab_size": vocabulary_size})]
    flags += ["--enable-auto-tool-choice", "--tool-call-parser", "robust_mistral"]
    return serve(*flags, "--tool-parser-plugin", "robust_parsers.plugins", template=None)


@pytest.fixture(scope="module")
def mistral_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mistral")
    shutil.copy(NEMO_FILE, directory / "tekken.json")
    with serve_mistral(directory, 131072) as running:
        yield running


@pytest.fixture(scope="module")
def v13_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("v13")
    save_tekken(directory, 13, 4096)
    with serve_mistral(directory, 4096) as running:
        yield running


def test_every_fixture(mistral_server, stream):
    cases = [case for case in CASES if case not in TOOL_RESULTS]
    assert collect_failures(mistral_server, cases, stream=stream) == {}


def test_the_reply_ends_where_the_model_starts_to_hallucinate_a_result(mistral_server, stream):
    (case,) = TOOL_RESULTS
    reply = replay_output(mistral_server, "Asking." + case.output, stream=stream, tools=case.tools)
    assert (reply.content, reply.calls, reply.finish_reason) == ("Asking.", [], "stop")


def test_characters_split_over_tokens_stay_intact(mistral_server, stream):
    output = '[TOOL_CALLS][{"name": "get_weather", "arguments": {"city": "🦦 𠮷野"}}]'
    assert replay_output(mistral_server, output, stream=stream).calls == [
        ("get_weather", {"city": "🦦 𠮷野"})
    ]


def test_our_ids_are_accepted_on_the_next_turn(mistral_server, stream):
    reply = replay_output(mistral_server, CALLS, stream=stream)
    assert reply.calls == [OSLO, LIMA]
    assert all(re.fullmatch("[A-Za-z0-9]{9}", call_id) for call_id in reply.ids)

    request = build_chat_request(mistral_server, replay_message(CALLS))
    calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for call_id, name, arguments in zip(reply.ids, reply.names, reply.arguments, strict=True)
    ]
    request["messages"] += [{"role": "assistant", "tool_calls": calls}] + [
        {"role": "tool", "tool_call_id": call_id, "content": "Rain."} for call_id in reply.ids
    ]
    (choice,) = get_client(mistral_server).chat.completions.create(**request).choices
    assert choice.message.content == FINAL_ANSWER


@each_forced_choice
def test_a_forced_call_is_read(mistral_server, stream, tool_choice):
    reply = replay_output(mistral_server, FORCED_CALL, stream=stream, tool_choice=tool_choice)
    assert reply.calls == [OSLO]
    assert re.fullmatch("[A-Za-z0-9]{9}", reply.ids[0])


@each_forced_choice
def test_a_forced_choice_excludes_prose(mistral_server, tool_choice):
    with pytest.raises(openai.InternalServerError):
        replay_output(mistral_server, "I would rather not.", stream=False, tool_choice=tool_choice)


def test_text_beside_calls_is_in_the_next_chat_prompt(mistral_server):
    create = get_client(mistral_server).chat.completions.create
    request = build_chat_request(mistral_server, TEXT_AND_CALLS)
    message = create(**request).choices[0].message
    request["messages"] += [message.model_dump(exclude_none=True)] + [
        {"role": "tool", "tool_call_id": call.id, "content": "Rain."} for call in message.tool_calls
    ]
    response = create(**request, extra_body={"return_token_ids": True})
    assert response.choices[0].message.content == FINAL_ANSWER
    tokens = {"model": mistral_server.model, "tokens": response.prompt_token_ids}
    prompt = httpx.post(f"{mistral_server.url}/detokenize", json=tokens).json()["prompt"]
    assert "Checking. One moment." in prompt


def test_text_beside_calls_is_accepted_by_responses(mistral_server, stream):
    create = get_client(mistral_server).responses.create
    request = {"model": mistral_server.model, "tools": [{"type": "function", **WEATHER}]}
    items = [{"role": "user", "content": TEXT_AND_CALLS}]
    response = create(**request, input=items, stream=stream)
    output = (list(response)[-1].response if stream else response).output
    items += [item.model_dump(exclude_none=True) for item in output] + [
        {"type": "function_call_output", "call_id": item.call_id, "output": "Rain."}
        for item in output
        if item.type == "function_call"
    ]
    assert create(**request, input=items).output_text == FINAL_ANSWER


def test_text_beside_calls_is_accepted_by_messages(mistral_server):
    client = anthropic.Anthropic(base_url=mistral_server.url, api_key="unused", max_retries=0)
    tool = {"name": WEATHER["name"], "input_schema": WEATHER["parameters"]}
    request = {"model": mistral_server.model, "max_tokens": 200, "tools": [tool]}
    messages = [{"role": "user", "content": TEXT_AND_CALLS}]
    blocks = client.messages.create(**request, messages=messages).content
    assert [block.type for block in blocks] == ["text", "tool_use", "tool_use"]
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": "Rain."} for block in blocks[1:]
    ]
    messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    assert client.messages.create(**request, messages=messages).content[0].text == FINAL_ANSWER


@pytest.mark.slow
@each_forced_choice
def test_v13_forces_its_own_syntax(v13_server, stream, tool_choice):
    reply = replay_output(v13_server, V13_CALL, stream=stream, tool_choice=tool_choice)
    assert (reply.calls, reply.content) == ([OSLO], "")


@pytest.mark.slow
def test_v13_allows_a_call_beside_a_response_format(v13_server, stream):
    options = {"stream": stream, "response_format": {"type": "json_object"}}
    assert replay_output(v13_server, V13_CALL, **options).calls == [OSLO]
    assert replay_output(v13_server, '{"a": 1}', **options).content == '{"a": 1}'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "options"),
    [
        (V13_CALL, {"tool_choice": "none"}),
        (V13_CALL * 2, {"parallel_tool_calls": False}),
        (V13_CALL.replace('"Oslo"', "1"), {"tools": [{**WEATHER, "strict": True}]}),
    ],
    ids=["none", "single_call", "strict"],
)
def test_v13_excludes_what_the_request_forbids(v13_server, output, options):
    with pytest.raises(openai.InternalServerError):
        replay_output(v13_server, output, stream=False, **options)
