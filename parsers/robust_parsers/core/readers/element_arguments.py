"""Read arguments that are a tree of elements, with a prefix token before every tag.

The schema decides at every depth whether an element is an object, an array or a scalar.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ...formats.spec import ElementArguments
from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, WHITESPACE, Lookahead, Reader
from ..errors import MalformedError, ParseError, TruncatedError
from ..events import Reason, Repair
from ..grammar import compile_trigger
from ..options import Finish
from ..schema import Schema
from ..values.escapes import escape_text
from ..values.output import ArgumentBuffer, Write
from ..values.untyped import UntypedValueWriter
from ..values.valid_json import MAX_DEPTH
from .base import CallReader

_KEY = rf"[^\n<>{EOF}]{{1,128}}+"
_INCOMPLETE_TAG = Lookahead(rf"[^\n{EOF}]{{0,160}}+{EOF}")


class _Patterns(NamedTuple):
    tag: Lookahead
    next_tag: Lookahead
    unopened: Lookahead  # a value that lacks its start tag
    trigger: re.Pattern[str]


@lru_cache(maxsize=256)
def _compile_patterns(prefix: str) -> _Patterns:
    token = re.escape(prefix)
    tag = f"{token}<(?P<slash>/?)(?P<key>{_KEY})>"
    return _Patterns(
        Lookahead(tag),
        Lookahead(WS + tag),
        Lookahead(rf"{token}(?P<value>[^<{EOF}][^{EOF}]{{0,1000}}?){token}</(?P<key>{_KEY})>"),
        compile_trigger("", [prefix]),
    )


class ElementArgumentsReader(CallReader):
    @property
    def has_lost_structure(self) -> bool:
        return not self.call.has_all_arguments

    @property
    def may_have_overrun(self) -> bool:
        return True

    def _read_body(self) -> Reader[None]:
        assert isinstance(self.syntax.arguments, ElementArguments)
        self._patterns = _compile_patterns(self.syntax.arguments.prefix)
        self._open_keys: list[str] = []
        self.closing_text = self.syntax.footers[0]
        call = self.call
        call.write("{")
        yield from self._read_unopened_argument()
        yield from self._read_children(call.schema, call.write, call.keys)
        if call.repairs and not call.has_required_keys():
            raise MalformedError("it lacks both a tag and a required argument")

    def _read_unopened_argument(self) -> Reader[None]:
        buffer, call = self.buffer, self.call
        if (yield from buffer.peek_match(self._patterns.tag)):
            return
        match = yield from buffer.peek_match(self._patterns.unopened)
        if match and call.schema.declares_key(match["key"]):
            buffer.position = match.end()
            call.add_repair(Repair.TAGS)
            call.add_key(match["key"])
            schema = call.schema.get_member(match["key"])
            UntypedValueWriter(call.write, schema, self.values, None).close(match["value"])

    def _read_children(self, schema: Schema, write: Write, keys: list[str] | None) -> Reader[None]:
        """Read up to a closing tag or the next call. Without `keys` the children are items."""
        buffer = self.buffer
        seen_keys, item_count = set(keys or ()), 0
        while tag := (yield from self._peek_child()):
            key = tag["key"]
            buffer.position = tag.end()
            if keys is None:
                write(", " * bool(item_count))
                yield from self._read_element(key, schema.get_item(item_count), write)
                item_count += 1
            elif key in seen_keys:
                raise MalformedError("an argument is given twice")
            else:
                write(f'{", " if keys else ""}"{escape_text(key)}": ')
                keys.append(key)
                seen_keys.add(key)
                yield from self._read_element(key, schema.get_member(key), write)

    def _peek_child(self) -> Reader[re.Match[str] | None]:
        buffer = self.buffer
        yield from buffer.consume_run(WHITESPACE)
        if (yield from buffer.peek_match(self.grammar.call_start)):
            self.call.add_repair(Repair.TAGS)
            return None
        if tag := (yield from buffer.peek_match(self._patterns.tag)):
            return None if tag["slash"] else tag
        rest = yield from buffer.consume_match(_INCOMPLETE_TAG)
        if rest is None:
            raise MalformedError("there is text between its arguments")
        buffer.position -= 1
        if rest[0] != EOF or self._open_keys or buffer.finish is not Finish.NORMAL:
            raise TruncatedError
        self.call.add_repair(Repair.TAGS)
        return None

    def _read_element(self, key: str, schema: Schema, write: Write) -> Reader[None]:
        """Read from after the start tag through the end tag."""
        self._open_keys.append(key)
        if len(self._open_keys) >= MAX_DEPTH:
            raise ParseError(Reason.TOO_DEEP, f"the arguments are nested over {MAX_DEPTH} deep")
        brackets = yield from self._select_brackets(schema)
        if brackets:
            write(brackets[0])
            yield from self._read_children(schema, write, None if brackets == "[]" else [])
            write(brackets[1])
        else:
            yield from self._read_text(key, schema, write)
        self._open_keys.pop()
        tag = yield from self.buffer.peek_match(self._patterns.tag)
        if tag and tag["slash"] and tag["key"] == key:
            self.buffer.position = tag.end()
        else:
            self.call.add_repair(Repair.TAGS)

    def _select_brackets(self, schema: Schema) -> Reader[str]:
        """Return the JSON brackets of the element at the cursor, or nothing if it is text."""
        containers = schema.non_string_types & {"array", "object"}
        if schema.is_typed and not containers:
            return ""
        tag = yield from self.buffer.peek_match(self._patterns.next_tag)
        if tag is None or (tag["slash"] and not schema.coercion_types):
            return ""
        if len(containers) == 1:
            return "[]" if "array" in containers else "{}"
        return "[]" if tag["key"] == "item" else "{}"

    def _read_text(self, key: str, schema: Schema, write: Write) -> Reader[None]:
        """Read up to the element's own end tag or, if that never comes, up to the first tag."""
        buffer = self.buffer
        writer = UntypedValueWriter(write, schema, self.values, None)
        value, start = ArgumentBuffer(), buffer.offset
        first_tag_offset, depth = None, 0
        while True:
            text, position = buffer.text, buffer.position
            trigger = self._patterns.trigger.search(text, position)
            buffer.position = trigger.start() if trigger else len(text)
            value.write(text[position : buffer.position])
            if first_tag_offset is None:
                writer.add_prefix(value.take_unsent())
            if trigger is None:
                yield
                continue
            tag = yield from buffer.peek_match(self._patterns.tag)
            if tag and first_tag_offset is None:
                first_tag_offset = buffer.offset
                buffer.announce_rewind()
            if tag and tag["key"] == key and (depth := depth + (-1 if tag["slash"] else 1)) < 0:
                break
            if trigger[0] == EOF or (tag and not buffer.can_rewind()):
                if first_tag_offset is None or buffer.finish is Finish.TRUNCATED:
                    writer.abort(value.get_text())
                    raise TruncatedError
                buffer.rewind(first_tag_offset)
                break
            value.write(trigger[0])
            buffer.position += 1
        writer.close(value.get_text()[: buffer.offset - start])
