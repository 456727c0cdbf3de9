"""Render the shipped templates with transformers, as vLLM does."""

import functools

import pytest
from hypothesis import strategies as st
from transformers import AutoTokenizer
from transformers.integrations.mistral.tokenizer import convert_tekken_tokenizer

from robust_parsers.paths import get_shipped_path
from robust_parsers.testing import SMALL_MODEL
from tests.support.mistral_tokenizers import NEMO_FILE

# The tokens that open a turn, or open or close a block, in each family.
MARKERS = {
    "hermes": "<|im_start|> <|im_end|> <|endoftext|> <tool_call> </tool_call> <tool_response> "
    "</tool_response> <tools> </tools> <think> </think>",
    "llama": "<|begin_of_text|> <|start_header_id|> <|end_header_id|> <|eot_id|> <|eom_id|> "
    "<|python_tag|> <|reserved_special_token_7|>",
    "mistral": "<s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_CALLS] "
    "[TOOL_RESULTS] [/TOOL_RESULTS] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] <SPECIAL_20>",
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"text": {"type": "string", "description": "Größe, 大阪 & <b>"}},
    "additionalProperties": False,
}
TOOLS = [{"type": "function", "function": {"name": "note", "strict": True, "parameters": SCHEMA}}]
QUESTION = {"role": "user", "content": "Note it."}

each_family = pytest.mark.parametrize("family", MARKERS)


@functools.cache
def load_tokenizer(model=SMALL_MODEL):
    return AutoTokenizer.from_pretrained(model)


@functools.cache
def load_nemo_tokenizer():
    """Return Mistral Nemo's tokenizer, converted to Hugging Face's format."""
    return convert_tekken_tokenizer(str(NEMO_FILE), read_template("mistral.jinja"))


@functools.cache
def read_template(name):
    return get_shipped_path(name).read_text(encoding="utf-8")


def render_prompt(family, messages, tools=TOOLS, **options):
    options.setdefault("add_generation_prompt", True)
    template = read_template(f"{family}.jinja")
    return load_tokenizer().apply_chat_template(
        messages, tools=tools, chat_template=template, tokenize=False, **options
    )


def build_assistant_message(*calls, content=None):
    tool_calls = [
        {"id": f"chatcmpl-tool-abcdefgh{n}", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "content": content, "tool_calls": tool_calls}


def build_tool_message(content, index=0):
    return {"role": "tool", "tool_call_id": f"chatcmpl-tool-abcdefgh{index}", "content": content}


def build_marker_text(family):
    markers = MARKERS[family].split()
    halves = [half for marker in markers for half in (marker[:2], marker[2:])]
    fragments = [*markers, *halves, "<", "[", "|>", "\\", '"', "\n", " ", "é", "{{ 1 + 1 }}"]
    return st.lists(st.sampled_from(fragments), max_size=8).map("".join)
