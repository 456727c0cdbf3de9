"""Find the JSON in an answer that is not a tool call, with the same reader that calls use."""

import json
import re
from typing import Any

from ..formats.spec import Format
from .buffer import EOF, InputBuffer, replace_surrogates, run_to_completion
from .errors import ParseError
from .events import Reason, parse_integer
from .grammar import Grammar, compile_grammar
from .options import Finish, ParseOptions
from .schema import ANY
from .values.patterns import compile_value_patterns
from .values.reader import ValueReader

_NO_FORMAT = Format("json", ())
_START = re.compile(
    r"""\{[\s{]{0,64}+(?:["'}/]|[\w$-]{1,64}+\s*:)|\[\s{0,64}+(?:["'\[\]{\d-]|true|false|null)"""
)
_FENCE_BEFORE = re.compile(r"```\w*\s*\Z")
_STRUCTURE = re.compile(r'"(?:[^"\\\n]|\\.)*"|[\[\]{}]')


class JSONNotFound(ValueError):
    """The text holds no complete JSON object or array."""


def extract_json(text: str) -> Any:
    """Return the object or array that a model wrote amid fences and prose.

    The first one in a fence wins, and otherwise the longest, since prose is full of `[1]` and `{}`.
    """
    text, grammar = replace_surrogates(text), compile_grammar(_NO_FORMAT)
    buffer = InputBuffer(text, Finish.UNKNOWN)
    buffer.position = _find_reasoning_end(text, grammar)
    best, max_length, problem = "", 0, "the text holds no JSON object or array"
    while start := _START.search(buffer.text, buffer.position):
        buffer.position = start.start()
        is_fenced = _FENCE_BEFORE.search(buffer.get_lookbehind())
        reader = ValueReader(buffer, compile_value_patterns(grammar), ParseOptions())
        pieces: list[str] = []
        try:
            pieces.append(run_to_completion(reader.read_container(ANY, pieces.append)))
        except ParseError as error:
            if error.reason is Reason.CUT or buffer.text[buffer.position] == EOF:
                raise JSONNotFound("the JSON is truncated") from None
            pieces.clear()
            _skip_brackets(buffer, len(reader.open_closers))
            problem = f"the JSON is unreadable: {error.detail}"
        length = buffer.position - start.start()
        if is_fenced or length > max_length:
            best, max_length = "".join(pieces), length
        if is_fenced:
            break
    if not best:
        raise JSONNotFound(problem)
    return json.loads(best, parse_int=parse_integer)


def _find_reasoning_end(text: str, grammar: Grammar) -> int:
    for start, (end, *_) in grammar.reasoning.items():
        if text.lstrip().startswith(start):
            if end not in text:
                raise JSONNotFound("the text is truncated inside its reasoning")
            return text.index(end) + len(end)
    return 0


def _skip_brackets(buffer: InputBuffer, depth: int) -> None:
    """Move past a broken value, so that no part of it is taken for the value."""
    for match in _STRUCTURE.finditer(buffer.text, buffer.position):
        depth += (match[0] in "{[") - (match[0] in "}]")
        if depth <= 0:
            buffer.position = match.end()
            return
    buffer.position = buffer.text.index(EOF)
