"""Derive the inputs of the properties and the benchmarks from the format declarations."""

import re
from dataclasses import replace
from enum import Enum, auto
from functools import cache
from typing import Any

from robust_parsers import (
    FORMATS,
    CallSyntax,
    Delimiters,
    ElementArguments,
    Format,
    JsonArguments,
    KeywordArguments,
    TaggedArguments,
    render_calls,
)
from robust_parsers.formats.common import END_TOKENS
from robust_parsers.formats.registry import DISTINCT_FORMATS
from robust_parsers.formats.spec import Spellings, as_tuple, list_tokens

FORMAT_NAMES = (*(format.name for format in DISTINCT_FORMATS), "auto")
TEMPLATE_FIELD = re.compile(r"\{(\w+)\}")
# vLLM has no parser for Functionary. Its xLAM parser is the one that reads unmarked JSON.
_STOCK_NAMES = {
    "llama": "llama3_json",
    "qwen_xml": "qwen3_xml",
    "auto": "xlam",
    "functionary": None,
}


class ValueSyntax(Enum):
    JSON = auto()
    PYTHON = auto()
    TAGS = auto()
    DELIMITED = auto()
    """Strings are not escaped, and one reserved token ends them."""


def get_stock_name(format_name: str) -> str | None:
    return _STOCK_NAMES.get(format_name, format_name)


def get_written_format(format_name: str) -> Format:
    """No model writes `auto`, so its inputs are written in the first format that it merges."""
    return DISTINCT_FORMATS[0] if format_name == "auto" else FORMATS[format_name]


def get_canonical_syntax(format_name: str) -> CallSyntax:
    return get_written_format(format_name).calls[0]


def get_end_token(format_name: str) -> str:
    return (*list_tokens(get_written_format(format_name).end_tokens), *END_TOKENS)[0]


def get_reserved_token(format_name: str) -> str | None:
    """Return the token that no string can contain, if the format has one."""
    match get_canonical_syntax(format_name).arguments:
        case JsonArguments(string_delimiter=token) | ElementArguments(prefix=token):
            return token
    return None


def get_value_syntax(format_name: str) -> ValueSyntax:
    match get_canonical_syntax(format_name).arguments:
        case KeywordArguments():
            return ValueSyntax.PYTHON
        case TaggedArguments():
            return ValueSyntax.TAGS
    return ValueSyntax.DELIMITED if get_reserved_token(format_name) else ValueSyntax.JSON


def render_call(format_name: str, tool_name: str, arguments: dict[str, Any]) -> str:
    """Return one call as the format's chat template writes it."""
    return render_calls(get_written_format(format_name), [(tool_name, arguments)])


@cache
def _select_marked_syntax(format_name: str) -> Format:
    format = get_written_format(format_name)
    canonical = format.calls[0]
    marked = [
        syntax
        for syntax in format.calls
        if syntax.delimiters
        and (syntax.header, syntax.arguments) == (canonical.header, canonical.arguments)
    ]
    return replace(format, calls=(*marked, canonical))


def render_marked_call(format_name: str, tool_name: str, arguments: dict[str, Any]) -> str:
    """As `render_call`, but with the marker even in a format in which it is optional."""
    return render_calls(_select_marked_syntax(format_name), [(tool_name, arguments)])


def list_delimiters(*blocks: Delimiters | tuple[Delimiters, ...] | None) -> list[Spellings]:
    """Return the start and the end of each block."""
    pairs = [pair for block in blocks for pair in as_tuple(block)]
    return [spellings for pair in pairs for spellings in (pair.start, pair.end) if spellings]


def list_call_spellings(format_name: str) -> list[Spellings]:
    """Return the spellings of each token and template of a call in the canonical syntax."""
    format = _select_marked_syntax(format_name)
    syntax = format.calls[0]
    spellings = [*list_delimiters(format.section, syntax.delimiters), syntax.header, syntax.footer]
    if isinstance(syntax.arguments, TaggedArguments):
        spellings += [syntax.arguments.start, syntax.arguments.end]
    return [item for item in (*spellings, get_reserved_token(format_name)) if item]


def list_fragments(format_name: str, tool_name: str, key: str) -> list[str]:
    """Return the format's own tokens. Each template is filled in, and also cut at its first field.

    Only the first two spellings are used, so that a token with many does not crowd out the others.
    """
    format = get_written_format(format_name)
    fields = {"name": tool_name, "key": key, "is_string": "true"}
    others = list_delimiters(format.reasoning, format.tool_result)
    others += [format.end_tokens, format.text_header]
    fragments = [
        fragment
        for spellings in (*list_call_spellings(format_name), *others)
        for template in list_tokens(spellings)[:2]
        for fragment in (
            TEMPLATE_FIELD.sub(lambda field: fields.get(field[1], "0"), template),
            TEMPLATE_FIELD.split(template)[0],
        )
    ]
    return [fragment for fragment in dict.fromkeys(fragments) if fragment]


def build_pattern(*tokens: Spellings | None) -> str:
    """Return a regular expression for any spelling of `tokens`, with a word in each field."""
    patterns = [
        r"[\w.-]+".join(map(re.escape, TEMPLATE_FIELD.split(template)[::2]))
        for spellings in tokens
        for template in list_tokens(spellings)
    ]
    return f"(?:{'|'.join(dict.fromkeys(patterns)) or '(?!)'})"
