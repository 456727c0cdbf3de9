"""The reply that a client assembles, for any of the compared parsers."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from robust_parsers.core.events import parse_integer

Calls = list[tuple[str, dict[str, Any]]]


@dataclass
class Reply:
    content: str = ""
    raw_calls: dict[int, tuple[str, str]] = field(default_factory=dict)
    """Each call's name and argument text, by index."""
    failed: bool = False
    """The parser raised an exception or timed out."""
    reasoning: str = ""

    @classmethod
    def from_result(cls, result: tuple[Any, Any, Any]) -> Self:
        """Build a reply from the result of `ParserLayer.parse`."""
        reasoning, content, calls = result
        raw_calls = {i: (call.name, call.arguments) for i, call in enumerate(calls or [])}
        return cls(content or "", raw_calls, reasoning=reasoning or "")

    @classmethod
    def from_deltas(cls, deltas: Iterable[Any]) -> Self:
        """Build a reply from the messages of `ParserLayer.stream`."""
        reply = cls()
        for delta in deltas:
            reply.add_delta(delta.model_dump())
        return reply

    def add_fragment(self, index: int, name: str | None, arguments: str | None) -> None:
        """Append a fragment of a call to the earlier ones, as the OpenAI client does."""
        old_name, old_arguments = self.raw_calls.get(index, ("", ""))
        self.raw_calls[index] = (old_name + (name or ""), old_arguments + (arguments or ""))

    def add_delta(self, delta: dict[str, Any]) -> None:
        self.content += delta.get("content") or ""
        self.reasoning += delta.get("reasoning") or ""
        for call in delta.get("tool_calls") or []:
            function = call.get("function") or {}
            self.add_fragment(call["index"], function.get("name"), function.get("arguments"))

    @property
    def calls(self) -> Calls:
        """The calls that a client can execute: those whose arguments are one JSON object."""
        executable = []
        for name, text in self.raw_calls.values():
            try:
                arguments = json.loads(text, parse_int=parse_integer)
            except (ValueError, RecursionError):
                continue
            if isinstance(arguments, dict):
                executable.append((name, arguments))
        return executable
