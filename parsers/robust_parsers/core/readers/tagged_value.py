"""Find where a tagged value ends. Nothing is escaped in it, so it may hold any tag.

The exact end is an end tag that closes no start tag inside the value, and that the exact syntax
continues from. Any other tag at which the value could end is only recorded as a fallback, and the
text from there is buffered. If the output ends with no exact end, the reader rewinds to the
fallback, which is the repair. The first of these is the fallback:

| The tag                                           | The error that ending there repairs   |
|---------------------------------------------------|---------------------------------------|
| the start tag of an argument that is still due    | the end tag is missing                |
| the tags that close the call                      | the last end tag is missing           |
| an end tag that other tags of the call follow     | those tags are wrong or missing       |
| the start of another call                         | none: it makes the value ambiguous    |

One exception: an unmatched end tag in the template's layout replaces any earlier fallback.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..buffer import EOF, InputBuffer, Lookahead, Reader
from ..calls.builder import CallBuilder
from ..errors import MalformedError, TruncatedError
from ..events import Repair
from ..options import Finish
from .tag_nesting import StartTag, TagNesting
from .tag_patterns import TagPatterns
from .tagged_trimming import (
    AMBIGUOUS_TAGS,
    MAX_LAYOUT_LENGTH,
    remove_layout,
    remove_repeated_end_tag,
    remove_wrong_end_tag,
)

# At most this much of a value's end is buffered: a wrong end tag, and the start of the next tag.
_MAX_TAIL_LENGTH = 160
_NEWLINE = Lookahead(r"\r?\n")


class _Ending(NamedTuple):
    length: int  # of the value
    offset: int  # where reading goes on
    has_end_tag: bool = False
    is_ambiguous: bool = False
    needs_complete_output: bool = False  # in a truncated output it may well be quoted text


def match_start_tag(
    buffer: InputBuffer, patterns: TagPatterns
) -> Reader[tuple[re.Match[str], bool] | None]:
    """Match an argument's start tag at the cursor, and say whether it is exact."""
    for index, lookahead in enumerate(patterns.starts):
        if match := (yield from buffer.peek_match(lookahead)):
            return match, index == 0
    return None


class TaggedValueReader:
    def __init__(
        self,
        buffer: InputBuffer,
        call: CallBuilder,
        patterns: TagPatterns,
        key: str,
        seen_keys: dict[str, str],
        has_line_layout: bool,
        is_multiline: bool,
    ) -> None:
        """`has_line_layout` means that a newline followed the start tag, as the template has it.

        `is_multiline` means that the model writes each argument on a line of its own.
        """
        self._is_multiline = is_multiline
        self._buffer = buffer
        self._call = call
        self._patterns = patterns
        self._key = key
        self._seen_keys = seen_keys
        self._has_line_layout = has_line_layout
        self._parts: list[str] = []
        self._length = 0
        self._nesting = TagNesting()
        self._has_expected_start = False
        self._fallback: _Ending | None = None
        self._call_end_offset: int | None = None  # the first one outside any quoted call
        self.has_end_tag = False
        self.is_at_call_end = False
        """After an error: whether the cursor is at the end of the call."""

    def read(self, send_prefix: Callable[[str], None]) -> Reader[str]:
        """Return the value. Meanwhile pass `send_prefix` the pieces that are certain."""
        buffer, patterns, parts = self._buffer, self._patterns, self._parts
        sent_count = 0
        while True:
            text, start = buffer.text, buffer.position
            tag = patterns.find_tag(text, start)
            if tag is None and buffer.finish:
                self._consume(text.index(EOF, start) - start)
                return self._use_fallback()
            if tag is None:
                tail = patterns.find_undecided_tail(text, max(start, len(text) - _MAX_TAIL_LENGTH))
                end = tail.start() if tail else len(text)
                layout = text[max(start, end - MAX_LAYOUT_LENGTH) : end]
                self._consume(end - start - len(layout) + len(layout.rstrip()))
                if self._fallback is None and buffer.position > start:
                    send_prefix("".join(parts[sent_count:]))
                    sent_count = len(parts)
                yield
                continue
            self._consume(tag.start() - start)
            ending = yield from self._examine_tag(patterns.kinds[tag[0]])
            if ending and not any(self._nesting.calls):
                return self._end_at(ending)
            if self._fallback and (ending or not buffer.can_rewind()):
                return self._use_fallback()
            if self._fallback:
                buffer.announce_rewind()
            self._consume(len(tag[0]))

    def get_text(self) -> str:
        return "".join(self._parts)

    def _consume(self, length: int) -> None:
        if length > 0:
            buffer = self._buffer
            self._parts.append(buffer.text[buffer.position : buffer.position + length])
            buffer.position += length
            self._length += length

    def _examine_tag(self, kind: str) -> Reader[_Ending | None]:
        """Update the nesting for the tag at the cursor. Return the exact end, if this is it."""
        if kind == "end":
            return (yield from self._examine_end_tag())
        if kind == "start":
            yield from self._examine_start_tag()
        elif kind in ("header", "marker"):
            yield from self._examine_call_start(kind)
        elif self._nesting.calls and (
            yield from self._buffer.peek_match(self._patterns.own_closer)
        ):
            self._nesting.close_call()
        elif kind == "closer" and self._nesting.marker_count:
            self._nesting.close_marker()
        elif not self._nesting.calls and (ending := (yield from self._match_call_ending(0))):
            self._call_end_offset = self._call_end_offset or ending.offset
            self._record_fallback(ending)
        return None

    def _examine_end_tag(self) -> Reader[_Ending | None]:
        buffer, patterns, nesting = self._buffer, self._patterns, self._nesting
        is_in_layout = not self._has_line_layout or buffer.get_lookbehind().endswith("\n")
        tag_length = len(patterns.end_tag)
        ending = _Ending(self._length, buffer.offset + tag_length, has_end_tag=True)
        if is_in_layout:
            nesting.drop_mentions()
        is_unmatched, is_wrapped = not nesting.start_tags, bool(self._call.prefix.end_tokens)
        is_exact = yield from buffer.peek_match(
            patterns.exact_continuations[is_wrapped], tag_length
        )
        if is_unmatched and is_exact and is_in_layout:
            if self._may_be_surplus():
                raise MalformedError(AMBIGUOUS_TAGS)
            return ending
        if is_unmatched and (yield from self._precedes_unopened_argument(tag_length)):
            return ending
        continues = is_exact or (yield from buffer.peek_match(patterns.continuation, tag_length))
        if is_unmatched and is_in_layout and not nesting.calls:
            yield from self._replace_fallback(ending._replace(is_ambiguous=not continues))
            return None
        nesting.close_start_tag(is_in_sentence=not (is_in_layout or continues))
        if is_exact:
            self._discard_ambiguous_end_tag()
        if continues:
            yield from self._record_end_tag(ending, tag_length)
        return None

    def _precedes_unopened_argument(self, distance: int) -> Reader[bool]:
        start = yield from self._buffer.peek_match(self._patterns.unopened_start, distance)
        return bool(start and start["key"] and self._is_expected_key(start["key"].strip()))

    def _replace_fallback(self, ending: _Ending) -> Reader[None]:
        """An unmatched end tag inside the call shows that the earlier fallback was data."""
        patterns = self._patterns
        closing = yield from self._buffer.peek_match(patterns.call_ending, len(patterns.end_tag))
        is_in_call = self._call_end_offset is None or bool(closing and closing["footer"])
        if is_in_call and not self._is_repeated_end_tag():
            self._fallback = ending

    def _discard_ambiguous_end_tag(self) -> None:
        """An earlier end tag that no syntax followed was data, unless an argument came after it."""
        fallback = self._fallback
        if fallback and fallback.is_ambiguous and fallback.has_end_tag:
            self._fallback = fallback if self._has_expected_start else None

    def _follows_end_tag(self) -> bool:
        return self._buffer.get_lookbehind().rstrip().endswith(self._patterns.end_tag)

    def _is_repeated_end_tag(self) -> bool:
        return self._fallback is not None and self._fallback.has_end_tag and self._follows_end_tag()

    def _may_be_surplus(self) -> bool:
        """Whether the value is only the next argument, so that its end tag may be misplaced."""
        fallback = self._fallback
        is_empty = fallback is not None and fallback == _Ending(0, fallback.offset)
        is_next_argument = is_empty and self._has_expected_start
        return is_next_argument and self._has_line_layout and self._follows_end_tag()

    def _record_end_tag(self, ending: _Ending, tag_length: int) -> Reader[None]:
        """Record an end tag that is out of the layout, or that a start tag in the value claims."""
        next_start = yield from self._buffer.peek_match(self._patterns.next_start, tag_length)
        if next_start and (not self._nesting.calls or self._is_expected_key(next_start["key"])):
            self._record_fallback(ending._replace(needs_complete_output=bool(self._nesting.calls)))
        elif call_ending := (yield from self._match_call_ending(tag_length)):
            self._record_fallback(call_ending._replace(has_end_tag=True))

    def _examine_start_tag(self) -> Reader[None]:
        buffer = self._buffer
        before = buffer.get_lookbehind()
        start = yield from match_start_tag(buffer, self._patterns)
        if start is None:
            return
        tag, is_exact = start
        is_expected = self._is_expected_key(tag["key"].strip())
        self._has_expected_start |= is_expected
        starts_line = before.endswith("\n") and (is_exact or is_expected)
        if not self._has_line_layout:
            kind = StartTag.INLINE
        elif (yield from buffer.peek_match(_NEWLINE, len(tag[0]))):
            kind = StartTag.BLOCK
        else:
            is_in_layout = starts_line or before.endswith(self._patterns.end_tag)
            kind = StartTag.INLINE if is_in_layout else StartTag.MENTION
        self._nesting.open_start_tag(kind)
        # After a value of one line, an unknown key may as well be the next argument.
        may_be_argument = is_expected or (starts_line and self._is_one_line())
        if may_be_argument and not self._nesting.calls:
            self._record_fallback(_Ending(self._length, buffer.offset, False, not is_expected))

    def _is_one_line(self) -> bool:
        return self._length <= _MAX_TAIL_LENGTH and self.get_text().count("\n") == 1

    def _examine_call_start(self, kind: str) -> Reader[None]:
        buffer = self._buffer
        call = yield from buffer.peek_match(self._patterns.quoted_call)
        if call is None:
            if kind == "marker":
                self._nesting.open_marker()
            return
        is_in_layout = buffer.get_lookbehind().endswith("\n") or not self._call.prefix.is_multiline
        is_offered = self._call.tools.resolve_name(call["name"]) is not None
        may_be_restart = is_in_layout and is_offered and call[0][-1] != "{"
        self._nesting.open_call(may_be_restart)
        if may_be_restart:
            self._record_fallback(_Ending(self._length, buffer.offset, is_ambiguous=True))

    def _match_call_ending(self, skipped_length: int) -> Reader[_Ending | None]:
        """Return the ending if the call's closing tags follow, and no sentence continues."""
        ending = _Ending(self._length, self._buffer.offset + skipped_length)
        match = yield from self._buffer.peek_match(self._patterns.call_ending, skipped_length)
        assert match is not None
        if match["next_call"] and not self._nesting.calls:
            return ending
        has_closers = bool(match["closer"]) or not self._call.prefix.end_tokens
        is_complete = has_closers and (match["footer"] or not self._patterns.has_footer)
        if match["next_call"] or (match["eof"] and (has_closers or skipped_length)):
            return ending._replace(needs_complete_output=True)
        if match["eof"] and self._buffer.finish is Finish.NORMAL:
            return ending
        if match["newline"] and is_complete and not self._nesting.calls:
            return ending._replace(needs_complete_output=True)
        return None

    def _is_expected_key(self, key: str) -> bool:
        schema = self._call.schema
        is_new = key != self._key and key not in self._seen_keys
        return is_new and (schema.declares_key(key) or not schema.list_declared_keys())

    def _record_fallback(self, ending: _Ending) -> None:
        self._fallback = self._fallback or ending

    def _use_fallback(self) -> str:
        buffer, fallback = self._buffer, self._fallback
        is_at_eof = buffer.text[buffer.position] == EOF
        is_truncated = is_at_eof and buffer.finish is Finish.TRUNCATED
        if fallback is None or (is_truncated and fallback.needs_complete_output):
            raise TruncatedError
        if not fallback.is_ambiguous:
            return self._end_at(fallback)
        if self._call_end_offset is not None:
            self.is_at_call_end = True
            buffer.rewind(self._call_end_offset)
        elif is_truncated:
            raise TruncatedError
        raise MalformedError(AMBIGUOUS_TAGS)

    def _end_at(self, ending: _Ending) -> str:
        patterns = self._patterns
        self._buffer.rewind(ending.offset)
        self.has_end_tag = ending.has_end_tag
        value = self.get_text()[: ending.length]
        if ending.has_end_tag:
            trimmed = remove_repeated_end_tag(value, patterns.end_tag, self._has_line_layout)
            if trimmed is None:
                return value
        else:
            trimmed = self._trim_unclosed_value(value)
        self._call.add_repair(Repair.TAGS)
        return trimmed

    def _trim_unclosed_value(self, value: str) -> str:
        buffer, patterns = self._buffer, self._patterns
        is_at_closer = buffer.text.startswith(patterns.call_ends, buffer.position)
        if value.rstrip().endswith(patterns.call_ends) and not is_at_closer:
            raise MalformedError(AMBIGUOUS_TAGS)  # that tag may be the call's own
        trimmed = remove_wrong_end_tag(value, self._key, patterns)
        if trimmed is None:
            return remove_layout(value, patterns) if self._is_multiline else value
        self.has_end_tag = True
        return trimmed
