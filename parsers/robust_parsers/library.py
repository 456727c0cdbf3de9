"""Parse a model's output, complete or as it streams, without vLLM."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .core.events import Call, Event, Reasoning, Refusal, Text
from .core.grammar import compile_grammar
from .core.options import Finish, Mode, ParseOptions
from .core.parser import IncrementalParser, parse_complete
from .core.settings import Settings
from .core.tools import ToolIndex, read_tools
from .formats.registry import get_format
from .formats.spec import Format

Tools = Iterable[Mapping[str, Any]] | None
_DEFAULTS = Settings()
_FINISH_REASONS = {
    None: Finish.UNKNOWN,
    "stop": Finish.NORMAL,
    "tool_calls": Finish.NORMAL,
    "length": Finish.TRUNCATED,
    "abort": Finish.TRUNCATED,
    "content_filter": Finish.TRUNCATED,
}


@dataclass(slots=True)
class Parsed:
    content: str = ""
    calls: list[Call] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    reasoning: str = ""


@dataclass(slots=True)
class Preview:
    """An unfinished call, for display only: its last value may be truncated."""

    name: str
    arguments: dict[str, Any]


class StreamParser:
    """Reads one output. With an empty list of tools, no call is read.

    `tools=None` says that the tools are not known: marked calls are read, and no others.
    """

    def __init__(
        self,
        tools: Tools,
        format: str | Format = "hermes",
        settings: Settings = _DEFAULTS,
        *,
        starts_in_reasoning: bool = False,
        separate_reasoning: bool = False,
    ) -> None:
        grammar = compile_grammar(get_format(format))
        index, mode = _index_tools(tools)
        options = ParseOptions(settings, mode, starts_in_reasoning, separate_reasoning)
        self._parser = IncrementalParser(grammar, index, options)

    def feed(self, text: str) -> list[Event]:
        return self._parser.feed(text)

    def finish(self, text: str = "", finish_reason: str | None = None) -> list[Event]:
        """End the output, after one last chunk if given, and return all that was buffered."""
        return self._parser.finish(text, convert_finish_reason(finish_reason))

    def preview(self) -> Preview | None:
        """Return the call that is being written, once its name is known. Never run it."""
        import partial_json_parser  # type: ignore[import-untyped]

        call = self._parser.get_open_call()
        if call is None:
            return None
        try:
            arguments = partial_json_parser.loads(call.arguments.get_text() or "{")
        except ValueError:  # a number with more digits than Python converts
            arguments = {}
        return Preview(call.name, arguments)


def parse(
    text: str,
    tools: Tools,
    format: str | Format = "hermes",
    settings: Settings = _DEFAULTS,
    *,
    finish_reason: str | None = None,
    starts_in_reasoning: bool = False,
    separate_reasoning: bool = False,
) -> Parsed:
    """Split a complete output into its text and its calls."""
    grammar = compile_grammar(get_format(format))
    index, mode = _index_tools(tools)
    options = ParseOptions(settings, mode, starts_in_reasoning, separate_reasoning)
    finish = convert_finish_reason(finish_reason)
    return collect_events(parse_complete(text, grammar, index, options, finish))


def collect_events(events: Iterable[Event]) -> Parsed:
    parsed = Parsed()
    content, reasoning = [], []
    for event in events:
        if isinstance(event, Text):
            content.append(event.text)
        elif isinstance(event, Call):
            parsed.calls.append(event)
        elif isinstance(event, Reasoning):
            reasoning.append(event.text)
        elif isinstance(event, Refusal):
            parsed.refusals.append(event)
    parsed.content, parsed.reasoning = "".join(content), "".join(reasoning)
    return parsed


def convert_finish_reason(finish_reason: str | None) -> Finish:
    if finish_reason not in _FINISH_REASONS:
        choices = ", ".join(map(repr, _FINISH_REASONS))
        raise ValueError(f"finish_reason must be one of {choices}, not {finish_reason!r}")
    return _FINISH_REASONS[finish_reason]


def _index_tools(tools: Tools) -> tuple[ToolIndex, Mode]:
    schemas = read_tools(tools or [])
    return ToolIndex(lambda: schemas), Mode.AUTO if schemas or tools is None else Mode.NO_CALLS
