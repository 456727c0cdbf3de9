"""Read a call that is one JSON object: a name and arguments, under any keys and envelopes."""

import re
from functools import lru_cache

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, Lookahead, Reader, match_any
from ..calls.builder import Marker
from ..errors import MalformedError, ParseError, TruncatedError
from ..events import Reason, Repair
from ..grammar import Grammar
from ..options import Finish, Mode
from ..values.escapes import decode_string, escape_text
from ..values.output import DISCARD
from ..values.patterns import BARE_KEY
from .json_arguments import EMPTY_VALUES, QUOTED_KEY, JsonArgumentsReader

_NAME_KEYS = frozenset({"name", "tool", "tool_name", "function", "function_name", "tool_call"})
_ARGUMENTS_KEYS = frozenset(
    {"arguments", "argument", "args", "parameters", "params", "input"}
    | {"tool_arguments", "tool_input"}
)
_ENVELOPE_KEYS = frozenset({"function", "function_call", "tool_call", "tool_calls", "tool"})
_IGNORED_KEYS = frozenset({"id", "type", "index", "call_id", "role"})
_KEYS = _NAME_KEYS | _ARGUMENTS_KEYS | _ENVELOPE_KEYS | _IGNORED_KEYS | {"content", "description"}

CALL_KEYS = match_any(_KEYS)
OBJECT_START = Lookahead(
    rf"""(?:\{{{WS}){{1,4}}(?://[^\n]{{0,200}}+{WS})?"""
    rf"""(?:["']?(?P<call_key>{CALL_KEYS})["']?{WS}:|{QUOTED_KEY})"""
)
BRACELESS_START = Lookahead(rf"""["'](?:name|arguments)["']{WS}:""")

# A fast path for the most frequent start.
_CANONICAL_START = re.compile(
    r'\{[ \n]*"name": ?"([\w.-]+)",[ \n]*"(arguments|parameters)": ?(?=\{)', re.ASCII
)
_NAME_IN_KEY = Lookahead(rf'"(?:function|name)=([^"\\\n{EOF}]{{1,256}}+)"{WS}[,}}]')
_NAME_AS_LAST_ARGUMENT = re.compile(r'[{,]\s*"name"\s*:\s*"([^"\\]{1,256})"\s*\}\Z')
_BARE_MEMBER = Lookahead(rf"{BARE_KEY}{WS}:")


@lru_cache(maxsize=256)
def _compile_patterns(grammar: Grammar) -> tuple[Lookahead, Lookahead]:
    """Match the quote that would have ended arguments written as a string, and a call's end."""
    terminator = grammar.terminator_pattern
    return (
        Lookahead(rf'"\}}{WS}(?:{terminator}|{EOF})'),
        Lookahead(rf"[\]);{{{EOF}]|{terminator}|{grammar.call_start_pattern}"),
    )


class JsonCallReader(JsonArgumentsReader):
    def _read_body(self) -> Reader[None]:
        buffer, call = self.buffer, self.call
        self._outer_bracket_count = 1
        self._has_arguments = False
        self._has_parameters = False  # the arguments came under the key that definitions use
        self._early_arguments = ""  # those that came before the name
        self._other_members: dict[str, str] = {}
        self._current_key = ""
        if not call.prefix.is_marked:
            self.closing_text = ""  # ordinary JSON is emitted as soon as a key shows it
        try:
            start = self.values.options.uses_fast_paths and _CANONICAL_START.match(
                buffer.text, buffer.position
            )
            if start:
                buffer.position = start.end(1) + 1
                call.set_name(start[1])
                buffer.position = start.end()
                yield from self._read_arguments_member(start[2])
            elif buffer.text[buffer.position] == "{":
                yield from self.values.read_opening_braces()
            else:
                call.add_repair(Repair.CLOSERS)
            yield from self._read_members()
        except TruncatedError:
            # Nothing is lost after the arguments, unless it is one more of them.
            if not call.has_all_arguments or call.schema.declares_key(self._current_key):
                raise
            if self.values.has_inner_quotes:
                raise
            call.add_repair(Repair.CLOSERS)
        self._outer_bracket_count = 0
        self._assemble()

    def _read_members(self) -> Reader[None]:
        buffer, call, values = self.buffer, self.call, self.values
        stray_quote, call_end = _compile_patterns(self.grammar)
        while True:
            whitespace = yield from values.skip_whitespace()
            has_comma = buffer.text[buffer.position] == ","
            if has_comma:
                buffer.position += 1
                whitespace = yield from values.skip_whitespace()
            character = buffer.text[buffer.position]
            if character == "}":
                if has_comma:
                    call.add_repair(Repair.COMMAS)
                buffer.position += 1
                self._outer_bracket_count = max(self._outer_bracket_count - 1, 0)
                if not (yield from self._has_more_members()):
                    return
                if not self._outer_bracket_count:
                    call.add_repair(Repair.CLOSERS)
                    self._outer_bracket_count = 1
            elif character == EOF and not self._ends_with_name():
                raise TruncatedError
            elif character not in "\"'" and (yield from self._has_ended(whitespace, call_end)):
                call.add_repair(Repair.CLOSERS)
                return
            elif character == '"' and call.has_all_arguments and not (has_comma or whitespace):
                if not (yield from buffer.peek_match(stray_quote)):
                    raise MalformedError("a quote follows the closing brace of its arguments")
                call.add_repair(Repair.STRING_ARGUMENTS)
                buffer.position += 1
            else:
                follows_value = buffer.get_lookbehind().rstrip()[-1:] in ('"', "'", "}")
                if not has_comma and follows_value and self._has_members():
                    call.add_repair(Repair.COMMAS)
                yield from self._read_member()

    def _has_members(self) -> bool:
        return bool(self.call.name or self._has_arguments or self._other_members)

    def _has_ended(self, whitespace: str, call_end: Lookahead) -> Reader[bool]:
        """Whether the call ends here, without its closing brace."""
        buffer = self.buffer
        if not (self.call.has_all_arguments or self._ends_with_name()):
            return bool(self.call.name) and (yield from self.values.is_call_finished())
        if (yield from buffer.peek_match(call_end)):
            return True
        return "\n" in whitespace and not (yield from buffer.peek_match(_BARE_MEMBER))

    def _ends_with_name(self) -> re.Match[str] | None:
        """Match a last argument that is really the name, because a brace before it is missing."""
        if self.call.name or (self.buffer.is_at_eof() and self.buffer.finish is not Finish.NORMAL):
            return None
        early = self._early_arguments
        match = _NAME_AS_LAST_ARGUMENT.search(early, max(len(early) - 512, 0))
        return match if match and self.call.tools.resolve_name(match[1]) else None

    def _read_member(self) -> Reader[None]:
        buffer, call = self.buffer, self.call
        if not self._has_members() and (name := (yield from buffer.peek_match(_NAME_IN_KEY))):
            buffer.position = name.end(1) + 1
            call.add_repair(Repair.ENVELOPE)
            call.set_name(name[1])
            return
        key = self._current_key = yield from self.values.read_key(DISCARD)
        character = buffer.text[buffer.position]
        if character == EOF:
            raise TruncatedError
        is_declared = call.schema.declares_key(key)
        if character == "{" and not self._has_members() and self._is_name_as_key(key):
            if None not in self.grammar.arguments_keys:
                call.add_repair(Repair.ENVELOPE)
            call.set_name(key)
            yield from self._read_arguments_member("arguments")
        elif key in _ENVELOPE_KEYS and character in "{[" and not self._has_arguments:
            yield from self._enter_envelope()
        elif key in _NAME_KEYS and character in "\"'" and not (call.name and key != "name"):
            yield from self._read_name(key)
        elif key in _ARGUMENTS_KEYS and not (is_declared and self._is_flat_argument(character)):
            yield from self._read_arguments_member(key)
        elif not call.prefix.is_marked and key not in _KEYS and not is_declared:
            raise ParseError(None)
        else:
            self._other_members[key] = yield from self._read_untyped_value()
        self._current_key = ""

    def _is_name_as_key(self, key: str) -> bool:
        if not self.call.prefix.is_marked:
            return False
        if getattr(self.syntax.arguments, "arguments_key", "") is None:
            return key not in _KEYS or key in self.call.tools.tools
        return key not in _KEYS and self.call.tools.resolve_name(key) is not None

    def _is_flat_argument(self, character: str) -> bool:
        """Whether a key such as `input`, which the tool declares too, is one of its arguments."""
        return self._has_arguments or (character != "{" and self._current_key != "arguments")

    def _enter_envelope(self) -> Reader[None]:
        buffer = self.buffer
        self.call.add_repair(Repair.ENVELOPE)
        if buffer.text[buffer.position] == "[":
            buffer.position += 1
            yield from self.values.skip_whitespace()
        if buffer.text[buffer.position] != "{":
            raise TruncatedError if self.buffer.is_at_eof() else MalformedError("it holds no call")
        self._outer_bracket_count += 1
        yield from self.values.read_opening_braces()

    def _read_name(self, key: str) -> Reader[None]:
        call = self.call
        written = decode_string((yield from self._read_untyped_value()))
        if call.name:
            if call.name not in (written, call.tools.resolve_name(written)):
                raise MalformedError("it has two names")
            return
        if key != "name":
            call.add_repair(Repair.ENVELOPE)
        call.set_name(written)
        if self._early_arguments:
            self._adopt_arguments(self._early_arguments)
            call.close_arguments()

    def _read_arguments_member(self, key: str) -> Reader[None]:
        if self._has_arguments:
            raise MalformedError("it has two sets of arguments")
        self._has_parameters = key == "parameters"
        self._reject_definition()
        is_forced = self._has_parameters and self.values.options.mode is Mode.FORCED
        if key not in self.grammar.arguments_keys and not is_forced:
            self.call.add_repair(Repair.ENVELOPE)
        self._has_arguments = True
        self.closing_text = "}"
        if self.call.name:
            yield from self._read_arguments()
        else:
            self._early_arguments = yield from self._read_untyped_value()

    def _reject_definition(self) -> None:
        if self._has_parameters and "description" in self._other_members:
            raise ParseError(Reason.DEFINITION, "it has a description and parameters")

    def _assemble(self) -> None:
        call, prefix = self.call, self.call.prefix
        if Repair.CLOSERS in call.repairs and (name := self._ends_with_name()):
            call.set_name(name[1])
            members = self._early_arguments[1 : name.start()]
            self._adopt_arguments(f"{{{members}}}")
        if not call.name:
            raise MalformedError("it has no name")
        if self._has_arguments and not self._other_members:
            return
        self._reject_definition()
        members_by_key = {
            k: v for k, v in self._other_members.items() if not self._is_ignored(k, v)
        }
        declared = {k: v for k, v in members_by_key.items() if call.schema.declares_key(k)}
        has_undeclared = len(declared) < len(members_by_key)
        if not self._has_arguments:
            if not (prefix.marker is Marker.EXPLICIT or (call.is_offered and prefix.marker)):
                raise ParseError(None)
            if has_undeclared:
                raise MalformedError("it has no arguments, and keys that its tool does not declare")
            call.add_repair(Repair.ENVELOPE)
            call.write("{")
        elif has_undeclared and not prefix.is_marked:
            raise ParseError(None)
        elif has_undeclared and self.values.has_inner_quotes:
            raise MalformedError("a quote that was not escaped leaves part of it outside a value")
        self._add_flat_arguments(declared)

    def _is_ignored(self, key: str, value: str) -> bool:
        if key == "content":
            return value in EMPTY_VALUES
        if self._has_arguments:
            return key in _IGNORED_KEYS or key == "description"
        is_argument = self.call.schema.declares_key(key) and value != '"function"'
        return key in ("type", "id") and not is_argument

    def _add_flat_arguments(self, members: dict[str, str]) -> None:
        """Add arguments that were written beside the name."""
        call = self.call
        present = set(call.keys)
        for key, value in members.items():
            if key not in present:
                call.add_repair(Repair.ENVELOPE)
                opening = f'{{"{escape_text(key)}": '
                typed = self.values.parse_container(f"{opening}{value}}}", call.schema, [])
                if typed is None:
                    raise MalformedError("an argument is nested too deep")
                call.add_key(key)
                call.write(typed[len(opening) : -1])
