"""Model outputs, one JSON object a line, and the check of a parse against a line's label."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from .comparison import get_common_prefix_length
from .core.events import Event, parse_integer
from .core.grammar import compile_grammar
from .core.options import Mode, ParseOptions
from .core.parser import IncrementalParser, parse_complete
from .core.settings import Settings
from .core.tools import ToolIndex, read_tools
from .formats.registry import FORMATS
from .library import Parsed, collect_events, convert_finish_reason

NamedArguments = tuple[str, dict[str, Any]]
_KINDS = {str: "a string", list: "a list", dict: "an object", bool: "true or false"}
_REQUIRED = object()
# vLLM's own finish reasons for an output that the engine ended.
_ABORT_REASONS = ("repetition", "error")


@dataclass(frozen=True)
class Case:
    id: str
    format: str
    tools: list[dict[str, Any]]
    output: str
    content: str
    calls: list[NamedArguments]
    kind: str = ""
    tool_choice: str | dict[str, Any] = "auto"
    chunks: list[str] | None = None
    cut_while_streaming: bool = False
    repairs: list[str] | None = None
    """The repairs of all its calls together, where the label names them."""
    finish_reason: str | None = None
    prompt_suffix: str = ""
    reasoning_parser: str | None = None
    reasoning: str | None = None
    may_refuse: bool = False
    """Whether no call is acceptable in place of the expected ones."""
    is_labelled: bool = True
    """False for a line with no `expect`, such as a capture: `content` and `calls` are empty."""
    chat_template_kwargs: dict[str, Any] | None = None

    @classmethod
    def from_json(cls, line: Any) -> Self:
        label = _get_field(line, "expect", dict, None)
        expect = {"calls": []} if label is None else label
        finish_reason = _get_field(line, "finish_reason", str, None)
        case = cls(
            id=_get_field(line, "id", str),
            format=_get_format_name(line),
            tools=_get_field(line, "tools", list),
            output=_get_field(line, "output", str),
            content=_get_field(expect, "content", str, ""),
            calls=[_read_expected_call(call) for call in _get_field(expect, "calls", list)],
            kind=_get_field(line, "kind", str, ""),
            tool_choice=_get_tool_choice(line),
            chunks=_get_field(line, "chunks", list, None),
            cut_while_streaming=_get_field(line, "cut_while_streaming", bool, False),
            repairs=_get_field(expect, "repairs", list, None),
            finish_reason="abort" if finish_reason in _ABORT_REASONS else finish_reason,
            prompt_suffix=_get_field(line, "prompt_suffix", str, ""),
            reasoning_parser=_get_field(line, "reasoning_parser", str, None),
            reasoning=_get_field(expect, "reasoning", str, None),
            may_refuse=_get_field(line, "may_refuse", bool, False),
            is_labelled=label is not None,
            chat_template_kwargs=_get_field(line, "chat_template_kwargs", dict, None),
        )
        convert_finish_reason(case.finish_reason)
        read_tools(case.tools)
        if case.format not in FORMATS:
            raise ValueError(f'"format" must be one of {", ".join(FORMATS)}')
        if case.chunks is not None and "".join(map(str, case.chunks)) != case.output:
            raise ValueError('"chunks" must add up to "output"')
        for name, strings in (("chunks", case.chunks), ("repairs", case.repairs)):
            if not all(isinstance(item, str) for item in strings or []):
                raise ValueError(f'"{name}" must be a list of strings')
        return case

    @property
    def is_forced(self) -> bool:
        return self.tool_choice == "required" or isinstance(self.tool_choice, dict)


@dataclass
class Outcome:
    content: str = ""
    calls: list[NamedArguments] = field(default_factory=list)
    spoiled: int = 0
    repairs: set[str] | None = None
    reasoning: str = ""


def _get_field(record: Any, name: str, kind: type, default: Any = _REQUIRED) -> Any:
    if not isinstance(record, dict):
        raise ValueError(f'expected an object with "{name}"')
    value = record.get(name)
    if value is None and default is not _REQUIRED:
        return default
    if not isinstance(value, kind):
        raise ValueError(f'"{name}" must be {_KINDS[kind]}' if name in record else f'no "{name}"')
    return value


def _read_expected_call(call: Any) -> NamedArguments:
    try:
        return _get_field(call, "name", str), _get_field(call, "arguments", dict)
    except ValueError as error:
        raise ValueError(f'in "expect.calls": {error}') from None


def _get_format_name(line: dict[str, Any]) -> str:
    """Return `format`, or else the format of `parser`, a value of `--tool-call-parser`."""
    if "format" not in line and "parser" in line:
        return str(_get_field(line, "parser", str)).removeprefix("robust_")
    return str(_get_field(line, "format", str))


def _get_tool_choice(line: dict[str, Any]) -> Any:
    choice = line.get("tool_choice")
    return choice if isinstance(choice, dict) else _get_field(line, "tool_choice", str, "auto")


def read_cases(text: str, origin: str) -> list[Case]:
    if text.lstrip().startswith("["):
        raise ValueError(
            f"{origin}: expected an object on each line, not a JSON array; "
            "convert it with `jq -c '.[]'`"
        )
    cases = []
    # Not `splitlines`, which also splits at characters that JSON strings may hold.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                cases.append(Case.from_json(json.loads(line, parse_int=parse_integer)))
            except json.JSONDecodeError as error:
                excerpt = line[max(error.pos - 20, 0) : error.pos + 20]
                problem = (
                    f"not JSON ({error.msg} at column {error.colno}, near {excerpt!r}); "
                    "write one case a line, with no comments or fences"
                )
                raise ValueError(f"{origin}, line {number}: {problem}") from None
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{origin}, line {number}: {error}") from None
    return cases


def load_cases(path: str | Path) -> list[Case]:
    try:
        return read_cases(Path(path).read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def parse_case(
    case: Case, chunks: Iterable[str] | None = None, settings: Settings | None = None
) -> Parsed:
    """Parse a case without streaming, or streamed in the given chunks."""
    return collect_events(list_case_events(case, chunks, settings))


def list_case_events(
    case: Case, chunks: Iterable[str] | None = None, settings: Settings | None = None
) -> list[Event]:
    grammar, schemas = compile_grammar(FORMATS[case.format]), read_tools(case.tools)
    mode = Mode.FORCED if case.is_forced else Mode.AUTO
    if not schemas or case.tool_choice == "none":
        mode, schemas = Mode.NO_CALLS, {}
    options = ParseOptions(
        settings or Settings(),
        mode,
        starts_in_reasoning=case.prompt_suffix.rstrip().endswith(tuple(grammar.own_reasoning)),
        separates_reasoning=case.reasoning_parser is not None,
    )
    tools, finish = ToolIndex(lambda: schemas), convert_finish_reason(case.finish_reason)
    if chunks is None:
        return parse_complete(case.output, grammar, tools, options, finish)
    parser = IncrementalParser(grammar, tools, options)
    events = [event for chunk in chunks for event in parser.feed(chunk)]
    return events + parser.finish("", finish)


def run_case(
    case: Case, chunks: Iterable[str] | None = None, settings: Settings | None = None
) -> Outcome:
    """Return the result of `parse_case` in the form that `list_differences` takes."""
    parsed = parse_case(case, chunks, settings)
    return Outcome(
        parsed.content,
        [(call.name, call.arguments) for call in parsed.calls],
        sum(refusal.spoiled for refusal in parsed.refusals),
        {str(repair) for call in parsed.calls for repair in call.repairs},
        parsed.reasoning,
    )


def list_differences(case: Case, outcome: Outcome) -> list[str]:
    """Say how an outcome departs from the label. Beside calls, white space is not compared."""
    if case.may_refuse and not outcome.calls:
        # The refused text may be in the reasoning, which a label cannot divide in advance.
        content = case.output if case.reasoning is None else outcome.content
        case = replace(case, calls=[], content=content, repairs=None, reasoning=None)
    differences = []
    if not _is_equal(case.calls, outcome.calls):
        differences.append(f"calls: expected {case.calls!r}, got {outcome.calls!r}")
    if case.reasoning is not None and _remove_whitespace(case.reasoning) != _remove_whitespace(
        outcome.reasoning
    ):
        differences.append(f"reasoning: expected {case.reasoning!r}, got {outcome.reasoning!r}")
    expected, actual = case.content, outcome.content
    if case.calls or outcome.spoiled or case.reasoning:
        expected, actual = _remove_whitespace(expected), _remove_whitespace(actual)
    if outcome.spoiled and not case.cut_while_streaming:
        differences.append('a streamed call was spoiled, but "cut_while_streaming" is not set')
    elif not (_lacks_one_span(expected, actual) if outcome.spoiled else expected == actual):
        differences.append(f"content: expected {case.content!r}, got {outcome.content!r}")
    if None not in (case.repairs, outcome.repairs) and set(case.repairs or []) != outcome.repairs:
        differences.append(f"repairs: expected {case.repairs}, got {sorted(outcome.repairs or [])}")
    return differences


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _lacks_one_span(complete: str, text: str) -> bool:
    """An invalidated call replaces its own text."""
    prefix_length = get_common_prefix_length(complete, text)
    return complete[prefix_length:].endswith(text[prefix_length:])


def _is_equal(expected: Any, actual: Any) -> bool:
    """Equality in JSON's terms, where true is not 1."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(
            _is_equal(v, actual[k]) for k, v in expected.items()
        )
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        return len(expected) == len(actual) and all(map(_is_equal, expected, actual))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)
