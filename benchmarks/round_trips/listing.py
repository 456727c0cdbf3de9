"""Describe one case for debugging."""

import json

from benchmarks.round_trips.cases import TOOLS, Case
from benchmarks.round_trips.readers import Calls, Result

_CONTEXT_LENGTH = 40


def _diff_values(key: str, expected: object, actual: object) -> list[str]:
    """Show both values around their first difference."""
    if not (isinstance(expected, str) and isinstance(actual, str)):
        return [f"- {key}: {expected!r:.80}", f"+ {key}: {actual!r:.80}"]
    pairs = enumerate(zip(expected, actual, strict=False))
    offset = next((i for i, (a, b) in pairs if a != b), min(len(expected), len(actual)))
    window = slice(max(0, offset - _CONTEXT_LENGTH), offset + _CONTEXT_LENGTH)
    return [
        f"{sign} {key}[{offset} of {len(value)}]: {value[window]!r}"
        for sign, value in (("-", expected), ("+", actual))
    ]


def format_failure(case: Case, result: Result, calls: Calls, reasons: list[str]) -> str:
    lines = [f"refusal: {reason}" for reason in dict.fromkeys(reasons)][:2]
    names = [name for name, _ in calls]
    if not calls:
        output, length = case.output, 3 * _CONTEXT_LENGTH
        is_short = len(output) <= 2 * length
        lines.append(repr(output) if is_short else f"{output[:length]!r} ... {output[-length:]!r}")
    elif names != [case.tool_name]:
        lines += [f"- calls: {[case.tool_name]}", f"+ calls: {names}"]
    else:
        arguments = calls[0][1]
        for key in case.arguments | arguments:
            if case.arguments.get(key) != arguments.get(key):
                lines += _diff_values(key, case.arguments.get(key), arguments.get(key))
    header = f"{result} {case.id} {case.kind.name} {case.format_name} {case.tool_name}"
    return "\n    ".join([f"{header} {case.file.name}", *lines])


def format_fixture(case: Case) -> str:
    """Return the case as a line of a fixture file."""
    calls = [{"name": case.tool_name, "arguments": case.arguments}]
    return json.dumps(
        {
            "id": case.id,
            "format": case.format_name,
            "kind": case.kind.name,
            "tools": TOOLS,
            "output": case.output,
            "expect": {"content": "", "calls": calls},
        }
    )
