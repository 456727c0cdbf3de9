"""The types that declare a tool-call format.

Tokens are literal text. A tuple lists several spellings, the canonical one first. White space at
the ends of a token is the template's layout: it is rendered, and it is optional when parsing.
"""

import re
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

_T = TypeVar("_T")
Spellings = str | tuple[str, ...]
FIELD = re.compile(r"\{(\w*)\}")
"""A field of a template, such as `{name}`."""


def as_tuple(value: _T | tuple[_T, ...] | None) -> tuple[_T, ...]:
    """Normalize a field that takes no item, one item or a tuple of items."""
    if value is None:
        return ()
    return value if isinstance(value, tuple) else (value,)


def list_tokens(spellings: Spellings | None) -> tuple[str, ...]:
    """Return the spellings without their layout."""
    return tuple(spelling.strip() for spelling in as_tuple(spellings))


@dataclass(frozen=True)
class Delimiters:
    """The tokens before and after something. `end` is None where the format has no such token."""

    start: Spellings
    end: Spellings | None = None


@dataclass(frozen=True)
class JsonCall:
    """`{"name": N, "arguments": {...}}`, or `{N: {...}}` if `arguments_key` is None."""

    arguments_key: str | None = "arguments"


@dataclass(frozen=True)
class JsonArguments:
    """A JSON object after the header."""

    string_delimiter: str | None = None
    """A token on both sides of a string, which is then not escaped."""
    bare_keys: bool = False


@dataclass(frozen=True)
class KeywordArguments:
    """`(key=value, ...)` after the header, with Python literals as the values."""


@dataclass(frozen=True)
class TaggedArguments:
    """Each value between two tags, with no escaping. The tool's schema gives its type."""

    start: Spellings
    """A template with the field `{key}`, and optionally `{is_string}` and an ignored `{type}`."""
    end: Spellings
    trim_newline: bool = False
    """Whether one newline at each end of a value is layout."""


@dataclass(frozen=True)
class ElementArguments:
    """A tree of elements that are named after the keys. An array's children are `<item>`."""

    prefix: str
    """The token before every tag. A tag without it is data."""


@dataclass(frozen=True)
class RawCode:
    """Source code up to the end of the turn, as the argument of one of `tool_names`."""

    tool_names: tuple[str, ...] = ("python", "code_interpreter", "ipython")


ArgumentSyntax = (
    JsonCall | JsonArguments | KeywordArguments | TaggedArguments | ElementArguments | RawCode
)


class Unmarked(Enum):
    """Where a call may start although no marker precedes it."""

    NEVER = "never"
    AT_START = "at the start of the reply, or directly after a call"
    AT_LINE_START = "also at the start of a line, or after a colon"
    IN_FENCE = "a list of JSON calls in a data fence, however much prose precedes it"


@dataclass(frozen=True)
class CallSyntax:
    """One way to write a call: start token, header, arguments, footer, end token."""

    delimiters: Delimiters | None
    header: Spellings | None
    """A template with the field `{name}`, and optionally `{id}` and `{index}`."""
    arguments: ArgumentSyntax
    footer: Spellings | None = None
    unmarked: Unmarked = Unmarked.NEVER
    separator: str | None = None
    """The text between calls that share one pair of delimiters. None gives each its own pair."""
    in_list: bool = False
    """Whether square brackets enclose the calls."""
    is_native: bool = True
    """False for a syntax that the model only drifts into, which is reported as a repair."""
    is_ambiguous: bool = False
    """Whether the start token also occurs in ordinary text, so that only this syntax follows it."""


class CallId(Enum):
    """The style of id that the format's chat template accepts in a later turn."""

    RANDOM = "any unique string"
    SHORT = "nine letters or digits"
    INDEXED = "functions.NAME:INDEX, counted over the conversation"


@dataclass(frozen=True, eq=False)
class Format:
    """What one model family writes. The first of `calls` is its canonical syntax."""

    name: str
    calls: tuple[CallSyntax, ...]
    section: Delimiters | tuple[Delimiters, ...] | None = None
    """The tokens around a run of calls."""
    reasoning: Delimiters | tuple[Delimiters, ...] = Delimiters("<think>", "</think>")
    tool_result: Delimiters | tuple[Delimiters, ...] | None = None
    end_tokens: Spellings | None = None
    text_header: Spellings | None = None
    """Tokens that only frame ordinary text, and are removed from the content."""
    call_id: CallId = CallId.RANDOM
    structural_tag: str | None = None
    """vLLM's name for the grammar that forces a call in this format."""
