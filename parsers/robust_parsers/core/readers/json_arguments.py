"""Read arguments that are a JSON object, or a string that holds one."""

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import Lookahead, Reader
from ..errors import MalformedError
from ..events import Repair
from ..schema import ANY
from ..values.escapes import decode_string
from ..values.output import ArgumentBuffer
from ..values.patterns import StringContext
from .base import CallReader

EMPTY_VALUES = ("null", '""', "[]")
QUOTED_KEY = rf"""["'][^"'\n]{{1,64}}+["']{WS}:"""

_AFTER_BRACE = Lookahead(rf"""(\}}{{0,16}}+)(?:{WS}(,){WS}{QUOTED_KEY}|(["']))?""")


class JsonArgumentsReader(CallReader):
    brackets = "{}"
    _outer_bracket_count = 0  # open brackets that the value reader does not know about

    @property
    def open_bracket_count(self) -> int:
        return super().open_bracket_count + self._outer_bracket_count

    def _read_body(self) -> Reader[None]:
        yield from self._read_arguments()
        if (yield from self._has_more_members()):
            self._outer_bracket_count = 1
            raise MalformedError("arguments follow its closing brace")

    def _read_arguments(self) -> Reader[None]:
        buffer, call = self.buffer, self.call
        if buffer.text[buffer.position] == "{":
            yield from self.values.read_container(call.schema, call.write, call.keys)
        elif buffer.text[buffer.position] == "}":
            self._adopt_arguments("null")
        else:
            self._adopt_arguments((yield from self._read_untyped_value()))
        call.close_arguments()

    def _read_untyped_value(self) -> Reader[str]:
        value = ArgumentBuffer()
        yield from self.values.read_value(ANY, StringContext.OBJECT, value.write)
        return value.get_text()

    def _adopt_arguments(self, value: str) -> None:
        """Make the arguments of a JSON value that was read before it could be typed."""
        call = self.call
        if value[0] == '"':
            call.add_repair(Repair.STRING_ARGUMENTS)
            value = decode_string(value).strip() or "{}"
        if value in EMPTY_VALUES:
            call.add_repair(Repair.ENVELOPE)
            value = "{}"
        elif value[0] == "[":
            call.add_repair(Repair.ENVELOPE)
            value = value[1:-1].strip() or "{}"
        keys: list[str] = []
        typed = value[0] == "{" and self.values.parse_container(value, call.schema, keys)
        if not typed:
            raise MalformedError("the arguments are not an object")
        call.replace_arguments(typed, keys)

    def _has_more_members(self) -> Reader[bool]:
        """Look past a closing brace. If members follow it, move the cursor to their comma."""
        match = yield from self.buffer.peek_match(_AFTER_BRACE)
        assert match is not None
        surplus_braces, comma, quote = match.groups()
        if quote:
            raise MalformedError("a quote follows its closing brace")
        if comma:
            self.buffer.position = match.start(2)
            return True
        # Doubled braces and envelopes account for further closers.
        repairs = self.call.repairs | self.values.repairs if surplus_braces else None
        if repairs is not None and repairs.isdisjoint((Repair.DOUBLED_BRACES, Repair.ENVELOPE)):
            self.call.add_repair(Repair.CLOSERS)
        return False
