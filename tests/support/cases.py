"""Every fixture in `fixtures/`, loaded once."""

import pytest

from robust_parsers.fixtures import load_cases
from tests.support.paths import FIXTURES

_CASES_BY_PATH = {path: load_cases(path) for path in sorted(FIXTURES.rglob("*.jsonl"))}
CASES = [case for cases in _CASES_BY_PATH.values() for case in cases]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)


def get_format_cases(format):
    """Return the cases in `fixtures/FORMAT.jsonl`."""
    return list(_CASES_BY_PATH[FIXTURES / f"{format}.jsonl"])
