"""`robust-parsers replay`: check fixture files against the parser."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from robust_parsers.cli.inputs import Json, read_fixture_paths
from robust_parsers.cli.terminal import build_diff, format_count, print_diff, print_line
from robust_parsers.fixtures import Case, Outcome, list_differences, run_case


def replay_fixtures(paths: Iterable[Path]) -> Json:
    """Return the report that `--json` prints."""
    cases = read_fixture_paths(paths)
    failures = [
        {"file": str(file), "id": case.id} | failure
        for file, case in cases
        if (failure := _find_first_failure(case if case.is_labelled else _add_own_label(case)))
    ]
    unlabelled_count = sum(not case.is_labelled for _, case in cases)
    return {"cases": len(cases), "unlabelled": unlabelled_count, "failures": failures}


def _add_own_label(case: Case) -> Case:
    """Label `case` with its non-streaming result, so that streaming is checked against that."""
    outcome = run_case(case)
    return replace(
        case,
        content=outcome.content,
        calls=outcome.calls,
        reasoning=outcome.reasoning,
        cut_while_streaming=True,
    )


def _find_first_failure(case: Case) -> Json | None:
    modes: dict[str, list[str] | None] = {"whole": None, "by character": list(case.output)}
    if case.chunks:
        modes["at its chunks"] = list(case.chunks)
    for mode, chunks in modes.items():
        outcome = run_case(case, chunks)
        if mismatches := list_differences(case, outcome):
            diff = build_diff(_format_lines(case), _format_lines(outcome), ("expected", "got"))
            return {"mode": mode, "differences": mismatches, "diff": diff}
    return None


def _format_lines(result: Case | Outcome) -> list[str]:
    calls = [{"name": name, "arguments": arguments} for name, arguments in result.calls]
    document = {"content": result.content, "calls": calls}
    return json.dumps(document, indent=2, ensure_ascii=False, sort_keys=True).split("\n")


def print_report(report: Json) -> None:
    for failure in report["failures"]:
        print_line(f"FAIL {failure['file']}: {failure['id']} ({failure['mode']})", color="red")
        for line in failure["differences"]:
            if not line.startswith(("calls:", "content:")):  # the diff shows those better
                print_line(f"  {line}")
        print_diff(failure["diff"])
        print_line()
    print_line(f"{format_count(report['cases'], 'case')}, {len(report['failures'])} failed")
    if count := report["unlabelled"]:
        print_line(
            f'For {format_count(count, "case")} with no "expect", the only check is that '
            "streaming gives the non-streaming result."
        )
