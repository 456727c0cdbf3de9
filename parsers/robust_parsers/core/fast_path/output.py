"""Read an output that is reasoning, prose and valid calls, in that order. Each may be absent."""

import re
from functools import lru_cache

from ..buffer import match_any, replace_surrogates
from ..calls.policy import MAX_CALL_LENGTH
from ..events import Event, Reasoning, Text
from ..grammar import Grammar
from ..options import Mode, ParseOptions
from ..tools import ToolIndex
from .calls import create_call_readers
from .prose import ProseTest


class _OutputReader:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._prose = ProseTest(grammar)
        self._call_readers = create_call_readers(grammar)
        self._match_reasoning_start = re.compile(match_any(grammar.own_reasoning)).match
        self._match_reasoning_end = re.compile(match_any(grammar.own_reasoning_ends)).match

    def read(self, text: str, tools: ToolIndex, options: ParseOptions) -> list[Event] | None:
        start = self._match_reasoning_start(text) if options.separates_reasoning else None
        if not (start or options.starts_in_reasoning):
            return self._read_answer(text, tools, options)
        if not options.separates_reasoning:
            return None
        text = text[start.end() :] if start else text
        index = self._prose.find_token(text)
        end = self._match_reasoning_end(text, index) if index > 0 else None
        if end is None or (start and end[0] not in self._grammar.own_reasoning[start[0]]):
            return None
        reasoning, answer = text[:index], text[end.end() :]
        # Inside a line, the end marker may be quoted.
        if reasoning[-1] != "\n" or not answer.startswith("\n"):
            return None
        if options.explains_unmarked and not self._prose.is_plain(reasoning, tools):
            return None
        events = self._read_answer(answer, tools, options)
        return events and [Reasoning(reasoning), *events]

    def _read_answer(
        self, text: str, tools: ToolIndex, options: ParseOptions
    ) -> list[Event] | None:
        if events := self._read_calls(text, 0, tools, options):
            return events
        if options.mode is Mode.FORCED:
            return None
        index = self._prose.find_token(text)
        if index < 0:
            is_plain = (
                self._prose.is_plain(text, tools)
                if options.explains_unmarked
                else self._prose.has_plain_start(text, tools, options.settings.chatter or 0)
            )
            return [Text(text)] if is_plain else None
        prose = text[:index]
        if not (prose and (calls := self._read_calls(text, index, tools, options))):
            return None
        if not prose.strip(" \n"):
            return calls
        return [Text(prose), *calls] if self._prose.is_neutral_before_call(prose, tools) else None

    def _read_calls(
        self, text: str, start: int, tools: ToolIndex, options: ParseOptions
    ) -> list[Event] | None:
        for reader in self._call_readers:
            if head := reader.match_first(text, start):
                is_allowed = reader.is_marked or (not start and options.mode is not Mode.ANSWER)
                return reader.read(text, head, tools) if is_allowed else None
        return None


_create_output_reader = lru_cache(maxsize=256)(_OutputReader)


def parse_valid_output(
    text: str, grammar: Grammar, tools: ToolIndex, options: ParseOptions
) -> list[Event] | None:
    if options.mode is Mode.NO_CALLS or options.settings.strict or len(text) > MAX_CALL_LENGTH:
        return None
    return _create_output_reader(grammar).read(replace_surrogates(text), tools, options)
