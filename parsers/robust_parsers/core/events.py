"""What the parser reports.

A short call is one `Call`. A long one is `CallStart`, any number of `Arguments`, and then either
its `Call` or a `Refusal` that is `spoiled`. No other event comes between those.
"""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Any


class Repair(StrEnum):
    """A kind of syntax error that was repaired."""

    UNMARKED = "unmarked"  # the format's marker is missing
    FENCE = "fence"  # a Markdown fence around the call
    TAGS = "tags"  # nested, repeated, wrong, missing or half-written tags
    DOUBLED_BRACES = "doubled_braces"
    CLOSERS = "closers"  # missing or surplus brackets
    COMMAS = "commas"  # trailing or missing
    SINGLE_QUOTES = "single_quotes"
    INNER_QUOTES = "inner_quotes"  # unescaped quotes in a string
    RAW_NEWLINES = "raw_newlines"  # or other control characters in a string
    ESCAPES = "escapes"  # backslashes that JSON does not allow
    LITERALS = "literals"  # True, None, tuples, +1, .5
    COMMENTS = "comments"
    BARE_KEYS = "bare_keys"
    ENVELOPE = "envelope"  # another shape than the format's own around the arguments
    STRING_ARGUMENTS = "string_arguments"  # the arguments came as one JSON string
    NAME = "name"  # letter case, a prefix, a Markdown escape or separators
    TYPES = "types"  # a string became the type that the schema asks for
    OTHER_FORMAT = "other_format"  # the body is in another format's syntax


class Reason(StrEnum):
    """Why something that began like a call stayed text."""

    CUT = "cut"  # the output ends before the arguments close
    UNREADABLE = "unreadable"  # no interpretation, or more than one
    TOO_DEEP = "too_deep"
    TOO_LONG = "too_long"
    NEEDS_REPAIR = "needs_repair"  # strict mode
    UNKNOWN_TOOL = "unknown_tool"  # unmarked, and no such tool was offered
    DEFINITION = "definition"  # a tool's definition, echoed
    ILLUSTRATION = "illustration"  # amid too much prose, or without its required arguments
    QUOTED = "quoted"  # in code, a quotation, reasoning or a tool's result


@dataclass(slots=True)
class Text:
    text: str


@dataclass(slots=True)
class Reasoning:
    text: str


@dataclass(slots=True)
class CallStart:
    name: str


@dataclass(slots=True)
class Arguments:
    """The next piece of the open call's arguments. Nothing may be run before its `Call`."""

    text: str


@dataclass(slots=True)
class Call:
    name: str
    arguments_json: str
    repairs: frozenset[Repair] = frozenset()
    offered: bool = True

    @property
    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = json.loads(self.arguments_json, parse_int=parse_integer)
        return arguments


@dataclass(slots=True)
class Refusal:
    reason: Reason
    detail: str  # a fixed phrase with no model text, so it is safe to log
    offset: int  # where in the output the refused text starts, in characters
    spoiled: bool = False
    marked: bool = field(default=False, compare=False)  # whether it had the format's marker
    tool_name: str = field(default="", compare=False)  # only if offered, so it is safe to log


Event = Text | Reasoning | CallStart | Arguments | Call | Refusal


def parse_integer(digits: str) -> int:
    """`int` alone refuses more than 4,300 digits."""
    return int(Decimal(digits))
