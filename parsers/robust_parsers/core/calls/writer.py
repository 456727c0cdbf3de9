"""Collect the events that are final, and decide which white space around calls is content.

White space is buffered at the start and after a call, where it is content only if words follow.
"""

from ..events import Event, Reasoning, Text

# Small strings take far more memory than their text.
_PIECES_PER_EVENT = 1024


class EventWriter:
    def __init__(self) -> None:
        self.has_calls = False
        self.text_type: type[Text] | type[Reasoning] = Text
        self._events: list[Event] = []
        self._pieces: list[str] = []  # of the next event
        self._buffered_whitespace: list[str] | None = []  # None while text is sent at once
        self._last_character = ""  # of the content

    def take_events(self) -> list[Event]:
        self._join_pieces()
        events, self._events = self._events, []
        return events

    def emit(self, event: Event) -> None:
        self._join_pieces()
        self._events.append(event)

    def start_reasoning(self) -> None:
        self._join_pieces()
        self._buffered_whitespace, self.text_type = [], Reasoning

    def _start_content(self) -> None:
        self._join_pieces()
        self.text_type = Text

    def _send_call(self, event: Event) -> None:
        self.emit(event)
        self.has_calls = True
        self._buffered_whitespace = []

    def _flush_whitespace(self) -> None:
        if self._buffered_whitespace and not self.has_calls:
            self._pieces += self._buffered_whitespace
        self._buffered_whitespace = None

    def _drop_inner_whitespace(self) -> None:
        """White space between a call and its closing wrapper is part of the wrapper."""
        if self._buffered_whitespace:
            self._buffered_whitespace = []

    def _send_text(self, text: str) -> None:
        if self.text_type is Text:
            if self._buffered_whitespace is not None:
                self._buffered_whitespace.append(text)
                if text.isspace():
                    return
                text = "".join(self._buffered_whitespace)
                self._buffered_whitespace = None
                if self.has_calls and not self._last_character:
                    text = text.lstrip()
                elif self.has_calls and not (self._last_character.isspace() or text[0].isspace()):
                    text = " " + text
            self._last_character = text[-1]
        self._pieces.append(text)
        if len(self._pieces) > _PIECES_PER_EVENT:
            self._join_pieces()

    def _join_pieces(self) -> None:
        if self._pieces:
            self._events.append(self.text_type("".join(self._pieces)))
            self._pieces.clear()
