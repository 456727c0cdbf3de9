"""The syntax errors that models make, applied to the well-formed call of any format.

An error edits a template, which is the call with a placeholder for each value, or changes how the
values are escaped. So it never edits a value by accident, and needs no list of formats.
"""

import json
import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from benchmarks.declarations import ValueSyntax, get_end_token, get_value_syntax, render_call

Arguments = dict[str, str]

_PLACEHOLDER = re.compile(r"@(\d+)@")
_OPENING_MARKER = r"\A(?:<[^<>=]+>\n?|\[[A-Z_]+\])"
_CLOSING_MARKER = r"\n?</[^<>]+>\Z"
_VALUE_TERMINATOR = r"(?<=\d@)(\n?)</([^<>]+)>"
# Some formats put the key in an element of its own before the value.
_TAGGED_ARGUMENT = r"(?:<[^<>]+>\w+</[^<>]+>)?<[^<>]+>\n?@\d+@\n?</[^<>]+>\n?"
_LAST_CLOSER = r"[}\]](?!.*[}\]])"
_OBJECT = r"\{.*\}"


def _render_template(format_name: str, tool_name: str, keys: list[str]) -> str:
    template = render_call(format_name, tool_name, {key: f"@{i}@" for i, key in enumerate(keys)})
    # Python's strings get double quotes too, in which each escape of JSON means the same.
    return re.sub(r"'(@\d+@)'", r'"\1"', template)


def _escape_json(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)[1:-1]


def _escape_except(*characters: str) -> Callable[[str], str]:
    """Return a JSON string escaper that leaves `characters` unescaped."""
    raw = {_escape_json(character): character for character in characters}
    return lambda value: re.sub(r"\\.", lambda m: raw.get(m[0], m[0]), _escape_json(value))


def _escape_single_quoted(value: str) -> str:
    return _escape_except('"')(value).replace("'", "\\'")


def _replace_one(pattern: str, *replacements: str) -> Callable[[str, Random], str]:
    """Return an edit that replaces one random match of `pattern` with a random replacement."""

    def edit_template(template: str, random: Random) -> str:
        if not (matches := list(re.finditer(pattern, template, re.DOTALL))):
            return template
        match = random.choice(matches)
        replacement = match.expand(random.choice(replacements))
        return template[: match.start()] + replacement + template[match.end() :]

    return edit_template


def _replace_all(pattern: str, replacement: str) -> Callable[[str, Random], str]:
    return lambda template, _: re.sub(pattern, replacement, template, flags=re.DOTALL)


class ErrorKind(NamedTuple):
    name: str
    syntaxes: tuple[ValueSyntax, ...]
    edit_template: Callable[[str, Random], str] = lambda template, _: template
    escape_value: Callable[[str], str] = _escape_except()
    needs_end_token: bool = False
    """Missing closers are supplied only after a normal end, which the end token shows."""


_ALL = tuple(ValueSyntax)
_JSON = (ValueSyntax.JSON,)
_QUOTED = (ValueSyntax.JSON, ValueSyntax.PYTHON)
_TAGS = (ValueSyntax.TAGS,)

WELL_FORMED = ErrorKind("well-formed", _ALL)
SINGLE_BACKSLASHES = ErrorKind("single-backslashes", _QUOTED, escape_value=_escape_except("\\"))
SYNTAX_ERRORS = (
    ErrorKind("raw-newlines", _QUOTED, escape_value=_escape_except(*"\n\r\t")),
    ErrorKind("inner-quotes", _QUOTED, escape_value=_escape_except('"')),
    ErrorKind("raw-newlines-and-quotes", _QUOTED, escape_value=_escape_except(*'\n\r\t"')),
    ErrorKind("single-quotes", _JSON, _replace_all('"', "'"), _escape_single_quoted),
    ErrorKind("doubled-braces", _JSON, _replace_all("[{}]", r"\g<0>\g<0>")),
    ErrorKind("trailing-comma", _JSON, _replace_one(r"\}", ",}")),
    ErrorKind("missing-comma", _QUOTED, _replace_one(", ", " ", "\n")),
    ErrorKind("bare-keys", _JSON, _replace_all(r'"(\w+)":', r"\1:")),
    ErrorKind("comment", _JSON, _replace_one(", ", ", // as requested\n", ", /* required */ ")),
    ErrorKind("surplus-closer", _QUOTED, _replace_one(_LAST_CLOSER, r"\g<0>\g<0>")),
    ErrorKind("missing-closer", _QUOTED, _replace_one(_LAST_CLOSER, ""), needs_end_token=True),
    ErrorKind("name-last", _JSON, _replace_one(r'\{("name": "\w+"), (.*)\}', r"{\2, \1}")),
    ErrorKind(
        "other-envelope",
        _JSON,
        _replace_one(r'\{"name".*\}', r"[\g<0>]", r'{"type": "function", "function": \g<0>}'),
    ),
    ErrorKind("fence-inside-markers", _JSON, _replace_one(_OBJECT, r"```json\n\g<0>\n```")),
    ErrorKind("fence-around-call", _ALL, _replace_one(r"\A[<\[].*", r"```\n\g<0>\n```")),
    ErrorKind(
        "nested-tags", _ALL, _replace_all(f"{_OPENING_MARKER}|{_CLOSING_MARKER}", r"\g<0>\g<0>")
    ),
    ErrorKind("missing-opening-tag", _ALL, _replace_one(_OPENING_MARKER, "")),
    ErrorKind("missing-closing-tag", _ALL, _replace_one(_CLOSING_MARKER, ""), needs_end_token=True),
    ErrorKind(
        "misspelled-tag",
        _ALL,
        _replace_one(r"(</?[a-z]+)_([a-z]+)>", r"\1\2>", r"\1-\2>", r"\1_\2s>"),
    ),
    ErrorKind("missing-value-terminator", _TAGS, _replace_one(_VALUE_TERMINATOR, "")),
    ErrorKind(
        "misspelled-value-terminator",
        _TAGS,
        _replace_one(_VALUE_TERMINATOR, r"\1</param>", r"\1</\2s>"),
    ),
    ErrorKind("repeated-parameter", _TAGS, _replace_one(_TAGGED_ARGUMENT, r"\g<0>\g<0>")),
)
KINDS = (WELL_FORMED, *SYNTAX_ERRORS, SINGLE_BACKSLASHES)


def render_output(
    kind: ErrorKind, format_name: str, tool_name: str, arguments: Arguments, random: Random
) -> str | None:
    """Return the call with the error, or None if the error cannot occur in this call."""
    syntax = get_value_syntax(format_name)
    if syntax not in kind.syntaxes:
        return None
    output = render_call(format_name, tool_name, arguments)
    if kind is not WELL_FORMED:
        values = [kind.escape_value(v) if syntax in _QUOTED else v for v in arguments.values()]
        template = _render_template(format_name, tool_name, list(arguments))
        edited = kind.edit_template(template, random)
        output = _PLACEHOLDER.sub(lambda match: values[int(match[1])], edited)
        is_escaped = syntax not in _QUOTED or values == [*map(_escape_json, arguments.values())]
        if edited == template and is_escaped:
            return None
    # Hosts differ in whether the end token reaches the parser.
    has_end_token = kind.needs_end_token or random.random() < 0.5
    return output + get_end_token(format_name) * has_end_token
