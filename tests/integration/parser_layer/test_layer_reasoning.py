"""Our composed parser against the host's, under each stock reasoning parser."""

import gc
from itertools import islice

import pytest
from prometheus_client import REGISTRY

from robust_parsers.core.scanning.call import OpenCall
from robust_parsers.vllm import host
from robust_parsers.vllm.parser import RobustParser
from tests.support.parser_layer import (
    REASONING_MODEL,
    ParserLayer,
    Reply,
    build_request,
    import_host_module,
    load_tokenizer,
    parse_in_both_modes,
)

TOOLS = [{"name": "save", "parameters": {"properties": {"text": {"type": "string"}}}}]
CALL = '<tool_call>\n{"name": "save", "arguments": {"text": "a"}}\n</tool_call>'
DRAFT = CALL.replace('"a"', '"draft"')
SAVED = [("save", {"text": "a"})]
THINK = ("<think>", "</think>")
MARKERS = {
    "deepseek_r1": THINK,
    "deepseek_v3": THINK,
    "deepseek_v4": THINK,
    "gemma4": ("<|channel>thought\n", "<channel|>"),
    "glm45": THINK,
    "glm47": THINK,
    "granite_thinking_parser": THINK,
    "kimi_k2": THINK,
    "minimax_m2": THINK,
    "minimax_m2_append_think": THINK,
    "nemotron_v3": THINK,
    "qwen3": THINK,
    "seed_oss": ("<seed:think>", "</seed:think>"),
}
THINKING_ON = {"enable_thinking": True}
# Each is a prompt suffix and an output.
ORDINARY_REPLIES = {
    "answer": ("", "{start}I know this.{end}It is 4."),
    "call": ("", "{start}I need the tool.{end}Saving.{call}"),
    "prompt_opens": ("{start}", "I need the tool.{end}{call}"),
    "layout": ("{start}", "\nTwo lines\nof thought.\n{end}\n\nIt is 4."),
    "missing_start": ("", "I know this.{end}It is 4."),
    "token_limit": ("", "{start}I am still thinking"),
}


def get_tokenizer():
    added_tokens = ("<|channel>", "<channel|>", "<seed:think>", "</seed:think>")
    return load_tokenizer(added_tokens, REASONING_MODEL)


@pytest.fixture(params=MARKERS)
def reasoning_parser(request):
    manager = import_host_module("reasoning").ReasoningParserManager
    if request.param not in manager.list_registered():
        pytest.skip("this host lacks the reasoning parser")
    return request.param


def fill_template(template, reasoning_parser):
    start, end = MARKERS[reasoning_parser]
    return template.format(start=start, end=end, call=CALL, draft=DRAFT)


def parse_output(name, output, stream, reasoning_parser, request, **options):
    """Return the reasoning, the content, the calls and the number of reasoning tokens."""
    layer = ParserLayer(
        name, request, reasoning_parser=reasoning_parser, tokenizer=get_tokenizer(), **options
    )
    generation, reply = layer.tokenize(output), Reply()
    if stream:
        for delta in layer.stream(generation):
            reply.add_delta(delta)
    else:
        reasoning, content, calls = layer.parse(generation)
        calls = [{"name": call.name, "arguments": call.arguments} for call in calls or []]
        reply = Reply(content or "", reasoning or "", calls)
    # Older hosts ask the reasoning parser.
    counter = layer.parser
    if not hasattr(host.DelegatingParser, "count_reasoning_tokens"):
        counter = counter.reasoning_parser
    token_count = counter.count_reasoning_tokens(generation.token_ids)
    return reply.reasoning, reply.content, reply.outcome.calls, token_count


def compare_with_stock(reasoning_parser, suffix, output, request, **options):
    suffix, output = (fill_template(text, reasoning_parser) for text in (suffix, output))
    options |= {"reasoning_parser": reasoning_parser, "request": request, "prompt_suffix": suffix}
    stock = [parse_output("hermes", output, stream, **options) for stream in (False, True)]
    for stream in (False, True):
        # The stock parser's modes may disagree, and ours may not.
        result = parse_output("robust_hermes", output, stream, **options)
        assert result[:3] in [expected[:3] for expected in stock]
        # Some stock parsers count the content as reasoning after a prompt that closed the block.
        assert result[3] in ([expected[3] for expected in stock] if result[0] else [0])


@pytest.mark.parametrize("kind", ORDINARY_REPLIES)
@pytest.mark.parametrize("tool_choice", ["auto", "none", None])
def test_an_ordinary_reply_equals_the_stock_one(reasoning_parser, kind, tool_choice):
    if (reasoning_parser, kind) == ("gemma4", "missing_start"):
        pytest.skip("the stock parser's stream returns the reasoning as content, and so does ours")
    fields = {"tools": TOOLS, "tool_choice": tool_choice} if tool_choice else {"tools": []}
    request = build_request(**fields, chat_template_kwargs=THINKING_ON)
    finish_reason = "length" if kind == "token_limit" else "stop"
    suffix, output = ORDINARY_REPLIES[kind]
    compare_with_stock(reasoning_parser, suffix, output, request, finish_reason=finish_reason)


@pytest.mark.parametrize("suffix", ["", "{start}{end}"])
@pytest.mark.parametrize("arguments", [None, {"enable_thinking": False}, {"thinking": False}])
def test_a_reply_without_markers_equals_the_stock_one(reasoning_parser, suffix, arguments):
    request = build_request(TOOLS, chat_template_kwargs=arguments)
    compare_with_stock(reasoning_parser, suffix, "It is 4.", request)


def test_a_draft_is_not_a_call(reasoning_parser):
    output = fill_template("{start}Maybe {draft} No.{end}{call}", reasoning_parser)
    request = build_request(TOOLS, chat_template_kwargs=THINKING_ON)
    for stream in (False, True):
        reasoning, content, calls, _ = parse_output(
            "robust_hermes", output, stream, reasoning_parser, request
        )
        assert calls == SAVED
        assert DRAFT in reasoning + content


@pytest.mark.parametrize(
    ("output", "finish_reason", "expected"),
    [
        (f"{CALL}\nDone.", "stop", ("", "Done.", SAVED)),
        (f"Saving. {CALL} Done.", "stop", ("Saving. ", "Done.", SAVED)),
        (f"Maybe {DRAFT} No.</think>{CALL}", "stop", (f"Maybe {DRAFT} No.", "", SAVED)),
        (f"Maybe {DRAFT} or", "length", (f"Maybe {DRAFT} or", "", [])),
        (f"Write `{DRAFT}` so.", "stop", (f"Write `{DRAFT}` so.", "", [])),
    ],
)
def test_reasoning_that_no_marker_opened(output, finish_reason, expected):
    options = {"reasoning_parser": "qwen3", "finish_reason": finish_reason}
    for chunks in (output, list(output), [output]):
        for reply in parse_in_both_modes("robust_hermes", build_request(TOOLS), chunks, **options):
            assert (reply.reasoning, reply.content.strip(), reply.outcome.calls) == expected


def test_a_stream_that_is_parsed_again_keeps_its_finish():
    request = build_request(TOOLS)
    layer = ParserLayer("robust_hermes", request, reasoning_parser="qwen3", finish_reason="length")
    generation = layer.tokenize(f"<think>Maybe {DRAFT}")
    list(layer.stream(generation))
    assert layer.parser.parse(generation.text, request, enable_auto_tools=True)[2] == []


def test_an_internal_error_loses_no_buffered_text(monkeypatch):
    monkeypatch.setattr(OpenCall, "_accept", None)
    output = f"Saving. {CALL} Done."
    for reply in parse_in_both_modes(
        "robust_hermes", build_request(TOOLS), output, reasoning_parser="qwen3"
    ):
        assert reply.reasoning + reply.content == output


def test_nemotron_returns_reasoning_as_the_missing_content():
    request = build_request(TOOLS, chat_template_kwargs={"force_nonempty_content": True})
    options = {"reasoning_parser": "nemotron_v3", "prompt_suffix": "<think>"}
    for output, content in [("It is 4.", "It is 4."), ("Easy.</think>4", "4")]:
        for reply in parse_in_both_modes("robust_hermes", request, output, **options):
            assert reply.content == content


def test_excluded_reasoning_is_not_streamed():
    request = build_request(TOOLS, include_reasoning=False)
    output = f"<think>Secret {DRAFT} no.</think>Saving.{CALL}"
    reply = parse_in_both_modes("robust_hermes", request, output, reasoning_parser="qwen3")[1]
    assert (reply.reasoning, reply.content, reply.outcome.calls) == ("", "Saving.", SAVED)


def test_a_parser_that_frames_the_content_is_delegated_to():
    tokenizer = load_tokenizer(("<response>", "</response>"), REASONING_MODEL)
    options = {"reasoning_parser": "ernie45", "tokenizer": tokenizer}
    layer = ParserLayer("robust_hermes", build_request(TOOLS), **options)
    layer.adjust_request()
    assert not isinstance(layer.parser, RobustParser)
    output = f"Easy.</think>{CALL}"
    for reply in parse_in_both_modes("robust_hermes", build_request(TOOLS), output, **options):
        assert (reply.reasoning, reply.outcome.calls) == ("Easy.", SAVED)


def get_invocation_count():
    return sum(
        sample.value
        for family in REGISTRY.collect()
        for sample in family.samples
        if sample.name.endswith("tool_call_parser_invocations_total")
    )


@pytest.mark.parametrize("reasoning_parser", [None, "qwen3", "deepseek_r1"])
def test_invocation_totals_equal_the_stock_ones(reasoning_parser):
    import_host_module("parser.metrics").init_parser_metrics(model_name="model")
    output = f"<think>{'Hm. ' * 200}</think>{'Saving. ' * 200}{CALL}"
    counts = []
    for name in ("hermes", "robust_hermes"):
        count_before = get_invocation_count()
        parse_in_both_modes(name, build_request(TOOLS), output, reasoning_parser=reasoning_parser)
        counts.append(get_invocation_count() - count_before)
    assert counts[0] == counts[1] > 400


def test_invocations_are_counted_after_a_disconnect():
    import_host_module("parser.metrics").init_parser_metrics(model_name="model")
    gc.collect()
    count_before = get_invocation_count()
    layer = ParserLayer("robust_hermes", build_request(TOOLS))
    assert len(list(islice(layer.stream(layer.tokenize("word " * 50)), 20))) == 20
    del layer
    assert get_invocation_count() - count_before == 20
