"""Read arguments that each stand between two tags, up to the tag that closes the call."""

import re

from ..buffer import EOF, WHITESPACE, Lookahead, Reader, match_any
from ..errors import MalformedError, ParseError, TruncatedError
from ..events import Repair
from ..options import Finish
from ..values.output import DISCARD
from ..values.untyped import UntypedValueWriter
from .base import CallReader
from .tag_patterns import INCOMPLETE_TAG, compile_tag_patterns
from .tagged_value import TaggedValueReader, match_start_tag

_NEWLINE = Lookahead(r"\r?\n")


class TaggedArgumentsReader(CallReader):
    _is_at_call_end = False
    _has_crlf_layout = False

    @property
    def has_lost_structure(self) -> bool:
        return not (self._is_at_call_end or self.call.has_all_arguments)

    @property
    def may_have_overrun(self) -> bool:
        return True

    def _read_body(self) -> Reader[None]:
        buffer, call = self.buffer, self.call
        patterns = self._patterns = compile_tag_patterns(self.syntax, self.grammar)
        self._values_by_key: dict[str, str] = {}
        self._has_conflicting_values = False
        self._is_multiline = call.prefix.is_multiline
        self.closing_text = patterns.call_ends[0]
        call.write("{")
        has_end_tag = yield from self._read_first_argument()
        while True:
            yield from buffer.consume_run(WHITESPACE)
            if (yield from buffer.peek_match(patterns.own_closer)):
                break
            if start := (yield from match_start_tag(buffer, patterns)):
                has_end_tag = yield from self._read_argument(*start)
                continue
            call.add_repair(Repair.TAGS)
            if (yield from buffer.consume_match(patterns.surplus_end)):
                if not has_end_tag:
                    raise MalformedError("an end tag follows an argument that had none")
            elif (
                start_tag := (yield from buffer.peek_match(patterns.unopened_start))
            ) and start_tag["key"]:
                has_end_tag = yield from self._read_argument(start_tag, is_exact=False)
            elif (yield from self._has_ended()):
                break
            elif stray := (yield from buffer.peek_match(patterns.stray_line)):
                self.stray_text += stray[1]
                buffer.position = stray.end(1)
            else:
                raise MalformedError("there is text between its arguments")
        if self._has_conflicting_values:
            self._is_at_call_end = True
            raise MalformedError("an argument is given twice, with different values")
        if self._has_absorbed_argument():
            self._is_at_call_end = True
            raise MalformedError("a required argument is inside the value of another")

    def _has_absorbed_argument(self) -> bool:
        """Whether a missing key follows an end tag in a value, as after a garbled start tag."""
        end_tag, values_by_key = self._patterns.end_tag, self._values_by_key
        values = [value for value in values_by_key.values() if end_tag in value]
        missing_keys = values and self.call.schema.get_required_keys() - values_by_key.keys()
        if not missing_keys:
            return False
        pattern = rf"{re.escape(end_tag)}[\s\S]{{0,48}}?{match_any(missing_keys)}"
        return any(re.search(pattern, value) for value in values)

    def _read_first_argument(self) -> Reader[bool]:
        """Read an argument that lacks its start tag. The header's reader has found its key."""
        key = self.first_key
        if not key:
            return True
        self.call.add_repair(Repair.TAGS)
        if (yield from self.buffer.consume_match(self._patterns.unopened_start)):
            return (yield from self._read_value(key, None, has_line_layout=False))
        self.may_be_mention = True
        has_end_tag = yield from self._read_value(key, None, has_line_layout=True)
        if any(marker in self._values_by_key[key] for marker in self.grammar.call_starts):
            raise MalformedError("another call starts where its first argument belongs")
        return has_end_tag

    def _read_argument(self, start: re.Match[str], is_exact: bool) -> Reader[bool]:
        """Read an argument, and return whether it had an end tag."""
        buffer = self.buffer
        buffer.position = start.end()
        if not is_exact:
            self.call.add_repair(Repair.TAGS)
        has_newline = start[0].endswith("\n")
        if self._patterns.trims_newline and not has_newline:
            newline = yield from buffer.consume_match(_NEWLINE)
            has_newline = newline is not None
            self._has_crlf_layout = newline is not None and newline[0] == "\r\n"
        elif self._patterns.has_tags_after_key and self.call.prefix.is_multiline and not is_exact:
            yield from buffer.consume_match(_NEWLINE)  # it stood before the missing tag
        if self._patterns.has_tags_after_key and is_exact:
            self._is_multiline = "\n" in start[0]
        elif self._patterns.has_tags_after_key:
            yield from buffer.consume_match(self._patterns.misspelled_opener)
        if not (has_newline or self.call.keys or self.call.prefix.is_multiline):
            # A sentence that mentions the tags goes on with a space.
            self.may_be_mention = (yield from buffer.peek_character()) == " "
        is_string = start.groupdict().get("is_string")
        return (yield from self._read_value(start["key"].strip(), is_string, has_newline))

    def _read_value(self, key: str, is_string: str | None, has_line_layout: bool) -> Reader[bool]:
        call, patterns, values_by_key = self.call, self._patterns, self._values_by_key
        is_repeated = key in values_by_key
        if not is_repeated:
            call.add_key(key)
        schema = call.schema.get_member(key)
        if is_string is None and patterns.has_type_attribute and not schema.is_typed:
            is_string = "false"
        writer = UntypedValueWriter(
            DISCARD if is_repeated else call.write, schema, self.values, is_string
        )
        reader = TaggedValueReader(
            self.buffer, call, patterns, key, values_by_key, has_line_layout, self._is_multiline
        )
        try:
            value = yield from reader.read(writer.add_prefix)
        except ParseError:
            writer.abort(reader.get_text())
            self._is_at_call_end = reader.is_at_call_end
            raise
        if patterns.trims_newline and value.endswith("\n"):
            # A carriage return is layout only where the model writes its tags with one.
            value = value[: -2 if self._has_crlf_layout and value.endswith("\r\n") else -1]
        writer.close(value)
        if is_repeated:
            call.add_repair(Repair.TAGS)
        self._has_conflicting_values |= values_by_key.setdefault(key, value) != value
        return reader.has_end_tag

    def _has_ended(self) -> Reader[bool]:
        """Whether the call ends at the cursor although its own closing tag is not there."""
        buffer, patterns = self.buffer, self._patterns
        if ending := (yield from buffer.peek_match(patterns.other_ending)):
            buffer.position = max(buffer.position, ending.end("garbled"))
        elif rest := (yield from buffer.peek_match(INCOMPLETE_TAG)):
            is_normal_end = rest[0] == EOF and buffer.finish is Finish.NORMAL
            buffer.position = rest.end() - 1
            if not (is_normal_end and self.call.is_offered and self.call.has_required_keys()):
                raise TruncatedError
        elif not (yield from buffer.peek_match(patterns.next_call)):
            return False
        if not self.call.has_required_keys():
            self._is_at_call_end = True
            raise MalformedError("it lacks both its closing tag and a required argument")
        return True
