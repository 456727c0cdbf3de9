"""Edit the text and the reasoning that the core emits. Calls pass unchanged.

A filter gives the same result wherever the chunks fall, so both modes share it.
"""

from collections.abc import Iterable
from typing import Protocol

from ..core.events import Call, CallStart, Event, Reasoning, Text


class EventFilter(Protocol):
    def apply(self, events: list[Event], is_last: bool) -> list[Event]: ...


def apply_filters(
    filters: Iterable[EventFilter], events: list[Event], is_last: bool
) -> list[Event]:
    for event_filter in filters:
        events = event_filter.apply(events, is_last)
    return events


def find_partial_token(text: str, tokens: Iterable[str]) -> int:
    """Return the offset from which `text` may be the start of a token, else its length."""
    first_offset = len(text)
    for token in tokens:
        offset = text.find(token[0], -len(token))
        while 0 <= offset < first_offset and not token.startswith(text[offset:]):
            offset = text.find(token[0], offset + 1)
        if 0 <= offset < first_offset:
            first_offset = offset
    return first_offset


class SpecialTokenFilter:
    """Removes special tokens. With a stop string, the host may split one between two chunks."""

    def __init__(self, tokens: set[str]) -> None:
        self._tokens = tokens
        self._partial: Text | Reasoning | None = None

    def add_token(self, token: str) -> None:
        self._tokens.add(token)

    def apply(self, events: list[Event], is_last: bool) -> list[Event]:
        filtered: list[Event] = []
        for event in events:
            text = ""
            if partial := self._partial:
                self._partial = None
                if type(partial) is type(event):
                    text = partial.text
                else:
                    filtered.append(partial)
            if not isinstance(event, Text | Reasoning):
                filtered.append(event)
                continue
            text += event.text
            for token in self._tokens:
                text = text.replace(token, "")
            end = find_partial_token(text, self._tokens)
            if end:
                filtered.append(type(event)(text[:end]))
            if end < len(text):
                self._partial = type(event)(text[end:])
        return [*filtered, self._partial] if is_last and self._partial else filtered


class PrefixFilter:
    """Removes `prefix` if the events start with it, as text of the type `text_type`."""

    def __init__(self, text_type: type[Text] | type[Reasoning], prefix: str) -> None:
        self._text_type = text_type
        self._prefix = prefix
        self._buffered: str | None = ""

    def apply(self, events: list[Event], is_last: bool) -> list[Event]:
        if self._buffered is None:
            return events
        filtered: list[Event] = []
        for index, event in enumerate(events):
            if isinstance(event, self._text_type):
                self._buffered += event.text
                if len(self._buffered) >= len(self._prefix) or not self._prefix.startswith(
                    self._buffered
                ):
                    return filtered + self._release() + events[index + 1 :]
            elif isinstance(event, Text | Call | CallStart):
                return filtered + self._release() + events[index:]
            else:
                filtered.append(event)
        return filtered + self._release() if is_last else filtered

    def _release(self) -> list[Event]:
        text, self._buffered = self._buffered or "", None
        text = "" if text == self._prefix.rstrip() else text.removeprefix(self._prefix)
        return [self._text_type(text)] if text else []


class LeadingNewlineFilter:
    """Removes up to `count` newlines from the start of the text of the type `text_type`."""

    def __init__(self, text_type: type[Text] | type[Reasoning], count: int) -> None:
        self._text_type = text_type
        self._remaining_count = count

    def apply(self, events: list[Event], is_last: bool) -> list[Event]:
        if not self._remaining_count:
            return events
        filtered: list[Event] = []
        for event in events:
            if not isinstance(event, self._text_type):
                filtered.append(event)
                continue
            count = min(self._remaining_count, len(event.text) - len(event.text.lstrip("\n")))
            self._remaining_count -= count
            if count < len(event.text):
                filtered.append(self._text_type(event.text[count:]))
                self._remaining_count = 0
        return filtered


class TrailingWhitespaceFilter:
    """Removes the white space at the end of the reasoning."""

    def __init__(self) -> None:
        self._whitespace: list[str] = []

    def apply(self, events: list[Event], is_last: bool) -> list[Event]:
        filtered: list[Event] = []
        for event in events:
            if type(event) is not Reasoning:
                filtered.append(event)
            elif text := event.text.rstrip():
                filtered.append(Reasoning("".join(self._whitespace) + text))
                self._whitespace = [event.text[len(text) :]]
            else:
                self._whitespace.append(event.text)
        return filtered


class ContentPrefixFilter:
    """Starts the content with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def apply(self, events: list[Event], is_last: bool) -> list[Event]:
        prefix, self._prefix = self._prefix, ""
        return [Text(prefix), *events] if prefix else events


class ContentFallbackFilter:
    """Returns the reasoning as the content of a reply that has neither content nor a call."""

    def __init__(self, is_streaming: bool) -> None:
        self._is_streaming = is_streaming
        self._reasoning: list[str] = []
        self._has_answer = False

    def apply(self, events: list[Event], is_last: bool) -> list[Event]:
        for event in events:
            if type(event) is Reasoning:
                self._reasoning.append(event.text)
            elif isinstance(event, Call | CallStart) or (
                type(event) is Text and event.text.strip()
            ):
                self._has_answer = True
        if not is_last or self._has_answer or not self._reasoning:
            return events
        if not self._is_streaming:
            events = [event for event in events if not isinstance(event, Text | Reasoning)]
        return [*events, Text("".join(self._reasoning))]
