"""Read `(key=value, ...)`. Nothing is evaluated."""

import json

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, Lookahead, Reader
from ..errors import MalformedError, ParseError, TruncatedError
from ..events import Reason, Repair
from ..values.patterns import StringContext
from ..values.strings import STRING_START
from .json_arguments import JsonArgumentsReader

_PART_OF_EXPRESSION = Lookahead(
    r"\.[A-Za-z_]|\]\(|[\"'(]| {1,8}+(?:for \w{1,32}+(?:,| in )|[+*|=])"
)
_UNPACKED_DICT = Lookahead(r"\*\*\{")
_SENTENCE_CONTINUES = Lookahead(" {1,8}+[a-z]{1,32}+[ ,.]")
_CLOSING_PARENTHESIS = Lookahead(rf",?{WS}\)")


class KeywordArgumentsReader(JsonArgumentsReader):
    brackets = "()"
    is_python = True

    def _read_body(self) -> Reader[None]:
        buffer, call, values = self.buffer, self.call, self.values
        buffer.position += 1
        yield from values.skip_whitespace()
        if buffer.text[buffer.position] == "*" and (yield from buffer.peek_match(_UNPACKED_DICT)):
            buffer.position += 2
        if buffer.text[buffer.position] == "{":
            call.add_repair(Repair.ENVELOPE)
            yield from self._read_arguments()
            yield from self._read_closing_parenthesis()
        elif (key := self._get_only_key()) and (yield from buffer.peek_match(STRING_START)):
            call.add_repair(Repair.ENVELOPE)
            call.write("{")
            call.add_key(key)
            schema = call.schema.get_member(key)
            yield from values.read_value(schema, StringContext.KEYWORD, call.write)
            yield from self._read_closing_parenthesis()
        else:
            call.write("{")
            yield from values.read_members(call.schema, ")", call.write, call.keys)
        call.close_arguments()
        if len(set(call.keys)) < len(call.keys):
            self._check_repeated_keys()
        if (yield from buffer.peek_match(_PART_OF_EXPRESSION)):
            raise MalformedError("it is part of an expression")
        is_bare = not (call.prefix.is_marked or call.prefix.in_list)
        if is_bare and (yield from buffer.peek_match(_SENTENCE_CONTINUES)):
            raise ParseError(Reason.ILLUSTRATION, "it is part of a sentence")

    def _get_only_key(self) -> str | None:
        """An unnamed value is unambiguous if the call is marked and the tool has one parameter."""
        declared = self.call.schema.list_declared_keys() if self.call.prefix.is_marked else []
        return declared[0] if len(declared) == 1 else None

    def _read_closing_parenthesis(self) -> Reader[None]:
        buffer = self.buffer
        yield from self.values.skip_whitespace()
        if not (yield from buffer.consume_match(_CLOSING_PARENTHESIS)):
            self._outer_bracket_count = 1
            if buffer.text[buffer.position] == EOF:
                raise TruncatedError
            raise MalformedError("an argument has no name")

    def _check_repeated_keys(self) -> None:
        arguments = self.call.arguments.get_text() + "}"
        pairs = json.loads(arguments, object_pairs_hook=tuple, parse_int=str.encode)
        values_by_key = dict(pairs)
        if any(values_by_key[key] != value for key, value in pairs):
            raise MalformedError("an argument is given twice, with different values")
        self.call.add_repair(Repair.ENVELOPE)
