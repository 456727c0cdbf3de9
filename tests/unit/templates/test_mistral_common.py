"""mistral.jinja against mistral_common, which defines the format that Nemo is trained on."""

import functools
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

from tests.support.mistral_tokenizers import NEMO_FILE
from tests.unit.templates.rendering import (
    QUESTION,
    SCHEMA,
    build_assistant_message,
    build_tool_message,
    load_nemo_tokenizer,
    render_prompt,
)

JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=4)
    ),
    max_leaves=10,
)


@functools.cache
def load_reference_tokenizer():
    return MistralTokenizer.from_file(str(NEMO_FILE))


def encode_reference(messages, tools):
    request = ChatCompletionRequest.from_openai(messages, tools)
    return load_reference_tokenizer().encode_chat_completion(request).tokens


def build_history(result):
    calls = build_assistant_message(("note", '{"text": "é"}'), ("note", "{}"))
    for call in calls["tool_calls"]:
        call["id"] = call["id"][-9:]
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Hi."},
        QUESTION,
        calls,
        *(
            build_tool_message(result) | {"tool_call_id": call["id"]}
            for call in calls["tool_calls"]
        ),
    ]


def render_result(text):
    prompt = render_prompt("mistral", [QUESTION, {"role": "tool", "content": text}], None)
    return prompt.partition('[TOOL_RESULTS]{"content": ')[2].removesuffix("}[/TOOL_RESULTS]")


@pytest.mark.parametrize(
    "result",
    [
        "Saved.",
        '{"größe": [1, -2.5, null], "a": {"b": "\\"\\n"}}',
        "[]",
        "22",
        "true",
        "007",
        "{a}",
    ],
)
def test_a_history_has_the_same_token_ids(result):
    history = build_history(result)
    prompt = render_prompt("mistral", history, None)
    token_ids = load_nemo_tokenizer().encode(prompt, add_special_tokens=False)
    assert token_ids == encode_reference(history, None)


def test_a_prompt_with_tools_differs_only_by_the_instructions():
    history = build_history("Saved.")
    tools = [{"type": "function", "function": {"name": "note", "parameters": SCHEMA}}]
    expected = load_reference_tokenizer().decode(
        encode_reference(history, tools), SpecialTokenPolicy.KEEP
    )
    prompt = render_prompt("mistral", history, tools)
    assert re.sub("To call a tool.*plain text.\n\n", "", prompt, flags=re.DOTALL) == expected


@st.composite
def build_mutated_json(draw):
    text = json.dumps(draw(JSON_VALUES), indent=draw(st.sampled_from([None, 1])))
    index = draw(st.integers(0, len(text)))
    insertion = draw(st.sampled_from(["", ",1", "\\u", *'{}[],:"\\ \n\f01-+.eEv']))
    return text[:index] + insertion + text[index + draw(st.integers(0, 2)) :]


@settings(deadline=None, max_examples=500)
@given(text=build_mutated_json())
@example(text='1, "call_id": "abcdefgh9"')
@example(text='{"a": [1], 2}')
@example(text="[1], [2]")
@example(text='"Saved."')
@example(text="")
def test_a_result_is_embedded_only_if_it_is_valid_json(text):
    try:
        is_value = not isinstance(json.loads(text), str)
    except ValueError:
        is_value = False
    assert render_result(text) == (text if is_value else json.dumps(text, ensure_ascii=False))


def test_a_token_and_its_json_escape_render_distinctly():
    literal, escaped = '["</s>"]', r'["\u003c/s>"]'
    assert render_result(escaped) == escaped
    assert json.loads(render_result(literal)) == literal
