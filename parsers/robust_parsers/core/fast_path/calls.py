"""Read a run of calls that need no repair, from the first marker to the end of the output."""

import re

from ...formats.spec import JsonCall
from ..buffer import match_any
from ..calls.definitions import is_definition
from ..events import Call, Event, Repair
from ..grammar import Grammar
from ..readers.base import NESTED_ARGUMENTS_KEYS, OPENING_QUOTE_AT_END
from ..syntax import Syntax
from ..tools import ToolIndex
from .arguments import ReadArguments, select_reader

_NO_REPAIRS: frozenset[Repair] = frozenset()
_DOUBLED = frozenset({Repair.DOUBLED_BRACES})
_PLAIN_NAME = r"[\w.-]{1,128}+"
_LAYOUT = r"[ \n]{0,8}+"


def create_call_readers(grammar: Grammar) -> list["ValidCallReader"]:
    readers = []
    for syntax in grammar.syntaxes:
        is_usable = syntax.is_native and not syntax.declaration.is_ambiguous
        has_two_names = isinstance(syntax.arguments, JsonCall) and syntax.headers
        # Formats may share a marker, and the scanner then expects the end token of any of them.
        lacks_end = not syntax.ends and any(grammar.markers.get(start) for start in syntax.starts)
        if (
            is_usable
            and not (has_two_names or lacks_end)
            and (reader := select_reader(syntax, grammar))
        ):
            readers.append(ValidCallReader(syntax, grammar, *reader))
    return readers


class ValidCallReader:
    def __init__(
        self, syntax: Syntax, grammar: Grammar, body_start: str, read_arguments: ReadArguments
    ) -> None:
        declaration, body = syntax.declaration, syntax.arguments
        opening = match_any(syntax.starts) + _LAYOUT if syntax.starts else ""
        closing = "".join(
            _LAYOUT + re.escape(tags[0]) for tags in (syntax.footers, syntax.ends) if tags
        )
        if isinstance(body, JsonCall):
            head = (
                rf'\{{(?P<outer>\{{)?"name": ?"(?P<name>{_PLAIN_NAME})", ?"{body.arguments_key}": ?'
                r"(?P<inner>\{(?=\{))?"
            )
        else:
            header = syntax.headers[0]
            head = f"{header.build_exact_pattern(_PLAIN_NAME)}(?:{header.trailing_whitespace})?"
        first = opening + r"\[" * declaration.in_list
        last = closing + _LAYOUT
        between = last + opening
        if declaration.separator:
            between = re.escape(declaration.separator)
            last = r"\]" * declaration.in_list + last
        if grammar.sections:
            quantifier = "?" if syntax.starts else ""
            first = f"(?:{match_any(grammar.sections)}{_LAYOUT}){quantifier}{first}"
            last += f"(?:{match_any(grammar.section_ends)}{_LAYOUT}){quantifier}"
        self.match_first = re.compile(first + head + body_start, re.ASCII).match
        self._match_next = re.compile(between + head + body_start, re.ASCII).match
        self._match_last = re.compile(last, re.ASCII).fullmatch
        self._read_arguments = read_arguments
        self._has_envelope = isinstance(body, JsonCall)
        self._is_closed = bool(syntax.ends)
        self.is_marked = syntax.has_marker

    def read(self, text: str, head: re.Match[str] | None, tools: ToolIndex) -> list[Event] | None:
        """`head` is a result of `match_first`."""
        calls: list[Event] = []
        while head and (name := head["name"]) in tools.tools:
            keys: list[str] = []
            schema = tools.get_schema(name)
            arguments, end = self._read_arguments(text, head.end(), schema, keys)
            if arguments is None or is_definition(arguments, keys, schema):
                return None
            if len(set(keys)) < len(keys) or (len(keys) == 1 and keys[0] in NESTED_ARGUMENTS_KEYS):
                return None
            doubled_count = bool(head["outer"]) + bool(head["inner"]) if self._has_envelope else 0
            closers = "}" * (self._has_envelope + doubled_count)
            if not text.startswith(closers, end):
                return None
            end += len(closers)
            calls.append(Call(name, arguments, _DOUBLED if doubled_count else _NO_REPAIRS))
            if self._match_last(text, end):
                return calls
            if not self._is_closed and OPENING_QUOTE_AT_END.search(text, max(end - 32, 0), end):
                return None
            head = self._match_next(text, end)
        return None
