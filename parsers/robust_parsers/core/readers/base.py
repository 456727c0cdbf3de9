"""The contract of a call reader.

1. The scanner creates a reader with the cursor on the first character of the body. A name that
   stood in a header has been set already.
2. `read` is a generator, which yields when it needs more text. It looks ahead only through
   `peek_match`, or by reading on and calling `rewind`. Each decision depends on offsets in the
   text, never on where a chunk ended.
3. It writes the arguments to the builder as JSON: the opening brace and the members, but not the
   closing brace. What it has written may be sent at any yield, so it writes a piece of a value only
   when no later text can change it.
4. It returns with the cursor after the body, before the footer and the end token. Or it raises
   `ParseError`, with the cursor where the error became certain.
5. It emits no events, and does not judge the prose around the call.
"""

import json
import re
from typing import ClassVar

from ...formats.spec import JsonArguments
from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import InputBuffer, Reader
from ..calls.builder import CallBuilder
from ..errors import MalformedError
from ..events import Repair
from ..grammar import Grammar
from ..options import ParseOptions
from ..syntax import Syntax
from ..values.delimited import DelimitedValueReader
from ..values.patterns import compile_value_patterns
from ..values.reader import ValueReader
from .remainder import check_remainder

NESTED_ARGUMENTS_KEYS = ("arguments", "input", "parameters")
# The end of a call whose last quote could as well have opened a pair, as in `"echo "}`.
OPENING_QUOTE_AT_END = re.compile(rf"""[ (\[{{=:,]["']{WS}[}}\])\s]+\Z""")
_AMBIGUOUS_QUOTES = "its unescaped quotes have more than one interpretation"


class CallReader:
    brackets: ClassVar[str] = ""
    """The opening and the closing bracket of the body, if it has them."""
    is_python: ClassVar[bool] = False

    def __init__(
        self,
        buffer: InputBuffer,
        call: CallBuilder,
        syntax: Syntax,
        grammar: Grammar,
        options: ParseOptions,
        first_key: str = "",
    ) -> None:
        """`first_key` is the key of a first argument that lacks its own start tag."""
        self.first_key = first_key
        self.buffer = buffer
        self.call = call
        self.syntax = syntax
        self.grammar = grammar
        patterns, body = compile_value_patterns(grammar), syntax.arguments
        self.values = (
            DelimitedValueReader(buffer, patterns, options, self.is_python, body)
            if isinstance(body, JsonArguments) and (body.string_delimiter or body.bare_keys)
            else ValueReader(buffer, patterns, options, self.is_python)
        )
        self.closing_text = self.brackets[1:]
        """The call cannot end without this text, so chunks are batched until it comes."""
        self.may_be_mention = False
        """Whether the body starts as a sentence that only mentions the syntax would."""
        self.stray_text = ""
        """Text inside the call that belongs to no argument."""

    @property
    def open_bracket_count(self) -> int:
        """After an error: how many brackets of the body are open at the cursor."""
        return len(self.values.open_closers)

    @property
    def has_lost_structure(self) -> bool:
        """After an error: whether quotes and brackets no longer show where the call ends."""
        return self.values.in_string

    @property
    def may_have_overrun(self) -> bool:
        """After an error: whether a value with no end may have absorbed the text after the call."""
        values = self.values
        return values.in_string or values.has_inner_quotes or Repair.RAW_NEWLINES in values.repairs

    def read(self) -> Reader[None]:
        yield from self._read_body()
        self.call.close_arguments()
        yield from self._check_repairs()
        if len(self.call.keys) == 1 and self.call.keys[0] in NESTED_ARGUMENTS_KEYS:
            self._unwrap_arguments()
        self.call.add_repairs(self.values.repairs)

    def _read_body(self) -> Reader[None]:
        raise NotImplementedError

    def _check_repairs(self) -> Reader[None]:
        """Accept a repair only if it accounts for the whole call."""
        call, values = self.call, self.values
        if values.has_missing_closers and not call.has_required_keys():
            raise MalformedError("it lacks both a closing bracket and a required argument")
        if values.has_inner_quotes:
            declared = set(call.schema.list_declared_keys())
            has_other_keys = bool(declared) and not declared.issuperset(call.keys)
            absorbs_key = not values.inner_keys.isdisjoint([*declared, *NESTED_ARGUMENTS_KEYS[:1]])
            if (
                values.has_missing_closers
                or has_other_keys
                or absorbs_key
                or len(set(call.keys)) < len(call.keys)
                or not call.has_required_keys()
            ):
                raise MalformedError(_AMBIGUOUS_QUOTES)
        if self.brackets and (yield from self._may_have_ended_early()):
            yield from check_remainder(
                self.buffer, self.grammar, self.brackets, values.has_inner_quotes
            )

    def _may_have_ended_early(self) -> Reader[bool]:
        buffer, values = self.buffer, self.values
        if values.has_inner_quotes or values.has_missing_closers:
            return True
        if not OPENING_QUOTE_AT_END.search(buffer.get_lookbehind()):
            return False
        return not (yield from buffer.peek_match(values.patterns.finished))

    def _unwrap_arguments(self) -> None:
        """Take a sole undeclared key around declared keys as an envelope."""
        call = self.call
        arguments = call.arguments.get_text()
        if call.schema.declares_key(call.keys[0]) or call.arguments.get_sent_text():
            return
        inner = arguments.partition(":")[2].strip()
        inner = json.loads(inner).strip() if inner.startswith('"') else inner
        keys: list[str] = []
        typed = inner[:1] == "{" and self.values.parse_container(inner, call.schema, keys)
        if typed and keys and all(map(call.schema.declares_key, keys)):
            call.add_repair(Repair.ENVELOPE)
            call.replace_arguments(typed, keys)
