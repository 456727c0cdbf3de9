"""hermes.jinja and llama.jinja against the publishers' templates. Run by `make test-templates`."""

import re

import pytest

from tests.support.paths import ROOT
from tests.unit.templates.rendering import (
    QUESTION,
    SCHEMA,
    TOOLS,
    build_assistant_message,
    build_tool_message,
    load_tokenizer,
    render_prompt,
)

pytestmark = pytest.mark.slow

# TRL ships copies of the templates, so the tests need no access to gated models.
OFFICIAL_DIRECTORY = ROOT / "build/trl/trl/chat_templates"
SYSTEM = {"role": "system", "content": "Be brief."}
ANSWER = {"role": "assistant", "content": "Noted."}
TOOL = {
    "type": "function",
    "function": {"name": "note", "description": "Save", "parameters": SCHEMA},
}


def render_official_prompt(name, messages, tools, **options):
    template = (OFFICIAL_DIRECTORY / f"{name}.jinja").read_text(encoding="utf-8")
    return load_tokenizer().apply_chat_template(
        messages,
        tools=tools,
        chat_template=template,
        tokenize=False,
        add_generation_prompt=True,
        **options,
    )


def build_qwen_history(is_reasoning):
    def add_reasoning(message, reasoning):
        return message | {"reasoning_content": reasoning} if is_reasoning else message

    calls = build_assistant_message(("note", {"text": "é"}), ("note", {}), content="On it.")
    results = [build_tool_message("Saved."), build_tool_message('{"id": 1}', 1)]
    inline = "<think>\nInline.\n</think>\n\n" if is_reasoning else ""
    return [
        SYSTEM,
        QUESTION,
        add_reasoning(calls, "Old."),
        *results,
        ANSWER | {"content": f"{inline}Noted."},
        QUESTION,
        add_reasoning(calls, "\nNew.\n"),
        *results,
        calls | {"content": inline},
        *results,
    ]


@pytest.mark.parametrize("tools", [None, [TOOL]])
@pytest.mark.parametrize(
    ("name", "options"), [("qwen2_5", {}), ("qwen3", {}), ("qwen3", {"enable_thinking": False})]
)
def test_hermes_differs_from_qwen_only_by_the_instructions(name, options, tools):
    def remove_instructions(prompt):
        pattern = r"(Be brief.\n\n).*?(<tools>\n.*?</tools>).*?(<\|im_end\|>)"
        return re.sub(pattern, r"\1\2\3", prompt, flags=re.DOTALL)

    history = build_qwen_history(is_reasoning=name == "qwen3")
    prompt = render_prompt("hermes", history, tools, bos_token=None, **options)
    expected = render_official_prompt(name, history, tools, **options)
    assert remove_instructions(prompt) == remove_instructions(expected)


@pytest.mark.parametrize("system", [[], [SYSTEM]])
@pytest.mark.parametrize("result", ['Saved "é".\n', '{"id": 1}', {"id": 1}])
def test_llama_differs_only_by_the_python_tag(system, result):
    call = build_assistant_message(("note", {"text": "é"}))
    history = [*system, QUESTION, call, build_tool_message(result), ANSWER, QUESTION]
    prompt = render_prompt("llama", history, None)
    expected = render_official_prompt("llama3_1", history, None, bos_token="<|begin_of_text|>")
    # Meta's prompt format guide has these two tokens around a JSON call. The template omits them.
    assert prompt.replace("<|python_tag|>", "").replace("<|eom_id|>", "<|eot_id|>") == expected


def test_llama_has_the_same_system_header_with_tools():
    prompt = render_prompt("llama", [QUESTION])
    expected = render_official_prompt("llama3_1", [QUESTION], TOOLS, bos_token="<|begin_of_text|>")
    assert prompt.partition("You can call")[0] == expected.partition("<|eot_id|>")[0]
