"""The outputs on which accuracy is measured: our fixtures, and recordings with ground truth."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.reply import Calls
from robust_parsers.fixtures import Case, load_cases

_FIXTURES = Path(__file__).parent.parent / "fixtures"
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Sample:
    id: str
    format: str
    tools: list[dict[str, Any]]
    output: str
    tool_choice: Any = "auto"
    case: Case | None = None
    truth: list[dict[str, Any]] | None = None
    """The ground truth: `{name: {argument: [accepted values]}}` for each call."""

    @property
    def finish_reason(self) -> str:
        return "length" if self.case and self.case.finish_reason == "length" else "stop"

    @property
    def are_tools_enabled(self) -> bool:
        return bool(self.tools) and self.tool_choice != "none"


def load_fixtures(subdirectory: str = "") -> list[Sample]:
    """Load the fixtures that every peer can be given.

    No tokenizer encodes a lone surrogate, and only vLLM's parsers have a reasoning parser here.
    """
    return [
        Sample(case.id, case.format, case.tools, case.output, case.tool_choice or "auto", case)
        for path in sorted((_FIXTURES / subdirectory).glob("*.jsonl"))
        for case in load_cases(path)
        if not _SURROGATE.search(case.output) and not case.reasoning_parser
    ]


def load_recordings(directory: Path) -> list[Sample]:
    paths = sorted(directory.glob("*.jsonl"))
    if not paths:
        raise SystemExit(f"{directory} contains no .jsonl file of recordings")
    samples = []
    for path in paths:
        for line_number, line in enumerate(path.read_bytes().splitlines(), 1):
            if not line.strip():
                continue
            try:
                fields = json.loads(line)
                required = [fields[key] for key in ("id", "format", "tools", "output")]
            except (ValueError, KeyError, TypeError) as error:
                raise SystemExit(
                    f"{path}, line {line_number}: not a recording: {error!r}"
                ) from None
            samples.append(Sample(*required, truth=fields.get("truth")))
    return samples


def matches_truth(calls: Calls, truth: list[dict[str, Any]], tools: list[dict[str, Any]]) -> bool:
    offered = {tool["name"] for tool in tools}
    if all(answer.keys() <= offered for answer in truth):
        return _match_calls(calls, truth)
    # One source offers copies of a tool under several names, and lists the call once a name.
    return any(_match_calls(calls, [answer]) for answer in truth if answer.keys() <= offered)


def _match_calls(calls: Calls, truth: list[dict[str, Any]]) -> bool:
    if len(calls) != len(truth):
        return False
    if not calls:
        return True
    (name, arguments), rest = calls[0], calls[1:]
    return any(
        name in answer
        and _matches_value(answer[name], arguments)
        and _match_calls(rest, truth[:index] + truth[index + 1 :])
        for index, answer in enumerate(truth)
    )


def _matches_value(accepted: Any, value: Any) -> bool:
    match accepted, value:
        case dict(), dict():
            choices = {k: v if isinstance(v, list) else [v] for k, v in accepted.items()}
            return value.keys() <= choices.keys() and all(
                any(_matches_value(option, value[key]) for option in options)
                if key in value
                else "" in options
                for key, options in choices.items()
            )
        case list(), list():
            return len(accepted) == len(value) and all(map(_matches_value, accepted, value))
        case str(), str():
            return _normalize_text(accepted) == _normalize_text(value)
    return accepted == value and isinstance(accepted, bool) == isinstance(value, bool)


def _normalize_text(text: str) -> str:
    """Answers are written without regard to letter case, spacing and light punctuation."""
    return re.sub(r"[ ,./_*^-]", "", text).lower()
