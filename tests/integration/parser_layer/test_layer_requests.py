"""How the adapter handles each kind of request, through the host's own parser layer."""

import json
import re
import runpy
from importlib.resources import files
from itertools import count, pairwise

import pytest
from tokenizers import AddedToken

from robust_parsers import FORMATS
from robust_parsers.core.options import Finish
from robust_parsers.core.scanning.call import OpenCall
from robust_parsers.paths import get_shipped_path
from robust_parsers.vllm import host
from robust_parsers.vllm.driver import build_generation
from robust_parsers.vllm.finish import classify_finish
from robust_parsers.vllm.parser import RobustParser
from robust_parsers.vllm.reports import MAX_LOG_LINES
from tests.support.counters import get_counter_total
from tests.support.parser_layer import (
    ParserLayer,
    build_request,
    import_host_module,
    load_tokenizer,
    parse_complete,
    parse_in_both_modes,
    parse_streaming,
)
from tests.support.tools import TOOLS

BARE = '{"name": "save", "arguments": {"text": "secret"}}'
CALL = f"<tool_call>\n{BARE}\n</tool_call>"
LONG = CALL.replace("secret", "word " * 200 + "end")


def adjust_request(name, request, **options):
    return ParserLayer(name, request, **options).adjust_request()


@pytest.mark.parametrize("format", FORMATS)
def test_a_plugin_file_can_be_run_twice(format):
    for _ in range(2):
        runpy.run_path(str(get_shipped_path(f"robust_{format}")))
    assert host.ToolParserManager.get_tool_parser(f"robust_{format}").format is FORMATS[format]


def test_auto_gets_no_grammar_unless_a_tool_is_strict():
    assert adjust_request("robust_hermes", build_request(TOOLS)).structured_outputs is None
    strict = build_request([{**TOOLS[0], "strict": True}])
    assert adjust_request("robust_hermes", strict).structured_outputs.structural_tag


@pytest.mark.parametrize("strict", [False, True])
def test_under_a_response_format_bare_json_is_the_answer(strict):
    request = build_request(
        [{**TOOLS[0], "strict": strict}], response_format={"type": "json_object"}
    )
    request = adjust_request("robust_hermes", request)
    if request.structured_outputs and '"or"' not in request.structured_outputs.structural_tag:
        pytest.skip("this host drops the response format beside a strict tool")
    assert [reply.content for reply in parse_in_both_modes("robust_hermes", request, BARE)] == [
        BARE
    ] * 2
    assert len(parse_complete("robust_hermes", request, CALL).calls) == 1


def test_the_end_token_distinguishes_complete_from_truncated_code():
    tools = [{"name": "python", "parameters": {"properties": {"code": {"type": "string"}}}}]
    request = adjust_request("robust_functionary", build_request(tools))
    assert not request.include_stop_str_in_output
    for text, finish_reason, calls, content in [
        ("python\n1 + 1", "stop", [("python", {"code": "1 + 1"})], ""),
        ("python\n1 + 1", "length", [], "python\n1 + 1"),
        ("all\nTwo.", "stop", [], "Two."),
    ]:
        for reply in parse_in_both_modes(
            "robust_functionary", request, text, finish_reason=finish_reason
        ):
            assert (reply.outcome.calls, reply.content) == (calls, content)


@pytest.mark.parametrize("reasoning", ["deepseek_r1", "qwen3"])
def test_with_a_reasoning_parser(reasoning):
    text = f"<think>Save it.</think>On it.{CALL} a <"
    for reply in parse_in_both_modes(
        "robust_hermes", build_request(TOOLS), text, reasoning_parser=reasoning
    ):
        assert (reply.reasoning, reply.content) == ("Save it.", "On it. a <")
        assert len(reply.calls) == 1


def test_our_messages_equal_validated_ones():
    request = build_request(TOOLS)
    deltas = parse_streaming("robust_hermes", request, f"Hi {LONG} and {CALL}").deltas
    parser = host.ToolParserManager.get_tool_parser("robust_hermes")(load_tokenizer())
    for message in [*deltas, parser.extract_tool_calls(CALL, request)]:
        validated = type(message).model_validate(message.model_dump(exclude_unset=True))
        assert message.model_dump() == validated.model_dump()
        assert message.model_dump_json(exclude_unset=True) == validated.model_dump_json(
            exclude_unset=True
        )
    texts = [delta for delta in deltas if delta.content]
    assert texts[0].tool_calls is not texts[1].tool_calls


def test_a_buffered_call_keeps_the_stream_alive():
    reply = parse_streaming("robust_hermes", build_request(TOOLS), list(f"```\n{LONG}\n```"))
    assert [bool(delta.tool_calls) for delta in reply.deltas].index(True) > len(LONG) // 64


def test_a_streaming_call_sends_no_empty_deltas(monkeypatch):
    clock = count(step=0.02)  # about 50 tokens a second
    monkeypatch.setattr("robust_parsers.vllm.reply.monotonic", clock.__next__)
    chunks = [LONG[index : index + 4] for index in range(0, len(LONG), 4)]
    reply = parse_streaming("robust_hermes", build_request(TOOLS), chunks)
    has_calls = [bool(delta.tool_calls) for delta in reply.deltas]
    assert all(has_calls[has_calls.index(True) :])


def test_text_never_shares_a_delta_with_an_open_calls_last_fragment():
    prose = "Done. " * 20
    chunks = [LONG[:500], LONG[500:] + prose, "", ""]
    reply = parse_streaming("robust_hermes", build_request(TOOLS), chunks)
    assert [(delta.content, len(delta.tool_calls)) for delta in reply.deltas] == [
        (None, 1),
        (None, 1),
        (prose, 0),
    ]


def test_responses_sends_a_last_fragment_before_the_text_after_it():
    endpoint = import_host_module("entrypoints.openai.responses.serving")
    request = host.ResponsesRequest(input="Go.", tools=[{"type": "function", **TOOLS[0]}])
    reply = parse_streaming("robust_hermes", request, [LONG[:500], LONG[500:] + "Done"])
    assert [part.content for part in endpoint.split_delta(reply.deltas[-1])] == [None, "Done"]


def test_an_unreadable_call_gets_one_log_line_without_values(log_lines):
    text = CALL.replace('"secret"', '"secret" + secret')
    for reply in parse_in_both_modes("robust_hermes", build_request(TOOLS), text):
        assert reply.content == text
    assert len(log_lines) == 2
    assert all("unreadable" in line and "secret" not in line for line in log_lines)


def test_a_suppressed_call_is_counted_and_logged(log_lines):
    def get_count():
        return get_counter_total("calls", format="hermes", outcome="suppressed")

    count_before = get_count()
    text = f"```python\n{CALL}\n```\nThat is the syntax."
    for reply in parse_in_both_modes("robust_hermes", build_request(TOOLS), text):
        assert (reply.content, reply.calls) == (text, [])
    assert get_count() - count_before == 2
    assert len(log_lines) == 2
    assert all("quoted" in line and "secret" not in line for line in log_lines)


def test_a_looping_reply_logs_a_bounded_number_of_lines(log_lines):
    text = (CALL.replace('"secret"', '"secret" + secret') + "\n") * 100
    parse_in_both_modes("robust_hermes", build_request(TOOLS), text)
    assert len(log_lines) == 2 * (MAX_LOG_LINES + 1)
    assert f"{100 - MAX_LOG_LINES} more calls" in log_lines[-1]


def test_only_our_plain_composed_class_is_owned(log_lines):
    def get_parser(name, **options):
        return host.ParserManager.get_parser(name, "qwen3", enable_auto_tools=True, **options)

    assert issubclass(get_parser("robust_hermes"), RobustParser)
    assert get_parser("hermes").__bases__ == (host.DelegatingParser,)
    assert not any("plain tool parser" in line for line in log_lines)
    assert not issubclass(get_parser("robust_hermes", is_harmony=True), RobustParser)
    assert "plain tool parser, because the host selected its own HarmonyParser" in log_lines[-1]


@pytest.mark.parametrize(
    ("fields", "last_token", "expected"),
    [
        ({}, "<|im_end|>", Finish.NORMAL),
        ({}, "END", Finish.TRUNCATED),
        ({}, None, Finish.UNKNOWN),
        ({}, "<repo_name>", Finish.NORMAL),
        ({"stop_token_ids": [4]}, "<reponame>", Finish.NORMAL),
        ({"ignore_eos": True}, "<|im_end|>", Finish.TRUNCATED),
        ({"stop": ["END"]}, "END", Finish.UNKNOWN),
        ({"stop": ["END"]}, "word", Finish.TRUNCATED),
    ],
)
def test_the_last_token_classifies_the_finish(tmp_path, fields, last_token, expected):
    tokenizer = load_tokenizer()
    end_ids = tokenizer.encode("<|im_end|><repo_name>", add_special_tokens=False)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": end_ids}))
    token_ids = tokenizer.encode(f"a {last_token}", add_special_tokens=False) if last_token else []
    request = build_request(TOOLS, **fields)
    assert classify_finish(token_ids, request, tokenizer, str(tmp_path)) is expected


@pytest.mark.parametrize("reasoning_parser", [None, "deepseek_r1"])
def test_special_tokens_remain_only_in_values(reasoning_parser):
    request = adjust_request("robust_hermes", build_request(TOOLS))
    call = CALL.replace("secret", "<|im_start|>")
    text = f"<think>a<|im_start|>b</think>c<|im_start|>d <|im_st {call}"
    for output in (text, list(text), [text]):
        for reply in parse_in_both_modes(
            "robust_hermes", request, output, reasoning_parser=reasoning_parser
        ):
            assert reply.outcome.calls == [("save", {"text": "<|im_start|>"})]
            assert re.sub("</?think>", "", reply.reasoning + reply.content) == "abcd <|im_st "


def test_special_tokens_remain_if_the_client_asks_for_them():
    request = adjust_request("robust_hermes", build_request(TOOLS, skip_special_tokens=False))
    for reply in parse_in_both_modes("robust_hermes", request, "a<|im_start|>b"):
        assert reply.content == "a<|im_start|>b"


def test_special_markers_remain_in_refused_text():
    tokenizer = load_tokenizer((AddedToken("<tool_call>", special=True),))
    request = adjust_request("robust_hermes", build_request(TOOLS), tokenizer=tokenizer)
    for reply in parse_in_both_modes("robust_hermes", request, CALL[:30], tokenizer=tokenizer):
        assert reply.content == CALL[:30]


def parse_after_prefill(prefill, output, **options):
    messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": prefill}]
    request = build_request(
        TOOLS, messages=messages, continue_final_message=True, add_generation_prompt=False
    )
    return parse_in_both_modes("robust_hermes", request, output, prompt_suffix=prefill, **options)


@pytest.mark.parametrize("reasoning_parser", [None, "qwen3"])
@pytest.mark.parametrize("before", ["", "On it.\n", f"<think>a</think>{CALL}\n"])
def test_a_call_that_a_prefill_opened_is_completed(before, reasoning_parser):
    for offset in range(len("<tool_call>"), CALL.index("}}")):
        for reply in parse_after_prefill(
            before + CALL[:offset], CALL[offset:], reasoning_parser=reasoning_parser
        ):
            assert (reply.outcome.calls, reply.content) == ([("save", {"text": "secret"})], "")


def test_a_prefill_is_not_repeated_if_its_call_fails():
    for reply in parse_after_prefill(CALL[:20], CALL[20:50], finish_reason="length"):
        assert (reply.calls, reply.content) == ([], CALL[20:50])


def test_a_call_that_a_prefill_drafted_is_not_completed():
    for reply in parse_after_prefill(f"<think>Maybe {CALL[:20]}", f"{CALL[20:]} No.</think>Done."):
        assert reply.calls == []


def test_an_internal_error_loses_no_text_and_invalidates_an_open_call(monkeypatch, log_lines):
    def fail(call):
        raise KeyError(call.builder.arguments.get_text())

    monkeypatch.setattr(OpenCall, "_accept", fail)
    request = build_request(TOOLS)
    for text in (f"\n{CALL} after", f"Before {BARE}"):
        assert [reply.content for reply in parse_in_both_modes("robust_hermes", request, text)] == [
            text
        ] * 2
    reply = parse_streaming("robust_hermes", request, LONG + " after")
    assert (reply.outcome.spoiled, reply.content[-6:]) == (1, " after")
    assert sum("KeyError" in line for line in log_lines) == 5
    assert not any("secret" in line for line in log_lines)


@pytest.mark.parametrize(
    "file", ["tekken_240911.json", "mistral_instruct_tokenizer_241114.model.v7"]
)
def test_mistrals_own_tokenizer(file):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
    from transformers import MistralCommonBackend

    path = str(files("mistral_common") / "data" / file)
    backend = MistralCommonBackend(path, mode="test")
    mistral = import_host_module("tokenizers.mistral").MistralTokenizer(backend)
    raw = MistralTokenizer.from_file(path).instruct_tokenizer.tokenizer
    ids = [raw.get_special_token("[TOOL_CALLS]"), *raw.encode(f"[{BARE}]", bos=False, eos=False)]
    tokens = mistral.convert_ids_to_tokens(ids, skip_special_tokens=True)
    assert len(tokens) == len(ids)
    prefixes = [mistral.convert_tokens_to_string(tokens[: index + 1]) for index in range(len(ids))]
    texts = [after.removeprefix(before) for before, after in pairwise(["", *prefixes])]
    generation = build_generation([*texts, ""], [[id] for id in (*ids, mistral.eos_token_id)])
    request = adjust_request("robust_mistral", build_request(TOOLS), tokenizer=mistral)
    assert request.skip_special_tokens is not False
    for reply in parse_in_both_modes("robust_mistral", request, generation, tokenizer=mistral):
        [call] = reply.calls
        assert (json.loads(call["arguments"]), reply.content) == ({"text": "secret"}, "")
        assert re.fullmatch("[A-Za-z0-9]{9}", call["id"])
