"""Convert to JSON the arguments of a call that needs no repair."""

import re
from collections.abc import Callable
from functools import partial

from ...formats.spec import JsonArguments, JsonCall, KeywordArguments, TaggedArguments
from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import InputBuffer, match_any
from ..grammar import Grammar
from ..options import ParseOptions
from ..readers.tag_patterns import compile_tag_patterns
from ..schema import Schema
from ..syntax import Syntax
from ..values.escapes import escape_text
from ..values.patterns import compile_value_patterns
from ..values.reader import ValueReader
from ..values.scalars import convert_scalar
from ..values.untyped import UntypedValueWriter
from ..values.valid_json import read_valid_json

Result = tuple[str | None, int]
"""The JSON object, or None to decline, and the index at which the arguments end."""
ReadArguments = Callable[[str, int, Schema, list[str]], Result]
"""Takes the output, the index of the arguments, their schema, and a list to append the keys to."""

_OPTIONS = ParseOptions()
_SCALAR = r"(?P<scalar>[\w.+-]++)"
_match_keyword = re.compile(
    r"""(?P<key>\w++)=(?:(?P<quote>["'])(?P<string>[^"'\\\x00-\x1f]*+)(?P=quote)|"""
    rf"{_SCALAR})(?:, (?=\w)|(?P<closer>\)))",
    re.ASCII,
).match


def select_reader(syntax: Syntax, grammar: Grammar) -> tuple[str, ReadArguments] | None:
    """Return a pattern for the start of the arguments, and their reader, if there is one."""
    match syntax.arguments:
        case JsonCall(arguments_key=str()) | JsonArguments(string_delimiter=None, bare_keys=False):
            return r"(?=\{)", read_valid_json
        case JsonArguments(string_delimiter=str(delimiter), bare_keys=True):
            token = re.escape(delimiter)
            text = f"(?:[^{re.escape(delimiter[0])}]++|(?!{token}).)*+"
            string = f"{token}(?P<string>{text}){token}"
            member = rf"(?P<key>\w++):(?:{string}|{_SCALAR})(?:,(?=\w)|(?P<closer>\}}))"
            return r"(?=\{)", partial(_read_flat_members, re.compile(member, re.ASCII).match, False)
        case KeywordArguments():
            return r"(?=\()", partial(_read_flat_members, _match_keyword, True)
        case TaggedArguments():
            reader = _TaggedReader(syntax, grammar)
            return reader.start_pattern, reader.read
    return None


def _read_flat_members(
    match_member: Callable[[str, int], re.Match[str] | None],
    is_python: bool,
    text: str,
    start: int,
    schema: Schema,
    keys: list[str],
) -> Result:
    """Read members with bare keys, whose values are scalars or strings that have no escapes."""
    if text.startswith(("()", "{}"), start):
        return "{}", start + 2
    space = " " * is_python
    members, position = [], start + 1
    while match := match_member(text, position):
        key, string, scalar, closer = match.group("key", "string", "scalar", "closer")
        if scalar:
            value = convert_scalar(scalar)
        else:
            value = None if schema.get_member(key).coercion_types else f'"{escape_text(string)}"'
        if value is None or (scalar and value != scalar and not is_python):
            break
        keys.append(key)
        members.append(f'"{key}":{space}{value}')
        position = match.end()
        if closer:
            return f"{{{f',{space}'.join(members)}}}", position
    return None, position


class _TaggedReader:
    """Reads values that hold no tag of their own format, so that the first tag ends each."""

    def __init__(self, syntax: Syntax, grammar: Grammar) -> None:
        self._patterns = patterns = compile_tag_patterns(syntax, grammar)
        self._value_patterns = compile_value_patterns(grammar)
        self._newline = "\n" * patterns.trims_newline
        self._match_start = re.compile(
            WS + patterns.starts[0].pattern + self._newline, re.ASCII
        ).match
        self.start_pattern = f"(?={WS}{match_any([*patterns.start_heads, *patterns.call_ends])})"

    def read(self, text: str, position: int, schema: Schema, keys: list[str]) -> Result:
        patterns, newline = self._patterns, self._newline
        values = ValueReader(InputBuffer(), self._value_patterns, _OPTIONS)
        pieces: list[str] = []
        while start := self._match_start(text, position):
            key, end = start["key"].strip(), patterns.find_tag(text, start.end())
            if end is None or end[0] != patterns.end_tag:
                return None, position
            value = text[start.end() : end.start()]
            if value and not value.endswith(newline):
                return None, position
            pieces.append(f'{", " if keys else ""}"{escape_text(key)}": ')
            keys.append(key)
            is_string = start["is_string"] if patterns.has_type_attribute else None
            writer = UntypedValueWriter(pieces.append, schema.get_member(key), values, is_string)
            writer.close(value.removesuffix(newline))
            position = end.end()
        return None if values.repairs else f"{{{''.join(pieces)}}}", position
