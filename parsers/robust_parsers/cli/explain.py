"""`robust-parsers parse`: report the calls, repairs and refusals in one output."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from robust_parsers import parse
from robust_parsers.cli.detection import detect_format
from robust_parsers.cli.inputs import Json, read_fixtures
from robust_parsers.cli.terminal import Verbatim, print_line, print_table, to_json
from robust_parsers.core.events import Call, Reason, Refusal, Repair
from robust_parsers.core.settings import Settings
from robust_parsers.fixtures import Case, parse_case
from robust_parsers.library import Parsed
from robust_parsers.validation import validate

REPAIRS = {
    Repair.UNMARKED: "the format's marker was missing",
    Repair.FENCE: "the call was in a Markdown fence",
    Repair.TAGS: "tags were nested, repeated, wrong, missing or half-written",
    Repair.DOUBLED_BRACES: "braces were doubled",
    Repair.CLOSERS: "closing brackets were missing or surplus",
    Repair.COMMAS: "commas were trailing or missing",
    Repair.SINGLE_QUOTES: "strings were in single quotes",
    Repair.INNER_QUOTES: "quotes inside a string were not escaped",
    Repair.RAW_NEWLINES: "a string contained raw newlines or other control characters",
    Repair.ESCAPES: "a string contained backslashes that JSON does not allow",
    Repair.LITERALS: "values were not written as in JSON, such as True or None",
    Repair.COMMENTS: "the call contained comments",
    Repair.BARE_KEYS: "keys had no quotes",
    Repair.ENVELOPE: "the object around the arguments had another shape",
    Repair.STRING_ARGUMENTS: "the arguments came as one string",
    Repair.NAME: "the name differed from the tool's by case, a prefix or an escape",
    Repair.TYPES: "a string became the type that the schema asks for",
    Repair.OTHER_FORMAT: "the call was in another format's syntax",
}


def find_cases(file: Path, text: str) -> list[Case] | None:
    """Return the cases in `text` if it is a fixture file, or None if it is a raw output."""
    try:
        first_line = json.loads(text.lstrip().partition("\n")[0])
    except (ValueError, RecursionError):
        first_line = None
    is_fixture = isinstance(first_line, dict) and {"id", "tools", "output"} <= first_line.keys()
    return read_fixtures(file, text) if is_fixture or file.suffix == ".jsonl" else None


def explain_output(text: str, tools: list[Json] | None, format: str, settings: Settings) -> Json:
    """Return the report that `--json` prints."""
    parsed = parse(text, tools, format, settings)
    detected = (
        None if parsed.calls else detect_format(text, lambda f: parse(text, tools, f, settings))
    )
    return _build_report(parsed, text, tools, detected)


def explain_case(case: Case, settings: Settings) -> Json:
    def parse_as(format: str) -> Parsed:
        return parse_case(replace(case, format=format), settings=settings)

    parsed = parse_as(case.format)
    detected = None if parsed.calls else detect_format(case.output, parse_as)
    report = _build_report(parsed, case.output, case.tools, detected)
    return {"id": case.id, "reasoning": parsed.reasoning} | report


def _build_report(
    parsed: Parsed, text: str, tools: list[Json] | None, detected: str | None
) -> Json:
    """`detected` is another format that reads a call in `text`."""
    hints = []
    if not text.strip():
        hints.append("The output is empty.")
    elif detected:
        hints.append(f"--format {detected} reads a call here; its parser is robust_{detected}.")
    elif not parsed.calls and tools is None:
        hints.append("Without --tools, only a call that has its marker can be read.")
    if any(refusal.reason is Reason.CUT for refusal in parsed.refusals):
        hints.append("A truncated call is never completed: raise max_tokens or --max-model-len.")
    return {
        "calls": [_describe_call(call, tools, hints) for call in parsed.calls],
        "content": parsed.content,
        "refusals": [_describe_refusal(refusal, text) for refusal in parsed.refusals],
        "hints": list(dict.fromkeys(hints)),
    }


def _describe_call(call: Call, tools: list[Json] | None, hints: list[str]) -> Json:
    problems = []
    try:
        problems = validate(call, tools) if tools else []
    except ValueError as error:
        hints.append(f"Not validated, because {error}.")
    return {
        "name": call.name,
        "arguments": Verbatim(call.arguments_json),
        "repairs": sorted(call.repairs),
        "problems": [asdict(problem) for problem in problems],
    }


def _describe_refusal(refusal: Refusal, text: str) -> Json:
    return {
        "reason": refusal.reason,
        "detail": refusal.detail,
        "line": text.count("\n", 0, refusal.offset) + 1,
        "column": refusal.offset - text.rfind("\n", 0, refusal.offset),
    }


def print_report(report: Json) -> None:
    if "id" in report:
        print_line(f"Case {to_json(report['id'])}\n", color="cyan")
    calls = [(str(number), call) for number, call in enumerate(report["calls"], 1)]
    if not calls:
        print_line("No call.\n")
    print_table(
        ("Call", "Tool", "Arguments"),
        ((number, call["name"], to_json(call["arguments"])) for number, call in calls),
    )
    print_table(
        ("Call", "Repair", "What was wrong"),
        ((number, kind, REPAIRS[kind]) for number, call in calls for kind in call["repairs"]),
    )
    print_table(
        ("Call", "Argument", "Against the schema", "Fix"),
        (
            (number, problem["property"], problem["problem"], problem["fix"])
            for number, call in calls
            for problem in call["problems"]
        ),
    )
    print_table(
        ("Line", "Not a call", "Why"),
        (
            (f"{refusal['line']}:{refusal['column']}", refusal["reason"], refusal["detail"])
            for refusal in report["refusals"]
        ),
    )
    for header, key in (("Reasoning", "reasoning"), ("Text", "content")):
        if text := report.get(key, "").strip("\n"):
            print_table((header,), [(text,)])
    for hint in report["hints"]:
        print_line(hint)
