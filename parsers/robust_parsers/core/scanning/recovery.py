"""Find the end of something that is not a call, so that nothing quoted in it is taken for one."""

import re

from ..buffer import EOF, Lookahead, Reader
from ..calls.policy import UNLIMITED, Reject
from ..errors import ParseError
from ..events import Reason, Refusal
from ..grammar import is_wrapper_tag
from ..readers.base import CallReader
from ..values.output import DISCARD
from ..values.patterns import StringContext
from ..values.strings import STRING_START, StringReader
from .context import ScanContext

IN_JSON_STRING = Reject(Reason.QUOTED, "it is in a string of other JSON")

_STRUCTURE = (*"\"'{}[]()<>`",)
_NEWLINE = Lookahead(r"\r?\n")
_CALL_AFTER_MARKER = Lookahead(r"(?:\\n| )?[\[{]|[\w.-]{1,64}+[<>\[{]")
_ESCAPE = Lookahead(rf"\\[^\n{EOF}]?")
_BEFORE_STRING = re.compile(r"[\[{(,:=+]\s*[rf]?\Z")
_CLOSERS = re.compile(r"[}\])]\s*\Z")
_LAST_CLOSERS = re.compile(r"(?:\}\}|[})]\])[ \t\r]*\Z")
_QUOTE_BEFORE = re.compile(r"""["']\s*\Z""")
_NOT_BOUNDARIES = ("bracket", "tag", "control")


def skip_failed_call(
    context: ScanContext, reader: CallReader, reason: Reason | None
) -> Reader[None]:
    """Emit the rest of a call whose reader stopped before its end."""
    buffer, depth = context.buffer, reader.open_bracket_count
    follows_string = _QUOTE_BEFORE.search(buffer.get_lookbehind()) and (
        (yield from buffer.peek_character()) not in "+*%"
    )
    is_misquoted = depth and (follows_string or reader.values.has_inner_quotes)
    if reason is Reason.UNREADABLE and reader.brackets and (depth or reader.may_have_overrun):
        context.blocks.record_broken_value()
    if reason is None and not reader.closing_text and not reader.has_lost_structure:
        yield from skip_balanced(context, depth + reader.call.prefix.bracket_count)
    elif reason is Reason.TOO_DEEP or reader.has_lost_structure or is_misquoted:
        yield from _skip_to_closing_token(context, has_brackets=bool(reader.brackets))
    else:
        yield from skip_balanced(context, depth, reader.values)


def skip_balanced(
    context: ScanContext, depth: int, strings: StringReader | None = None
) -> Reader[None]:
    """Emit text until `depth` brackets have closed. Without `strings` it is ordinary JSON."""
    buffer, is_prose = context.buffer, strings is None
    trigger = context.grammar.compile_quoted_trigger(_STRUCTURE)
    while depth and (character := (yield from context.emit_until(trigger, is_prose))) != EOF:
        if _is_boundary((yield from context.peek_token())):
            break
        if character not in "\"'" or not _BEFORE_STRING.search(buffer.get_lookbehind()):
            depth += (character in "{[(") - (character in "}])")
            context.emit_text(1, is_prose)
        elif strings is None:
            yield from _skip_string(context, character)
        else:
            start = yield from buffer.peek_match(STRING_START)
            assert start is not None
            try:
                yield from strings.read_string(start, StringContext.UNKNOWN, DISCARD)
            except ParseError:
                yield from _skip_to_closing_token(context, has_brackets=True)
                return
    if depth:
        context.emitter.add_prose_length(UNLIMITED)


def _skip_to_closing_token(context: ScanContext, has_brackets: bool) -> Reader[None]:
    """Emit the rest of a call without following its strings and brackets."""
    buffer, grammar = context.buffer, context.grammar
    depth, trigger = 0, grammar.recovery_trigger_pattern
    while (character := (yield from context.emit_until(trigger, is_prose=False))) != EOF:
        token = yield from context.peek_token()
        kind = token.lastgroup if token else None
        if kind == "reasoning_end" and context.blocks.reasoning:
            return
        ends_brackets = has_brackets and not depth
        if character == "\n" and ends_brackets and _LAST_CLOSERS.search(buffer.get_lookbehind()):
            return
        length = 1
        if token and _is_boundary(token):
            length = len(token[0])
            is_closing = kind == "closer" or (kind == "closing_tag" and has_brackets)
            if (is_closing and not depth) or (
                ends_brackets and _CLOSERS.search(buffer.get_lookbehind())
            ):
                return
            is_opening = grammar.markers.get(token[0]) or token[0] in grammar.header_markers
            depth += bool(is_opening) - is_closing
        context.emit_text(length, is_prose=False)


def _is_boundary(token: re.Match[str] | None) -> bool:
    if token is None or token.lastgroup in _NOT_BOUNDARIES:
        return False
    return token.lastgroup != "closing_tag" or is_wrapper_tag(token[0])


def _skip_string(context: ScanContext, quote: str) -> Reader[None]:
    """A string in ordinary JSON ends with its line at the latest, or at a marker that ends it."""
    buffer, grammar = context.buffer, context.grammar
    trigger = grammar.compile_quoted_trigger((quote, "\\", "\n"))
    context.emit_text(1)
    while (character := (yield from context.emit_until(trigger))) not in (quote, "\n", EOF):
        if marker := (yield from buffer.peek_match(grammar.call_start)):
            if (yield from buffer.peek_match(_NEWLINE, len(marker[0]))):
                return
            if (yield from buffer.peek_match(_CALL_AFTER_MARKER, len(marker[0]))):
                context.emitter.emit(Refusal(*IN_JSON_STRING, buffer.offset, marked=True))
        if not (yield from buffer.consume_match(_ESCAPE)):
            context.emit_text(1)
    context.emit_text(int(character == quote))
