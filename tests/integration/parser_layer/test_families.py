"""Each family beside its own reasoning parser, and the family that `robust_auto` detects."""

from copy import copy

import pytest

from robust_parsers import FORMATS, render_calls
from robust_parsers.formats.glm import build_hunyuan_format
from robust_parsers.formats.registry import DISTINCT_FORMATS
from robust_parsers.formats.spec import as_tuple
from robust_parsers.paths import get_shipped_path
from robust_parsers.vllm import family, host
from tests.support.family_tokens import list_family_tokens
from tests.support.parser_layer import (
    ParserLayer,
    build_request,
    import_host_module,
    load_family_tokenizer,
    load_tokenizer,
    parse_in_both_modes,
)

TOOLS = [{"name": "save", "parameters": {"properties": {"text": {"type": "string"}}}}]
SAVE, DRAFT = ("save", {"text": "a"}), ("save", {"text": "draft"})
THINKING_ON = {"thinking": True, "enable_thinking": True, "reasoning_effort": "high"}
# Every other family's reasoning parser has the name of its tool parser.
OTHER_REASONING_PARSERS = {
    "deepseek_v3": "deepseek_r1",
    "deepseek_v31": "deepseek_v3",
    "deepseek_v32": "deepseek_v3",
    "granite": None,  # its markers are sentences, which no declaration has
    "granite_toolcall_parser": "granite_thinking_parser",
    "mistral": None,  # older hosts require Mistral's own tokenizer, as in test_mistral_grammar
    "qwen3_coder": "nemotron_v3",
    "qwen3_json": "qwen3",
    "qwen3_xml": "qwen3",
    "zaya_xml": "zaya",
}
ANSWER_FRAMES = {"hunyuan_a13b": "<think>\n{}\n</think>\n<answer>\n{}\n</answer>"}
UNMARKED_FORMATS = ("functionary", "llama", "phi4_mini_json", "pythonic", "xlam")
MARKED_FORMATS = [format for format in DISTINCT_FORMATS if format.name not in UNMARKED_FORMATS]


def list_reasoning_pairs():
    registered = import_host_module("reasoning").ReasoningParserManager.list_registered()
    pairs = [(name, OTHER_REASONING_PARSERS.get(name, name)) for name in FORMATS]
    return [pair for pair in pairs if pair[1] in registered]


def render_reply(format, reasoning, answer):
    block = as_tuple(format.reasoning)[0]
    frame = f"{as_tuple(block.start)[0]}{{}}{as_tuple(block.end)[0]}{{}}"
    return ANSWER_FRAMES.get(format.name, frame).format(reasoning, answer)


@pytest.mark.parametrize(("format_name", "reasoning_parser"), list_reasoning_pairs())
def test_a_family_works_with_its_reasoning_parser(format_name, reasoning_parser):
    format, name = FORMATS[format_name], f"robust_{format_name}"
    options = {
        "reasoning_parser": reasoning_parser,
        "tokenizer": load_family_tokenizer(format_name),
    }
    request = build_request(TOOLS, chat_template_kwargs=THINKING_ON)
    request = ParserLayer(name, request, **options).adjust_request()
    for answer, content, calls in [
        (render_calls(format, [SAVE]), "", [SAVE]),
        ("It is 4.", "It is 4.", []),
    ]:
        output = render_reply(format, "Easy.", answer)
        replies = parse_in_both_modes(name, request, output, **options)
        # This stock parser streams by the token ids of its own tokenizer.
        for reply in replies[:1] if reasoning_parser == "hunyuan_a13b" else replies:
            result = (reply.reasoning.strip(), reply.content.strip(), reply.outcome.calls)
            assert result == ("Easy.", content, calls)


@pytest.mark.parametrize("format_name", ["hy_v3", "hy_v4"])
def test_hunyuan_tags_take_the_tokenizers_suffix(format_name):
    format = build_hunyuan_format(format_name, ":a1b2")
    tokenizer = copy(load_tokenizer(list_family_tokens(format)))
    tokenizer.chat_template = render_calls(format, [SAVE])
    output = render_reply(format, render_calls(format, [DRAFT]), render_calls(format, [SAVE]))
    for name in (f"robust_{format_name}", "robust_auto"):
        for reply in parse_in_both_modes(name, build_request(TOOLS), output, tokenizer=tokenizer):
            assert reply.outcome.calls == [SAVE]


def load_template_tokenizer(template):
    tokenizer = copy(load_tokenizer())
    tokenizer.chat_template = template
    return tokenizer


def detect_family(tokenizer):
    return family.resolve_format(FORMATS["auto"], tokenizer).family_name


@pytest.mark.parametrize("format", MARKED_FORMATS, ids=lambda format: format.name)
def test_auto_detects_the_family_that_a_template_renders(format):
    # Reversed, so that only the rendering shows it.
    text = render_calls(format, [family.SAMPLE_CALL])[::-1]
    template = f"{{% set text %}}{{% raw %}}{text}{{% endraw %}}{{% endset %}}{{{{ text[::-1] }}}}"
    expected = "hermes" if format.name == "ernie45" else format.name  # their calls are equal
    assert detect_family(load_template_tokenizer(template)) == expected


@pytest.mark.parametrize("name", ["hermes", "llama", "mistral"])
def test_auto_detects_the_template_that_the_server_was_given(monkeypatch, name):
    monkeypatch.setattr(family, "_served_template", None)
    chat_template = get_shipped_path(f"{name}.jinja").read_text()  # noqa: F841 (read from this frame)
    host.ParserManager.get_parser("robust_auto", None, enable_auto_tools=True)
    assert detect_family(load_template_tokenizer("<arg_key>")) == name


@pytest.mark.parametrize(
    ("format_name", "expected"),
    [
        *((name, name) for name in ("gemma4", "glm47", "kimi_k2", "minimax_m2", "minimax_m3")),
        *((name, name) for name in ("mistral", "seed_oss")),
        # Several families have these tokens.
        *((name, "auto") for name in ("hermes", "deepseek_v3", "deepseek_v4")),
    ],
)
def test_auto_detects_the_family_by_its_added_tokens(format_name, expected):
    assert detect_family(load_family_tokenizer(format_name)) == expected


def test_auto_takes_the_familys_setup_and_logs_it_once(log_lines):
    family._log_family.cache_clear()
    tokenizer = copy(load_family_tokenizer("glm47"))
    for fields in ({}, {"tool_choice": "required"}):
        auto, glm = (
            ParserLayer(name, build_request(TOOLS, **fields), tokenizer=tokenizer).adjust_request()
            for name in ("robust_auto", "robust_glm47")
        )
        assert auto.structured_outputs == glm.structured_outputs
    assert sum("detected glm47" in line for line in log_lines) == 1


@pytest.mark.parametrize("format_name", ["gemma4", "glm47", "seed_oss"])
def test_auto_reads_the_familys_reasoning_and_every_marked_call(format_name):
    tokenizer, request = load_family_tokenizer(format_name), build_request(TOOLS)
    draft = render_calls(FORMATS[format_name], [DRAFT])
    for format in MARKED_FORMATS:
        output = render_reply(FORMATS[format_name], draft, render_calls(format, [SAVE]))
        for reply in parse_in_both_modes("robust_auto", request, output, tokenizer=tokenizer):
            assert reply.outcome.calls == [SAVE], format.name


STEP3_CALL = render_calls(FORMATS["step3"], [SAVE])
DOTS_INVOKE = '<invoke name="save">\n<parameter name="text">\na\n</parameter>\n</invoke>\n'
JSON_CALL = '{"name": "save", "arguments": {"text": "a"}}'
K2_TYPED_CALL = render_calls(FORMATS["k2_horizon"], [SAVE]).replace(
    "<ifm|arg_value>", "<ifm|arg_type>string</ifm|arg_type><ifm|arg_value>"
)


@pytest.mark.parametrize(
    ("format_name", "output", "call_count"),
    [
        ("dots", f"<dots_function_call>\n{DOTS_INVOKE * 2}</dots_function_call>", 2),
        ("dots", f"<dots_function_call>{JSON_CALL}</dots_function_call>", 1),
        ("gigachat3", f"<|message_sep|>\n\nfunction call<|role_sep|>\n{JSON_CALL}", 1),
        ("gigachat3", f"function call<|role_sep|>\n{JSON_CALL}", 1),
        ("step3", STEP3_CALL.replace("function", "\nfunction"), 1),
        ("k2_horizon", K2_TYPED_CALL, 1),
    ],
)
def test_other_spellings_that_the_stock_parser_reads(format_name, output, call_count):
    for reply in parse_in_both_modes(f"robust_{format_name}", build_request(TOOLS), output):
        assert (reply.outcome.calls, reply.content) == ([SAVE] * call_count, "")
