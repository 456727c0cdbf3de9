"""Parse an output that the reasoning parser takes for reasoning, although no marker opened it.

The assumption is wrong if the model skips its reasoning, and the calls would then be lost as
drafts. So the text from a call marker on is buffered until a reasoning marker confirms the
assumption. If none does, the core parses the output again as one that has no reasoning.
"""

import re
from functools import lru_cache

from ..comparison import get_common_prefix_length
from ..core.buffer import match_any
from ..core.events import Call, Event, Text
from ..core.grammar import Grammar
from ..core.options import Finish, ParseOptions
from ..core.parser import IncrementalParser, parse_complete, wrap_text
from ..core.tools import ToolIndex
from .filters import find_partial_token


@lru_cache(maxsize=64)
def _compile_markers(grammar: Grammar) -> tuple[list[str], re.Pattern[str], re.Pattern[str]]:
    """Return every marker, a pattern for them, and a pattern for the reasoning's end markers."""
    ends = grammar.own_reasoning_ends
    markers = [*grammar.own_reasoning, *ends, *grammar.call_starts]
    return markers, re.compile(match_any(markers)), re.compile(match_any(ends))


class AssumedReasoningParser:
    """Has the methods of `IncrementalParser`, to which `feed` is rebound once a marker decides."""

    def __init__(
        self, grammar: Grammar, tools: ToolIndex, options: ParseOptions, trusts_first_call: bool
    ) -> None:
        """With `trusts_first_call`, an output that starts with a call has no reasoning."""
        self._grammar, self._tools, self._options = grammar, tools, options
        self._trusts_first_call = trusts_first_call
        self._markers, self._marker_pattern, self._end_pattern = _compile_markers(grammar)
        self._parser = IncrementalParser(grammar, tools, options)
        self._fed: list[str] = []
        self._buffered: list[str] = []
        self._tail = ""  # of the buffered text, where an end marker may have started
        self._has_call_marker = False
        self.feed = self._feed_undecided

    def finish(self, chunk: str, finish: Finish) -> list[Event]:
        if not self._buffered and self.feed == self._parser.feed:
            return self._parser.finish(chunk, finish)
        events = self.feed(chunk)
        rest = "".join(self._buffered)
        # After a token limit, the end marker may have been yet to come.
        if self._has_call_marker and finish is not Finish.TRUNCATED:
            fed, options = "".join(self._fed), self._options._replace(starts_in_reasoning=False)
            reparsed = parse_complete(fed + rest, self._grammar, self._tools, options, finish)
            if any(type(event) is Call for event in reparsed):
                events += self._parser.finish("", Finish.TRUNCATED)
                return events + _remove_leading_text(reparsed, fed)
        self._buffered.clear()
        return events + self._parser.finish(rest, finish)

    def recover_from_error(self) -> list[Event]:
        return self._parser.recover_from_error() + wrap_text("".join(self._buffered))

    def _feed_undecided(self, chunk: str) -> list[Event]:
        self._buffered.append(chunk)
        if self._has_call_marker:
            return self._search_end_marker(chunk)
        text = "".join(self._buffered)
        match = self._marker_pattern.search(text)
        if match and match[0] not in self._grammar.call_starts:
            return self._release_buffer()
        offset = match.start() if match else find_partial_token(text, self._markers)
        self._fed.append(text[:offset])
        self._buffered = [text[offset:]]
        if match and self._trusts_first_call and not "".join(self._fed).strip():
            options = self._options._replace(starts_in_reasoning=False)
            self._parser = IncrementalParser(self._grammar, self._tools, options)
            return self._release_buffer()
        events = self._parser.feed(text[:offset])
        if match:
            self._has_call_marker = True
            events += self._search_end_marker(text[offset:])
        return events

    def _search_end_marker(self, chunk: str) -> list[Event]:
        window = self._tail + chunk
        self._tail = window[find_partial_token(window, self._markers) :]
        return self._release_buffer() if self._end_pattern.search(window) else []

    def _release_buffer(self) -> list[Event]:
        text, self._buffered, self._has_call_marker = "".join(self._buffered), [], False
        self.feed = self._parser.feed
        return self._parser.feed(text)


def _remove_leading_text(events: list[Event], text: str) -> list[Event]:
    """Remove `text`, or as much of it as `events` starts with."""
    remaining: list[Event] = []
    for event in events:
        if type(event) is Text and text:
            length = get_common_prefix_length(text, event.text)
            text = text[length:] if length == len(event.text) else ""
            remaining += wrap_text(event.text[length:])
        else:
            text = "" if type(event) is Call else text
            remaining.append(event)
    return remaining
