"""Tokenize an output with a vocabulary in which its format's markers are single tokens."""

import re
from functools import lru_cache
from typing import Any

from benchmarks.declarations import get_written_format
from tests.support.family_tokens import list_family_tokens
from tests.support.parser_layer import (
    Generation,
    load_family_tokenizer,
    load_tokenizer,
    tokenize_output,
)

_MISTRAL_ARRAY_SYNTAX = re.compile(r"\[TOOL_CALLS\]\s*[\[{]")


def select_tokenizer(format_name: str, output: str = "") -> Any:
    """Return a tokenizer that has the markers of the model that generates `output`."""
    format = get_written_format(format_name)
    if format.name == "mistral" and _MISTRAL_ARRAY_SYNTAX.search(output):
        # vLLM parses the array syntax only when the vocabulary lacks [ARGS].
        return load_tokenizer(tuple(t for t in list_family_tokens(format) if t != "[ARGS]"))
    return load_family_tokenizer(format.name)


@lru_cache(maxsize=1)
def get_generation(format_name: str, output: str, finish_reason: str = "stop") -> Generation:
    """Return `output` with one chunk per token, and a last chunk for the end token."""
    return tokenize_output(output, select_tokenizer(format_name, output), finish_reason)
