"""Read a value in the syntax of JSON or Python, with repairs, and write it as JSON.

Valid text is copied, white space and digits included. Nothing is evaluated: a name or an operator
makes the value unreadable.
"""

import re
from contextlib import suppress

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, WHITESPACE, InputBuffer, Lookahead, Reader
from ..errors import MalformedError, ParseError, TruncatedError
from ..events import Reason, Repair
from ..options import Finish, ParseOptions
from ..schema import ANY, Schema
from .coercion import coerce_string
from .escapes import decode_string
from .output import ArgumentBuffer, Write
from .patterns import COMMENT_START, StringContext, ValuePatterns
from .scalars import convert_scalar
from .strings import STRING_START, StringReader
from .valid_json import MAX_DEPTH, read_valid_json

_JSON_WHITESPACE = re.compile(r"[ \t\r\n]*")
_SCALAR = re.compile(r"[\w.+-]*", re.ASCII)
_BARE_KEY = re.compile(rf"[^\x00-#%-,/:-@\[\]^`{{-\x7f{EOF}]*")  # words, and any of $ . - \\
_COMMENT_START = Lookahead(COMMENT_START)
_REST_OF_LINE = re.compile(rf"[^\n{EOF}]*")
_UP_TO_ASTERISK = re.compile(rf"[^*{EOF}]*")
_COMMENT_END = Lookahead(r"\*/")
_OPENING_BRACE = Lookahead(rf"{WS}\{{")
_CLOSING_BRACE = Lookahead(rf"{WS}\}}")
_LIST_FINISHED = Lookahead(rf"[}})]{{0,8}}+\]\)?{WS}{EOF}")
# An array lacks its closer, but the arguments and the call have theirs.
_CALL_FINISHED = Lookahead(rf"\}}\}}{WS}(?:\]|[,;]{WS}\{{)")
_SET = Lookahead(
    rf"""\{{{WS}(?:"[^"\\\n]{{0,64}}+"|'[^'\\\n]{{0,64}}+'|[\d.-]{{1,32}}+){WS}[,}}]"""
)
_CLOSERS = {"{": "}", "[": "]", "(": ")"}


class ValueReader(StringReader):
    """Reads the values of one call, and records the repairs that they needed."""

    def __init__(
        self,
        buffer: InputBuffer,
        patterns: ValuePatterns,
        options: ParseOptions,
        is_python: bool = False,
        outer_depth: int = 0,
    ) -> None:
        super().__init__(buffer, patterns, is_python)
        self.options = options
        self.open_closers = [""] * outer_depth
        """The closer of each open bracket, outermost first."""
        self.has_missing_closers = False
        self.has_comments = False
        self.has_bare_keys = False
        """Whether bare keys are the format's own syntax."""

    def skip_whitespace(self) -> Reader[str]:
        """Skip white space and comments, and return the white space before the first comment."""
        buffer = self.buffer
        if buffer.text[buffer.position : buffer.position + 1] not in " \t\r\n/#":
            return ""
        whitespace = yield from buffer.consume_run(_JSON_WHITESPACE)
        while buffer.text[buffer.position] in "/#":
            comment = yield from buffer.peek_match(_COMMENT_START)
            if comment is None or (self.is_python and comment[0] != "#"):
                break
            self.repairs.add(Repair.COMMENTS)
            self.has_comments = True
            buffer.position = comment.end()
            if comment[0] != "/*":
                yield from buffer.consume_run(_REST_OF_LINE)
            else:
                yield from self._skip_block_comment()
            yield from buffer.consume_run(_JSON_WHITESPACE)
            whitespace = whitespace or " "
        return whitespace

    def read_value(self, schema: Schema, context: StringContext, write: Write) -> Reader[None]:
        """Read the value whose first character is at the cursor."""
        buffer = self.buffer
        character = buffer.text[buffer.position]
        if character in "{[(":
            write((yield from self.read_container(schema, write)))
        elif character in "\"'rRfu" and (start := (yield from buffer.peek_match(STRING_START))):
            if schema.coercion_types:
                string = ArgumentBuffer()
                yield from self.read_string(start, context, string.write)
                write(self.coerce(string.get_text(), schema))
            else:
                yield from self.read_string(start, context, write)
        else:
            token = yield from buffer.consume_run(_SCALAR)
            if buffer.text[buffer.position] == EOF and self.open_closers:
                raise TruncatedError
            scalar = convert_scalar(token)
            if scalar is None:
                raise MalformedError("a value is not a literal")
            if scalar != token and not self.is_python:
                self.repairs.add(Repair.LITERALS)
            write(scalar)

    def read_container(
        self, schema: Schema, write: Write, keys: list[str] | None = None
    ) -> Reader[str]:
        """Write an object or array up to its closer, and return that. Append its keys to `keys`."""
        buffer = self.buffer
        opener = buffer.text[buffer.position]
        if opener != "(" and (closer := self._copy_valid_json(schema, write, keys)):
            return closer
        may_be_set = self.is_python and keys is None
        if opener == "{" and not (may_be_set and (yield from buffer.peek_match(_SET))):
            brace_count = yield from self.read_opening_braces()
            buffer.position -= 1
            if brace_count == 1 or not self._copy_valid_json(schema, write, keys):
                buffer.position += 1
                write("{")
                yield from self.read_members(schema, "}", write, [] if keys is None else keys)
            while brace_count > 1 and (yield from buffer.consume_match(_CLOSING_BRACE)):
                brace_count -= 1
            return "}"
        if opener == "(" and not self.is_python:
            self.repairs.add(Repair.LITERALS)
        buffer.position += 1
        write("[")
        yield from self.read_members(schema, _CLOSERS[opener], write, None)
        return "]"

    def read_opening_braces(self) -> Reader[int]:
        self.buffer.position += 1
        brace_count = 1
        while brace_count < 4 and (yield from self.buffer.consume_match(_OPENING_BRACE)):
            self.repairs.add(Repair.DOUBLED_BRACES)
            brace_count += 1
        return brace_count

    def read_members(
        self, schema: Schema, closer: str, write: Write, keys: list[str] | None
    ) -> Reader[None]:
        """Read from after an opening bracket through its closer. Without `keys` it is an array."""
        buffer = self.buffer
        self.open_closers.append(closer)
        if len(self.open_closers) > MAX_DEPTH:
            raise ParseError(Reason.TOO_DEEP, f"the arguments are nested over {MAX_DEPTH} deep")
        count = 0
        while True:
            before = yield from self.skip_whitespace()
            after = None  # the white space after a comma
            if count and buffer.text[buffer.position] == ",":
                buffer.position += 1
                after = yield from self.skip_whitespace()
            character = buffer.text[buffer.position]
            if character == closer:
                if closer == ")" and keys is None and count == 1 and after is None:
                    raise MalformedError("a value is an expression")
                if after is not None and not self.is_python:
                    self.repairs.add(Repair.COMMAS)
                buffer.position += 1
                write(before)
                break
            if count and (yield from self._supply_closer(character, keys, after is not None)):
                break
            if character == EOF:
                raise TruncatedError
            if after is not None:
                write(f"{before},{after}")
            elif count:
                self._check_missing_comma(character, before, keys is not None)
                write("," + before)
            else:
                write(before)
            if keys is None:
                context = StringContext.TUPLE if closer == ")" else StringContext.ARRAY
                yield from self.read_value(schema.get_item(count), context, write)
            else:
                key = yield from self.read_key(write, is_keyword=closer == ")")
                keys.append(key)
                context = StringContext.KEYWORD if closer == ")" else StringContext.OBJECT
                yield from self.read_value(schema.get_member(key), context, write)
            count += 1
        self.open_closers.pop()

    def read_key(self, write: Write, is_keyword: bool = False) -> Reader[str]:
        """Read a key, its colon and the white space up to its value."""
        buffer = self.buffer
        is_quoted = buffer.text[buffer.position] in "\"'"
        if is_quoted:
            pieces: list[str] = []
            start = yield from buffer.peek_match(STRING_START)
            assert start is not None
            yield from self.read_string(start, StringContext.KEY, pieces.append)
            json_key = "".join(pieces)
            key = decode_string(json_key)
        else:
            key = (yield from buffer.consume_run(_BARE_KEY)).replace("\\", "")
            json_key = f'"{key}"'
        before = yield from self.skip_whitespace()
        character = buffer.text[buffer.position]
        if character == EOF:
            raise TruncatedError
        if character not in ":=" or not (is_quoted or key):
            raise MalformedError("an argument has no name")
        if not is_keyword and (character == "=" or not (is_quoted or self.has_bare_keys)):
            self.repairs.add(Repair.BARE_KEYS)
        buffer.position += 1
        after = yield from self.skip_whitespace()
        write(f"{json_key}: " if is_keyword else f"{json_key}{before}:{after}")
        return key

    def is_call_finished(self) -> Reader[bool]:
        """Whether a closing marker is next. If so, the missing closers count as supplied."""
        buffer = self.buffer
        match = yield from buffer.peek_match(self.patterns.finished)
        if match is None and self.is_python:
            match = yield from buffer.peek_match(_LIST_FINISHED)
        elif match is None and len(self.open_closers) == 2:
            match = yield from buffer.peek_match(_CALL_FINISHED)
        return match is not None and self._record_missing_closer()

    def coerce(self, json_string: str, schema: Schema) -> str:
        """Return a JSON string as the type that `schema` requires, or else unchanged."""
        if self.options.settings.strict:
            return json_string
        value = coerce_string(decode_string(json_string), schema, self.parse_container)
        if value is None:
            return json_string
        self.repairs.add(Repair.TYPES)
        return value

    def parse_container(
        self, text: str, schema: Schema, keys: list[str] | None = None
    ) -> str | None:
        """Return as JSON a text that is one container and nothing else.

        With `keys` it is the call's arguments, so its repairs are the call's.
        """
        parser = ContainerParser(self, schema, keys)
        value = parser.finish(text)
        if value and keys is not None:
            self.repairs |= parser.repairs
        return value

    def _copy_valid_json(self, schema: Schema, write: Write, keys: list[str] | None) -> str:
        """Like `read_container`, for one that needs no repair. For any other, do nothing."""
        buffer = self.buffer
        text, start = buffer.text, buffer.position
        if self.is_python or not self.options.uses_fast_paths or not buffer.can_speculate():
            return ""
        schema = ANY if self.options.settings.strict else schema
        value, end = read_valid_json(text, start, schema, keys, MAX_DEPTH - len(self.open_closers))
        if value is None:
            buffer.record_failed_speculation(end - start)
            return ""
        buffer.position = end
        write(value[:-1])
        return value[-1]

    def _supply_closer(
        self, character: str, keys: list[str] | None, follows_comma: bool
    ) -> Reader[bool]:
        """Whether the innermost container has ended without its closer."""
        if character == EOF:
            is_outermost = keys is not None and len(self.open_closers) == 1
            is_normal = self.buffer.finish is Finish.NORMAL and not follows_comma
            return is_outermost and is_normal and self._record_missing_closer()
        if character in "<`[]})" and (yield from self.is_call_finished()):
            return True
        ends_parent_array = character == "]" and self.open_closers[-2:] == ["]", "}"]
        return ends_parent_array and self._record_missing_closer()

    def _record_missing_closer(self) -> bool:
        # A comment may have hidden more than the closers.
        if self.has_comments:
            return False
        self.repairs.add(Repair.CLOSERS)
        self.has_missing_closers = True
        return True

    def _check_missing_comma(self, character: str, whitespace: str, in_object: bool) -> None:
        """Refuse neighbours that could be one expression, such as `1 -2` or `"a"[0]`."""
        if in_object:
            starts_word = character.isalpha() or character == "_"
            is_separate = character in "\"'" or (bool(whitespace) and starts_word)
        else:
            starts_item = character in "\"'[" or character.isalnum()
            is_separate = character == "{" or (bool(whitespace) and starts_item)
            is_separate = (is_separate or "\n" in whitespace) and not self.is_python
        if not is_separate:
            raise MalformedError("a value is followed by neither a comma nor a closer")
        self.repairs.add(Repair.COMMAS)

    def _skip_block_comment(self) -> Reader[None]:
        buffer = self.buffer
        while True:
            yield from buffer.consume_run(_UP_TO_ASTERISK)
            if buffer.text[buffer.position] == EOF:
                return
            if (yield from buffer.consume_match(_COMMENT_END)):
                return
            buffer.position += 1


class ContainerParser:
    """Converts a text that should be one container and nothing else, in one piece or in several."""

    def __init__(self, outer: ValueReader, schema: Schema, keys: list[str] | None = None) -> None:
        self._buffer = InputBuffer()
        self._output = ArgumentBuffer()
        self._value: str | None = None
        depth = len(outer.open_closers) if keys is None else 0
        reader = ValueReader(self._buffer, outer.patterns, outer.options, outer_depth=depth)
        self.repairs = reader.repairs
        self._steps = self._read(reader, schema, keys)

    def feed(self, text: str, finish: Finish | None = None) -> None:
        """The first piece must start with the opening bracket."""
        if self._steps.gi_frame:  # type: ignore[attr-defined]
            self._buffer.discard_consumed()
            self._buffer.append(text, finish)
            next(self._steps, None)

    def finish(self, text: str) -> str | None:
        self.feed(text, Finish.UNKNOWN)
        return self._value

    def _read(self, reader: ValueReader, schema: Schema, keys: list[str] | None) -> Reader[None]:
        buffer, output = self._buffer, self._output
        with suppress(ParseError):
            output.write((yield from reader.read_container(schema, output.write, keys)))
            yield from buffer.consume_run(WHITESPACE)
            if buffer.text[buffer.position] == EOF:
                self._value = output.get_text()
