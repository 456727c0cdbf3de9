"""Parse a case with our parser and with json_repair, and classify the result."""

import re
from enum import StrEnum
from typing import Any

import json_repair

import robust_parsers
from benchmarks.declarations import get_end_token
from benchmarks.round_trips.cases import TOOLS, Case

Calls = list[tuple[str, Any]]
_TRAILING_MARKUP = re.compile(r"(?:\s*(?:<[^<>\s\"]+>|```))+\Z")
_MAX_MARKUP_LENGTH = 128


class Result(StrEnum):
    EXACT = "exact"
    REFUSED = "refused"
    WRONG = "wrong"


def classify_calls(case: Case, calls: Calls) -> Result:
    if calls == [(case.tool_name, case.arguments)]:
        return Result.EXACT
    return Result.WRONG if calls else Result.REFUSED


def parse_with_library(case: Case, chunk_size: int | None) -> tuple[Calls, list[str]]:
    """Return the calls and the reasons for any refusals."""
    if chunk_size is None:
        parsed = robust_parsers.parse(case.output, TOOLS, case.format_name)
        events = [*parsed.calls, *parsed.refusals]
    else:
        parser = robust_parsers.StreamParser(TOOLS, case.format_name)
        offsets = range(0, len(case.output), chunk_size)
        events = [e for i in offsets for e in parser.feed(case.output[i : i + chunk_size])]
        events += parser.finish()
    return (
        [(e.name, e.arguments) for e in events if isinstance(e, robust_parsers.Call)],
        [f"{e.reason}: {e.detail}" for e in events if isinstance(e, robust_parsers.Refusal)],
    )


def parse_with_json_repair(case: Case) -> Calls:
    """Give json_repair exactly the JSON, so that it is not charged for errors in the markers."""
    header, brace, rest = case.output.removesuffix(get_end_token(case.format_name)).partition("{")
    body = brace + rest[:-_MAX_MARKUP_LENGTH] + _TRAILING_MARKUP.sub("", rest[-_MAX_MARKUP_LENGTH:])
    try:
        value = json_repair.loads("[" * header.endswith("[") + body)
    except (ValueError, RecursionError):
        return []
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict):
            continue
        if case.tool_name in header:
            calls.append((case.tool_name, item))
        elif item.keys() == {case.tool_name}:
            calls.extend(item.items())
        elif isinstance(call := item.get("function", item), dict) and "name" in call:
            keys = [key for key in ("arguments", "parameters", "args") if key in call]
            calls += [(call["name"], call[key]) for key in keys[:1]]
    return [(name, arguments) for name, arguments in calls if isinstance(arguments, dict)]
