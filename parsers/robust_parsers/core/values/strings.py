"""Read a quoted string, and decide which quote ends it.

A quote ends the string if what follows is legal there, so valid JSON has its exact interpretation.
Otherwise it may open a pair of inner quotes, or be an inch mark or an apostrophe. A lost quote
therefore finds no partner, and the string runs into a closing marker or the end of the output.
"""

import re
from enum import Enum

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, InputBuffer, Lookahead, Reader
from ..errors import MalformedError, ParseError, TruncatedError
from ..events import Repair
from .escapes import StringDecoder
from .output import Write
from .patterns import StringContext, ValuePatterns

STRING_START = Lookahead(r"""([rRfu]?)("{3}|'{3}|"|')([A-Za-z]:\\)?""")

_EXPRESSION = Lookahead(rf"""\+|\s{WS}[+*%]|\.\w{{1,32}}+\(|\s{WS}(?:if |or |["'])""")
_TWO_MORE_QUOTES = {quote: Lookahead(quote * 2) for quote in "\"'"}
_BEFORE_OPENING_QUOTE = frozenset(" \t\n([{=:,<>/|&-")
_CLOSERS_THEN_NEWLINE = re.compile(r"[}\])][ \t\r]*\n[\s`]*\Z")
_CLOSERS = re.compile(r"[}\])][\s`]*\Z")
_KEY_BEFORE_QUOTE = re.compile(r""",\s*["']?([\w.-]+)["']? ?[:=] ?[\[{]?["']\Z""")
_PLACEHOLDER = re.compile("[{}]")
_LOST_QUOTE = "a string has lost its closing quote"


class _QuoteRole(Enum):
    CLOSING = "it ends the string"
    OPENING = "it opens a pair of inner quotes"
    LONE = "it is an inch mark or an apostrophe"


class StringReader:
    def __init__(self, buffer: InputBuffer, patterns: ValuePatterns, is_python: bool) -> None:
        self.buffer = buffer
        self.patterns = patterns
        self.is_python = is_python
        """Whether the call is in Python's syntax, where Python's spellings need no repair."""
        self.repairs: set[Repair] = set()
        self.in_string = False
        self.has_inner_quotes = False
        self.inner_keys: set[str] = set()
        """The words inside strings that stand before an inner quote as a key does."""

    def read_string(
        self, start: re.Match[str], context: StringContext, write: Write
    ) -> Reader[None]:
        """Read the string that `start` has matched, and write it as JSON."""
        prefix, quotes, _ = start.groups()
        is_python = self.is_python or quotes != '"' or bool(prefix)
        if is_python and not self.is_python:
            self.repairs.add(Repair.SINGLE_QUOTES)
        decoder = StringDecoder(write, self.repairs, is_python)
        self.buffer.position = start.end(2)
        write('"')
        self.in_string = True
        try:
            decoder.close((yield from self._read_content(start, context, decoder)))
        except ParseError:
            decoder.abort()
            raise
        write('"')
        self.in_string = False

    def _read_content(
        self, start: re.Match[str], context: StringContext, decoder: StringDecoder
    ) -> Reader[bool]:
        """Read through the closing quote, and return whether there were inner quotes."""
        buffer = self.buffer
        prefix, quotes, drive = start.groups()
        quote, is_raw = quotes[0], prefix in ("r", "R")
        add = decoder.add
        match_run = self.patterns.get_run_matcher(quote, bool(drive) and not is_raw)
        in_pair = has_inner_quotes = is_multiline = is_past_call = False
        tag_depth = 0
        while True:
            text, position = buffer.text, buffer.position
            end = buffer.position = match_run(text, position).end()  # type: ignore[union-attr]
            if end > position:
                piece = text[position:end]
                is_multiline = is_multiline or "\n" in piece
                if prefix == "f" and (brace := _PLACEHOLDER.search(piece)):
                    add(piece[: brace.start()])
                    buffer.position = position + brace.start()
                    raise MalformedError("a string has a placeholder")
                add(piece.replace("\\", "\\\\") if is_raw else piece)
                if not buffer.finish and (len(text) - end < 8 or text[end] == "<"):
                    decoder.flush()
                continue
            character = text[end : end + 1]
            if character == quote:
                buffer.position += 1
                if len(quotes) == 3:
                    if (yield from buffer.consume_match(_TWO_MORE_QUOTES[quote])):
                        return False
                elif in_pair:
                    in_pair = False
                    self._record_inner_quote()
                else:
                    role = yield from self._classify_quote(quote, context, has_inner_quotes)
                    if role is _QuoteRole.CLOSING:
                        return has_inner_quotes
                    if is_past_call:
                        raise MalformedError(_LOST_QUOTE)
                    has_inner_quotes, in_pair = True, role is _QuoteRole.OPENING
                    self._record_inner_quote()
                add(quote)
            elif character == "<":
                tag = yield from buffer.peek_match(self.patterns.call_tag)
                if tag and tag["start"]:
                    tag_depth += 1
                elif tag and (tag_depth := tag_depth - 1) < 0:
                    before = buffer.get_lookbehind()
                    ending = _CLOSERS if has_inner_quotes else _CLOSERS_THEN_NEWLINE
                    if (has_inner_quotes or is_multiline) and ending.search(before):
                        raise MalformedError(_LOST_QUOTE)
                    is_past_call = is_past_call or bool(_CLOSERS.search(before))
                buffer.position += 1
                add(character)
            elif text.startswith("\\" + quote, end):
                buffer.position += 2
                continuation = self.patterns.after_string[context]
                if decoder.is_unescaped_path() and (yield from buffer.peek_match(continuation)):
                    add("\\\\")
                    return has_inner_quotes
                add("\\" + quote)
            elif EOF in text[end : end + 2]:
                buffer.position = text.index(EOF, end)
                raise TruncatedError
            else:
                yield

    def _record_inner_quote(self) -> None:
        self.repairs.add(Repair.INNER_QUOTES)
        self.has_inner_quotes = True
        before = self.buffer.get_lookbehind()
        if before.endswith("'\\''"):
            raise MalformedError("a string is quoted both as in Python and as in a shell")
        if key := _KEY_BEFORE_QUOTE.search(before):
            self.inner_keys.add(key[1])

    def _classify_quote(
        self, quote: str, context: StringContext, has_inner_quotes: bool
    ) -> Reader[_QuoteRole]:
        """Classify the quote just consumed, when no pair is open."""
        buffer = self.buffer
        if context is StringContext.KEY:
            return _QuoteRole.CLOSING
        after = yield from buffer.peek_character()
        before = buffer.text[buffer.position - 2]
        role = _QuoteRole.CLOSING
        if quote == "'" and before.isalnum():
            role = _QuoteRole.LONE if after.isalpha() or after == " " else role
        elif before.isdigit():
            role = _QuoteRole.LONE if after.isalpha() or after in " ,.)" else role
        elif (
            before in _BEFORE_OPENING_QUOTE
            or after.isalnum()
            or after == "{"
            or before == after == quote
        ):
            role = _QuoteRole.OPENING
        if role is _QuoteRole.CLOSING:
            return role
        if (yield from buffer.peek_match(self.patterns.after_string[context])):
            return _QuoteRole.CLOSING
        if not has_inner_quotes and (yield from buffer.peek_match(_EXPRESSION)):
            return _QuoteRole.CLOSING
        return role
