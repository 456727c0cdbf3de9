"""Count the results, format the table, and check the thresholds."""

from collections import Counter, defaultdict

from tabulate import tabulate

from benchmarks.round_trips.readers import Result
from benchmarks.round_trips.syntax_errors import (
    KINDS,
    SINGLE_BACKSLASHES,
    SYNTAX_ERRORS,
    WELL_FORMED,
    ErrorKind,
)

OURS, OURS_ON_JSON, JSON_REPAIR = "Ours", "Ours on JSON", "json_repair"
_ALL_ERRORS = "**all syntax errors**"
# The row, the result, and its minimum and maximum percentage.
_THRESHOLDS = (
    (WELL_FORMED.name, Result.EXACT, 100, 100),
    (_ALL_ERRORS, Result.WRONG, 0, 0.03),
    (_ALL_ERRORS, Result.EXACT, 86, 100),
    (SINGLE_BACKSLASHES.name, Result.WRONG, 0, 20),
)


def _get_rows(kind: ErrorKind) -> list[str]:
    return [kind.name, _ALL_ERRORS] if kind in SYNTAX_ERRORS else [kind.name]


class Report:
    def __init__(self) -> None:
        self._counts: dict[tuple[str, str], Counter[Result]] = defaultdict(Counter)
        self._excluded_counts: Counter[str] = Counter()

    def add_result(self, kind: ErrorKind, reader: str, result: Result) -> None:
        for row in _get_rows(kind):
            self._counts[row, reader][result] += 1

    def add_exclusion(self, kind: ErrorKind) -> None:
        self._excluded_counts.update(_get_rows(kind))

    def format_table(self) -> str:
        names = [kind.name for kind in KINDS]
        names.insert(names.index(SINGLE_BACKSLASHES.name), _ALL_ERRORS)
        readers = (OURS, OURS_ON_JSON, JSON_REPAIR)
        rows = []
        for name in names:
            if case_count := self._counts[name, OURS].total():
                row = [name, self._excluded_counts[name], case_count]
                for counts in (self._counts[name, reader] for reader in readers):
                    row.append(" / ".join(str(counts[r]) for r in Result) if counts else "-")
                rows.append(row)
        headers = ["Kind", "Excluded", "Cases", *readers]
        return tabulate(rows, headers, tablefmt="github", disable_numparse=True)

    def check_thresholds(self) -> list[tuple[bool, str]]:
        """Return whether each threshold that has cases is met, and its description."""
        checks = []
        for row, result, minimum, maximum in _THRESHOLDS:
            counts = self._counts[row, OURS]
            if total := counts.total():
                percentage = 100 * counts[result] / total
                limit = f"at least {minimum}%" if minimum else f"at most {maximum}%"
                figure = f"{percentage:.3f}% {result} ({counts[result]} of {total})"
                checks.append((minimum <= percentage <= maximum, f"{row}: {figure}, {limit}"))
        return checks
