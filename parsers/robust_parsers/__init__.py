"""Tool-call parsers that never invent a call, never lose text, and repair what is unambiguous."""

from .core.events import Arguments, Call, CallStart, Event, Reason, Reasoning, Refusal, Repair, Text
from .core.extraction import JSONNotFound, extract_json
from .core.settings import Settings
from .formats.registry import FORMATS
from .formats.rendering import render_calls
from .formats.spec import (
    CallId,
    CallSyntax,
    Delimiters,
    ElementArguments,
    Format,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    RawCode,
    TaggedArguments,
    Unmarked,
)
from .formats.validation import FormatError
from .library import Parsed, Preview, StreamParser, parse
from .registration import register_format
from .validation import Problem, validate

__all__ = [
    "FORMATS",
    "Arguments",
    "Call",
    "CallId",
    "CallStart",
    "CallSyntax",
    "Delimiters",
    "ElementArguments",
    "Event",
    "Format",
    "FormatError",
    "JSONNotFound",
    "JsonArguments",
    "JsonCall",
    "KeywordArguments",
    "Parsed",
    "Preview",
    "Problem",
    "RawCode",
    "Reason",
    "Reasoning",
    "Refusal",
    "Repair",
    "Settings",
    "StreamParser",
    "TaggedArguments",
    "Text",
    "Unmarked",
    "extract_json",
    "parse",
    "register_format",
    "render_calls",
    "validate",
]
