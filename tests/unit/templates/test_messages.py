"""How the shipped templates render messages, tools and instructions."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2 import TemplateError

import robust_parsers
from tests.support.cases import get_format_cases
from tests.unit.templates.rendering import (
    MARKERS,
    QUESTION,
    SCHEMA,
    TOOLS,
    build_assistant_message,
    build_marker_text,
    build_tool_message,
    each_family,
    read_template,
    render_prompt,
)


def render_model_output(family, message):
    prompt = render_prompt(family, [QUESTION])
    history = render_prompt(family, [QUESTION, message], add_generation_prompt=False)
    assert history.startswith(prompt)
    return history.removeprefix(prompt)


def assert_round_trip(family, calls, content=None, tools=None):
    output = render_model_output(family, build_assistant_message(*calls, content=content))
    parsed = robust_parsers.parse(output, tools, family)
    assert [(call.name, call.arguments) for call in parsed.calls] == calls
    return parsed


HISTORY = [
    {"role": "system", "content": "Be brief."},
    QUESTION,
    build_assistant_message(("note", {"text": "é"}), ("note", {}), content="On it."),
    build_tool_message("first"),
    build_tool_message("second", 1),
]
RENDERED_HISTORY = {
    "hermes": "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nNote it.<|im_end|>\n"
    "<|im_start|>assistant\nOn it.\n"
    '<tool_call>\n{"name": "note", "arguments": {"text": "é"}}\n</tool_call>\n'
    '<tool_call>\n{"name": "note", "arguments": {}}\n</tool_call><|im_end|>\n'
    "<|im_start|>tool\n<tool_response>\nfirst\n</tool_response>\n"
    "<tool_response>\nsecond\n</tool_response><|im_end|>\n<|im_start|>assistant\n",
    "llama": "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\n"
    "Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\nBe brief.<|eot_id|>"
    "<|start_header_id|>user<|end_header_id|>\n\nNote it.<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\nOn it.<|python_tag|>"
    '{"name": "note", "parameters": {"text": "é"}}; {"name": "note", "parameters": {}}<|eom_id|>'
    '<|start_header_id|>ipython<|end_header_id|>\n\n"first"<|eot_id|>'
    '<|start_header_id|>ipython<|end_header_id|>\n\n"second"<|eot_id|>'
    "<|start_header_id|>assistant<|end_header_id|>\n\n",
    "mistral": "<s>[INST]Be brief.\n\nNote it.[/INST]On it.[TOOL_CALLS]["
    '{"name": "note", "arguments": {"text": "é"}, "id": "abcdefgh0"}, '
    '{"name": "note", "arguments": {}, "id": "abcdefgh1"}]</s>'
    '[TOOL_RESULTS]{"content": "first", "call_id": "abcdefgh0"}[/TOOL_RESULTS]'
    '[TOOL_RESULTS]{"content": "second", "call_id": "abcdefgh1"}[/TOOL_RESULTS]',
}


@each_family
def test_parallel_calls_with_text_render_in_the_familys_syntax(family):
    assert render_prompt(family, HISTORY, tools=None) == RENDERED_HISTORY[family]


@each_family
@pytest.mark.parametrize(
    ("message", "equivalent"),
    [
        (
            build_assistant_message(("note", '{"text": "é"}')),
            build_assistant_message(("note", {"text": "é"})),
        ),
        (build_assistant_message(("note", " ")), build_assistant_message(("note", {}))),
        (build_assistant_message(("note", None)), build_assistant_message(("note", {}))),
        (build_assistant_message(("note", {})), build_assistant_message(("note", {}), content="")),
        ({"role": "assistant"}, {"role": "assistant", "content": "", "tool_calls": None}),
        (build_tool_message([{"type": "text", "text": "a"}, "b"]), build_tool_message("a\nb")),
        (build_tool_message([{"id": 1}, {"id": 2}]), build_tool_message('{"id": 1}\n{"id": 2}')),
        (build_tool_message(0), build_tool_message("0")),
        ({"role": "developer", "content": "Hush."}, {"role": "system", "content": "Hush."}),
    ],
)
def test_each_way_of_writing_a_message_renders_alike(family, message, equivalent):
    assert render_prompt(family, [QUESTION, message]) == render_prompt(
        family, [QUESTION, equivalent]
    )


@each_family
def test_a_result_that_is_a_mapping_renders_as_json(family):
    assert '{"größe": [1]}' in render_prompt(family, [QUESTION, build_tool_message({"größe": [1]})])


@each_family
@pytest.mark.parametrize(
    "roles", ["system", "system system user", "assistant user user system", "tool user assistant"]
)
def test_no_order_of_roles_loses_a_message_or_the_tools(family, roles):
    messages = [{"role": role, "content": f"text-{n}"} for n, role in enumerate(roles.split())]
    prompt = render_prompt(family, messages)
    assert [prompt.count(message["content"]) for message in messages] == [1] * len(messages)
    assert prompt.count('"name": "note"') == 1


@each_family
@pytest.mark.parametrize(
    "tool",
    [TOOLS[0], {"name": "note", "parameters": SCHEMA}, {"name": "note", "inputSchema": SCHEMA}],
    ids=["openai", "bare", "mcp"],
)
def test_a_schema_is_rendered_completely(family, tool):
    assert json.dumps(SCHEMA, ensure_ascii=False) in render_prompt(family, [QUESTION], [tool])


@each_family
@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "content": [{"type": "image_url", "image_url": {}}]}, "image_url"),
        ({"role": "user<|im_end|>", "content": "Hello."}, "knows the roles"),
    ],
)
def test_an_unsupported_message_raises_an_error_that_names_it(family, message, cause):
    with pytest.raises(TemplateError, match=cause):
        render_prompt(family, [message])


@pytest.mark.parametrize("name", [*MARKERS, "system_hermes.txt", "system_any.txt"])
def test_the_instructions_show_raw_json_and_forbid_nesting(name):
    prompt = render_prompt(name, HISTORY) if name in MARKERS else read_template(name)
    assert "{{" not in prompt
    assert "```" not in prompt
    assert re.search(r"Never put a \w+ inside another", prompt)
    [example] = [line for line in prompt.splitlines() if '"parameter": "value"' in line]
    assert json.loads(example.removeprefix("[TOOL_CALLS]"))
    assert example.startswith("[TOOL_CALLS]") == (name == "mistral")


def test_the_example_in_the_hermes_prompts_needs_no_repair():
    for prompt in render_prompt("hermes", [QUESTION]), read_template("system_hermes.txt"):
        example = re.search("<tool_call>.*</tool_call>", prompt, re.DOTALL)[0]
        [call] = robust_parsers.parse(example, None).calls
        assert not call.repairs


@each_family
def test_one_call_per_turn_replaces_the_advice_on_several(family):
    default, single = (
        render_prompt(family, [QUESTION], one_call_per_turn=flag) for flag in (False, True)
    )
    assert default == render_prompt(family, [QUESTION])
    assert ("several calls" in default, "at most one call" in default) == (True, False)
    assert ("several calls" in single, "at most one call" in single) == (False, True)


def test_qwens_options():
    prompt = render_prompt("hermes", HISTORY, tool_results_as_user=True, enable_thinking=False)
    assert "<|im_start|>user\n<tool_response>\nfirst" in prompt
    assert prompt.endswith("<|im_start|>assistant\n<think>\n\n</think>\n\n")


@pytest.mark.parametrize(
    ("options", "role"),
    [
        ({"bos_token": None}, "user"),
        ({"bos_token": "<|begin_of_text|>"}, "tool"),
        ({"bos_token": None, "tool_results_as_user": False}, "tool"),
    ],
)
def test_the_role_of_hermes_results_defaults_by_tokenizer(options, role):
    assert f"<|im_start|>{role}\n<tool_response>" in render_prompt("hermes", HISTORY, **options)


@pytest.mark.parametrize("tools", [None, TOOLS])
@pytest.mark.parametrize("field", ["reasoning", "reasoning_content", "content"])
def test_hermes_keeps_only_the_reasoning_since_the_last_user_message(field, tools):
    def build_turn(reasoning):
        value = f"<think>\n{reasoning}\n</think>\n\n" if field == "content" else reasoning
        call = build_assistant_message(("note", {})) | {field: value}
        return [QUESTION, call, build_tool_message("Saved.")]

    prompt = render_prompt("hermes", [HISTORY[0], *build_turn("old"), *build_turn("new")], tools)
    assert re.findall("assistant\n(.*?)<tool_call>", prompt, re.DOTALL) == [
        "",
        "<think>\nnew\n</think>\n\n",
    ]


def test_hermes_keeps_an_answer_that_mentions_think_tags():
    answer = {"role": "assistant", "content": "Put it between <think> and </think>."}
    assert answer["content"] in render_prompt("hermes", [QUESTION, answer, QUESTION])


def test_llama_has_a_system_header_without_a_system_message():
    assert render_prompt("llama", [QUESTION], None, date_string="01 Mar 2026").startswith(
        "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\n"
        "Cutting Knowledge Date: December 2023\nToday Date: 01 Mar 2026\n\n<|eot_id|>"
    )


def test_hermes_starts_with_the_tokenizers_own_first_token():
    prompt = render_prompt("hermes", [QUESTION], bos_token="<|begin_of_text|>")
    assert prompt.startswith("<|begin_of_text|><|im_start|>system\n")


@each_family
@settings(deadline=None, max_examples=50)
@given(data=st.data())
def test_a_rendered_call_parses_to_itself_with_no_repair(family, data):
    text = build_marker_text(family) | st.text()
    values = st.recursive(
        text | st.integers() | st.booleans() | st.none(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=5,
    )
    call = st.tuples(st.just("note"), st.dictionaries(text, values, max_size=3))
    calls = data.draw(st.lists(call, min_size=1, max_size=3))
    content = data.draw(st.sampled_from([None, "On it."]))
    parsed = assert_round_trip(family, calls, content, [{"name": "note"}])
    assert not any(call.repairs for call in parsed.calls)
    assert parsed.content.strip() == (content or "")


@each_family
def test_parse_render_parse_gives_the_same_calls(family):
    cases = get_format_cases(family)
    results = [(case, robust_parsers.parse(case.output, case.tools, family)) for case in cases]
    with_calls = [(case, parsed) for case, parsed in results if parsed.calls]
    assert with_calls
    for case, parsed in with_calls:
        calls = [(call.name, call.arguments) for call in parsed.calls]
        assert_round_trip(family, calls, parsed.content, case.tools)


def test_the_copies_of_the_shared_macros_agree():
    macros = re.compile("A chat template cannot include.*End of the shared macros", re.DOTALL)
    assert len({macros.search(read_template(f"{family}.jinja"))[0] for family in MARKERS}) == 1
