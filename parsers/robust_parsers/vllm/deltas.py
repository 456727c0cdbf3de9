"""Turn the core's events into the host's deltas: at most one for each step of the engine."""

import os
import random
import string
from typing import Any

from ..core.events import Arguments, Call, CallStart, Event, Reasoning, Refusal, Text
from ..formats.spec import CallId, Format
from . import host, messages

# Our own generator, since vLLM seeds the global one.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)
_ID_CHARACTERS = string.ascii_letters + string.digits


def create_call_id(format: Format, name: str, index: int) -> str:
    """`index` counts the calls of the whole conversation."""
    if format.call_id is CallId.RANDOM:
        return f"chatcmpl-tool-{_random.getrandbits(64):016x}"
    if format.call_id is CallId.SHORT:
        return "".join(_random.choices(_ID_CHARACTERS, k=9))
    return f"functions.{name}:{index}"


class DeltaWriter:
    def __init__(self, format: Format, history_call_count: int, includes_reasoning: bool) -> None:
        self.outcomes: list[Call | Refusal] = []
        self.postponed: list[Event] = []
        self._format = format
        self._history_call_count = history_call_count
        self._includes_reasoning = includes_reasoning
        self._index = -1
        self._has_open_call = False

    def build_delta(self, events: list[Event], is_last: bool = False) -> Any:
        if self.postponed:
            events, self.postponed = self.postponed + events, []
        elif len(events) == 1:
            event = events[0]
            if type(event) is Text:
                return messages.build_text_delta(event.text)
            if type(event) is Reasoning and self._includes_reasoning:
                return messages.build_reasoning_delta(event.text)
            if type(event) is Arguments:
                return messages.build_calls_delta([self._build_fragment(event.text)])
        text = reasoning = ""
        calls: list[Any] = []
        for position, event in enumerate(events):
            if type(event) is Text:
                # Hosts send a delta's text first, which would put it inside the call.
                if calls and calls[0].id is None and not is_last:
                    self.postponed = events[position:]
                    break
                text += event.text
            elif type(event) is Arguments:
                if calls:
                    calls[-1].function.arguments += event.text
                else:
                    calls.append(self._build_fragment(event.text))
            elif type(event) is CallStart:
                self._has_open_call = True
                calls.append(self._start_call(event.name, ""))
            elif isinstance(event, Call | Refusal):
                if type(event) is Call and not self._has_open_call:
                    calls.append(self._start_call(event.name, event.arguments_json))
                self._has_open_call = False
                self.outcomes.append(event)
            elif type(event) is Reasoning and self._includes_reasoning:
                reasoning += event.text
        if calls and not (text or reasoning):
            return messages.build_calls_delta(calls)
        fields = {"reasoning": reasoning, "content": text, "tool_calls": calls}
        fields = {name: value for name, value in fields.items() if value}
        return host.DeltaMessage(**fields) if fields else None

    def _build_fragment(self, arguments: str) -> Any:
        function = messages.build_more_arguments(arguments)
        return messages.build_fragment(self._index, function=function)

    def _start_call(self, name: str, arguments: str) -> Any:
        self._index += 1
        id = create_call_id(self._format, name, self._history_call_count + self._index)
        function = messages.build_first_function(name, arguments=arguments)
        return messages.build_first_call(self._index, id=id, type="function", function=function)
