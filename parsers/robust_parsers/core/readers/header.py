"""Decide from its first characters whether a call starts at the cursor, and in which syntax."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ...formats.spec import (
    ElementArguments,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    RawCode,
)
from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, WORD_CHARACTER, InputBuffer, Lookahead, Reader
from ..calls.builder import CallPrefix, Marker
from ..grammar import Grammar
from ..syntax import Syntax, compile_header
from ..templates import Template
from ..tools import ToolIndex
from .head import CallHead
from .json_call import BRACELESS_START, OBJECT_START
from .names import allows_bare_name, allows_unknown_name, expects_name, remove_id
from .tagged_start import find_tagged_body

_WORD = re.compile(rf"(?:{WORD_CHARACTER}|[.\\-]){{1,256}}")
_OBJECT_IN_STRING = Lookahead(r'"(?:\\n| ){0,8}+[{"]')
_FILLER = Lookahead(rf"(?::|json|`){WS}\{{")


@lru_cache(maxsize=256)
def _compile_terminator(grammar: Grammar) -> Lookahead:
    return Lookahead(grammar.terminator_pattern)


class HeaderReader:
    """Where it finds a call it moves the cursor to the body. Otherwise it consumes nothing."""

    def __init__(self, buffer: InputBuffer, grammar: Grammar, tools: ToolIndex) -> None:
        self._buffer = buffer
        self._grammar = grammar
        self._tools = tools

    def read(self, prefix: CallPrefix, header_token: str = "") -> Reader[CallHead | None]:
        """`header_token` is the start of a header, if the scanner has seen one at the cursor."""
        grammar = self._grammar
        if header_token:
            # Formats may share a header and differ in its wrapper.
            syntaxes = grammar.syntaxes_by_start[header_token]
            syntaxes = sorted(
                syntaxes, key=lambda s: (prefix.marker_token not in s.starts, not s.is_native)
            )
            return (yield from self._read_header(prefix, syntaxes))
        syntaxes = grammar.syntaxes_by_start.get(prefix.marker_token, grammar.common_syntaxes)
        json_syntax = next((s for s in syntaxes if _is_headerless(s, JsonCall)), None)
        if json_syntax and (head := (yield from self._read_json_start(prefix, json_syntax))):
            return head
        if not prefix.is_marked:
            syntaxes = grammar.unmarked_syntaxes + grammar.common_syntaxes * _suggests_call(prefix)
        head = yield from self._read_header(prefix, syntaxes)
        return head or self._read_code_start(prefix, syntaxes)

    def _read_json_start(self, prefix: CallPrefix, syntax: Syntax) -> Reader[CallHead | None]:
        buffer = self._buffer
        character, head = buffer.text[buffer.position], CallHead(syntax, JsonCall)
        if prefix.marker_token in self._grammar.ambiguous_markers and not prefix.in_list:
            return None
        if character == "{":
            if prefix.is_marked:
                return head
            start = yield from buffer.peek_match(OBJECT_START)
            return head if start and start["call_key"] else None
        if prefix.marker is not Marker.EXPLICIT:
            return None
        if character in ":j`" and (filler := (yield from buffer.peek_match(_FILLER))):
            buffer.position = filler.end() - 1
            return head._replace(is_exact=False, has_fence=character == "`")
        is_braceless = character in "\"'" and (yield from buffer.peek_match(BRACELESS_START))
        return head if is_braceless else None

    def _read_code_start(self, prefix: CallPrefix, syntaxes: list[Syntax]) -> CallHead | None:
        buffer = self._buffer
        if prefix.marker is not Marker.EXPLICIT or prefix.in_list or prefix.has_inner_fence:
            return None
        for syntax in syntaxes:
            if _is_headerless(syntax, RawCode) and buffer.text[buffer.position] != EOF:
                assert isinstance(syntax.arguments, RawCode)
                for name in syntax.arguments.tool_names:
                    if name in self._tools.tools:
                        return CallHead(syntax, RawCode, name)
        return None

    def _read_header(self, prefix: CallPrefix, syntaxes: list[Syntax]) -> Reader[CallHead | None]:
        """Try every exact header, and only then every lenient one."""
        buffer = self._buffer
        if not syntaxes:
            return None
        character = buffer.text[buffer.position]
        may_be_name = None
        for is_exact, syntax, header in _list_attempts(syntaxes):
            if header.head:
                if character not in header.head[: 1 if is_exact or not prefix.is_marked else 2]:
                    continue
            elif not expects_name(prefix, self._grammar):
                if may_be_name is None:
                    may_be_name = yield from self._is_name_prefix()
                if not may_be_name:
                    continue
            lookahead = compile_header(header, is_exact, self._tools.name_pattern)
            match = yield from buffer.peek_match(lookahead)
            if match and (
                head := (
                    yield from self._read_matched_header(prefix, syntax, header, match, is_exact)
                )
            ):
                return head
        return None

    def _read_matched_header(
        self,
        prefix: CallPrefix,
        syntax: Syntax,
        header: Template,
        match: re.Match[str],
        is_exact_match: bool,
    ) -> Reader[CallHead | None]:
        """Return the call that a header starts, if a body follows and its name is acceptable."""
        grammar, tools = self._grammar, self._tools
        head = CallHead(
            syntax,
            None,
            remove_id(match["name"], syntax, grammar, tools),
            is_exact=header is syntax.headers[0],
            has_fence=bool(match["fence"]),
            is_multiline="\n" in match[0],
        )
        has_tags = match["header"] != match["name"]
        body = yield from self._find_body(prefix, head, match, has_tags)
        if body is None:
            return None
        head, distance = body
        if not (has_tags or allows_bare_name(prefix, head, grammar, tools)):
            return None
        if tools.resolve_name(head.name) is None:
            if not (is_exact_match or prefix.marker_token):
                return None
            layouts = (header.trailing_whitespace, "\n" * bool(syntax.ends))
            is_in_layout = has_tags or (prefix.is_adjacent and match["gap"] in layouts)
            if not allows_unknown_name(prefix, head, header, is_in_layout):
                return None
        self._buffer.position += distance
        return head if is_exact_match else head._replace(is_exact=False)

    def _find_body(
        self, prefix: CallPrefix, head: CallHead, match: re.Match[str], has_tags: bool
    ) -> Reader[tuple[CallHead, int] | None]:
        """Return `head` with the type of the body after `match`, and the distance to that body."""
        buffer, grammar, declared = self._buffer, self._grammar, head.syntax.arguments
        whitespace, character = match["gap"], match["next"]
        header_length, distance = len(match["header"]), len(match[0]) - 1
        if match["header"].endswith("/>"):
            return head, header_length
        if isinstance(declared, RawCode):
            is_code = match["name"] in declared.tool_names and whitespace.startswith("\n")
            if not is_code or match["fence"] or character == "{":
                return None
            return head._replace(body=RawCode), header_length + 1
        if isinstance(declared, ElementArguments):
            is_element = character == declared.prefix[0]
            return (head._replace(body=ElementArguments), distance) if is_element else None
        if character == "{" or (
            has_tags and (yield from buffer.peek_match(_OBJECT_IN_STRING, distance))
        ):
            is_call = isinstance(declared, JsonCall)
            return head._replace(body=JsonCall if is_call else JsonArguments), distance
        if character == "(" and (has_tags or not whitespace):
            return head._replace(body=KeywordArguments), distance
        if tagged := (
            yield from find_tagged_body(
                buffer, grammar, self._tools, head, prefix, distance, has_tags
            )
        ):
            if tagged.first_key and has_tags and "\n" in whitespace:  # a bare value starts a line
                distance = header_length + whitespace.index("\n") + 1
            return tagged, distance
        is_empty = yield from buffer.peek_match(_compile_terminator(grammar), distance)
        return (head, distance) if is_empty else None

    def _is_name_prefix(self) -> Reader[bool]:
        """Buffer a word only for as long as it is the start of a tool's name."""
        buffer = self._buffer
        while word := _WORD.match(buffer.text, buffer.position):
            if not self._tools.is_name_prefix(word[0]):
                return False
            if word.end() < len(buffer.text):
                return True
            yield
        return self._tools.is_name_prefix(buffer.text[buffer.position])


def _list_attempts(syntaxes: list[Syntax]) -> Iterable[tuple[bool, Syntax, Template]]:
    for is_exact in (True, False):
        for syntax in syntaxes:
            for header in syntax.headers:
                if is_exact or not header.is_bare:
                    yield is_exact, syntax, header


def _is_headerless(syntax: Syntax, body: type) -> bool:
    return not syntax.headers and isinstance(syntax.arguments, body)


def _suggests_call(prefix: CallPrefix) -> bool:
    """Whether a name may start a call here although the format has no such syntax."""
    return prefix.marker is Marker.HINTED or (prefix.in_list and prefix.has_no_preceding_prose)
