"""Write as JSON a value that arrives as plain text, as in the tag formats."""

from ..schema import Schema
from .coercion import ParseContainer, convert_untyped, parse_exact_json
from .escapes import escape_text
from .output import Write
from .reader import ContainerParser, ValueReader

# A longer text is a string wherever strings are allowed, unless it starts like a container.
_MAX_SCALAR_LENGTH = 64
# A longer container is converted as it arrives, so that no single step blocks the event loop.
_MAX_BUFFERED_LENGTH = 1 << 12
_CONTAINER_TYPES = {"[": "array", "{": "object"}


class UntypedValueWriter:
    """Streams a value that is certainly a string, and buffers one that may take another type."""

    def __init__(
        self, write: Write, schema: Schema, values: ValueReader, is_string: str | None
    ) -> None:
        """`is_string` is the value's own type attribute, `true` or `false`, if it has one."""
        self._write = write
        self._schema = schema
        self._values = values
        self._is_string = is_string
        self._start = ""  # the first characters, until they show whether it is a string
        self._unwritten: list[str] = []
        self._written_length: int | None = None
        self._length = 0
        self._container: ContainerParser | None = None

    def add_prefix(self, piece: str) -> None:
        if self._written_length is None:
            self._unwritten.append(piece)
            self._length += len(piece)
            if len(self._start) > _MAX_SCALAR_LENGTH:
                self._feed_container()
                return
            self._start += piece
            if not self._is_certainly_string(self._start):
                return
            piece, self._written_length = "".join(self._unwritten), 0
            self._write('"')
        self._written_length += len(piece)
        self._write(escape_text(piece))

    def close(self, value: str) -> None:
        if self._is_certainly_string(value):
            self.abort(value)
            self._write('"')
        elif self._is_string == "true":
            self._write(self._values.coerce(f'"{escape_text(value)}"', self._schema))
        else:
            parse_container = self._finish_container(value)
            exact = self._is_string and parse_exact_json(value, self._schema, parse_container)
            self._write(exact or convert_untyped(value, self._schema, parse_container))

    def abort(self, value: str) -> None:
        """Write the rest of `value` as an open string, if it is one."""
        if self._is_certainly_string(value):
            opening = '"' if self._written_length is None else ""
            self._write(opening + escape_text(value[self._written_length or 0 :]))

    def _feed_container(self) -> None:
        if self._length > _MAX_BUFFERED_LENGTH and self._start.lstrip()[:1] in _CONTAINER_TYPES:
            text = "".join(self._unwritten)
            self._unwritten.clear()
            if self._container is None:
                self._container, text = ContainerParser(self._values, self._schema), text.lstrip()
            self._container.feed(text)

    def _finish_container(self, value: str) -> ParseContainer:
        """Return `parse_container`, which reuses the work done on `value` while it arrived."""
        parse_container = self._values.parse_container
        if self._container is None:
            return parse_container
        converted = self._container.finish(value[self._length :])
        return lambda text, schema: (
            converted if schema is self._schema else parse_container(text, schema)
        )

    def _is_certainly_string(self, start: str) -> bool:
        schema = self._schema
        if schema.coercion_types:
            return False
        if self._is_string == "true" or not (self._is_string or schema.non_string_types):
            return True
        first = start[:_MAX_SCALAR_LENGTH].lstrip()[:1]
        is_container = first in _CONTAINER_TYPES and (
            bool(self._is_string) or _CONTAINER_TYPES[first] in schema.non_string_types
        )
        return len(start) > _MAX_SCALAR_LENGTH and not is_container
