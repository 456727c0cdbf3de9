"""Read values whose keys may be bare, and whose strings stand unescaped between two tokens."""

import re
from functools import lru_cache

from ...formats.spec import JsonArguments
from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, InputBuffer, Lookahead, Reader
from ..errors import MalformedError, TruncatedError
from ..events import Repair
from ..grammar import compile_trigger
from ..options import Finish, ParseOptions
from ..schema import Schema
from .escapes import escape_text
from .output import ArgumentBuffer, Write
from .patterns import StringContext, ValuePatterns
from .reader import ValueReader
from .scalars import convert_scalar

_BARE_WORD = Lookahead(rf"""([^\s"',:=<>(){{}}\[\]{EOF}]{{1,256}}+){WS}[,}}\])]""")


class _DelimiterPatterns:
    def __init__(self, delimiter: str, terminator: str) -> None:
        token = re.escape(delimiter)
        self.delimiter = Lookahead(token)
        self.key = Lookahead(rf"{token}([^\n<{EOF}]{{1,256}}+){token}{WS}:{WS}")
        self.unopened = Lookahead(rf"([^\n<:{{}}{EOF}]{{1,256}}+){token}{WS}[,}}\])]")
        # `}` and the call's closer at the end of the output, where the delimiter should be.
        self.unclosed = Lookahead(rf"\}}(?:{WS}{terminator}){{1,2}}{WS}{EOF}")
        self.trigger = compile_trigger("", [delimiter, "}<"])


_compile_patterns = lru_cache(maxsize=256)(_DelimiterPatterns)


def _has_array_syntax(text: str) -> bool:
    """Whether `text` closes an array, or ends where an item starts, and so is not one string."""
    return text.count("]") > text.count("[") or text.rstrip().endswith((",", "["))


class DelimitedValueReader(ValueReader):
    def __init__(
        self,
        buffer: InputBuffer,
        patterns: ValuePatterns,
        options: ParseOptions,
        is_python: bool,
        syntax: JsonArguments,
    ) -> None:
        super().__init__(buffer, patterns, options, is_python)
        self.has_bare_keys = syntax.bare_keys
        self._delimiter = syntax.string_delimiter or EOF * 8  # which never matches
        self._delimited = _compile_patterns(self._delimiter, patterns.terminator)

    def read_key(self, write: Write, is_keyword: bool = False) -> Reader[str]:
        buffer = self.buffer
        if buffer.text[buffer.position] == self._delimiter[0]:
            key = yield from buffer.consume_match(self._delimited.key)
            if key:
                write(f'"{escape_text(key[1])}":')
                return key[1]
        return (yield from super().read_key(write, is_keyword))

    def read_value(self, schema: Schema, context: StringContext, write: Write) -> Reader[None]:
        buffer = self.buffer
        if (yield from buffer.consume_match(self._delimited.delimiter)):
            if schema.coercion_types:
                string = ArgumentBuffer()
                yield from self._read_delimited(string.write)
                write(self.coerce(string.get_text(), schema))
            else:
                yield from self._read_delimited(write)
        elif text := (yield from self._read_undelimited(schema)):
            self.repairs.add(Repair.LITERALS)
            write(self.coerce(f'"{escape_text(text)}"', schema))
        else:
            yield from super().read_value(schema, context, write)

    def _read_delimited(self, write: Write) -> Reader[None]:
        buffer, patterns = self.buffer, self._delimited
        write('"')
        self.in_string = True
        while True:
            text, start = buffer.text, buffer.position
            trigger = patterns.trigger.search(text, start)
            buffer.position = trigger.start() if trigger else len(text)
            write(escape_text(text[start : buffer.position]))
            if trigger is None:
                yield
            elif trigger[0] == EOF:
                raise TruncatedError
            elif (yield from buffer.consume_match(patterns.delimiter)):
                break
            elif (yield from buffer.peek_match(patterns.unclosed)):
                if buffer.finish is not Finish.NORMAL:
                    raise MalformedError("a string has lost its closing delimiter")
                self.repairs.add(Repair.TAGS)
                break
            else:
                buffer.position += 1
                write(escape_text(trigger[0]))
        write('"')
        self.in_string = False

    def _read_undelimited(self, schema: Schema) -> Reader[str]:
        """Read a string that lacks its opening delimiter, or one word that lacks both."""
        buffer = self.buffer
        if buffer.text[buffer.position] in "\"'{[(":
            return ""
        unopened = yield from buffer.peek_match(self._delimited.unopened)
        if unopened and not _has_array_syntax(unopened[1]):
            buffer.position = unopened.end(1) + len(self._delimiter)
            return unopened[1]
        word = yield from buffer.peek_match(_BARE_WORD)
        if word is None or convert_scalar(word[1]) or not schema.is_typed:
            return ""
        if schema.coercion_types and not schema.lists_string(word[1]):
            return ""
        buffer.position = word.end(1)
        return word[1]

    def _check_missing_comma(self, character: str, whitespace: str, in_object: bool) -> None:
        follows_string = self.buffer.get_lookbehind().endswith(self._delimiter)
        super()._check_missing_comma(character, whitespace or " " * follows_string, in_object)
