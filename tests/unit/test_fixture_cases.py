"""Every labelled case, through the core alone."""

import pytest

from robust_parsers import Repair, parse
from robust_parsers.fixtures import list_differences, run_case
from tests.support.cases import CASES, each_case, get_format_cases

KINDS = {case.kind for case in get_format_cases("hermes")}


@each_case
def test_non_streaming_and_in_chunks(case):
    complete = run_case(case)
    assert list_differences(case, complete) == []
    text = case.output
    triples = [text[start : start + 3] for start in range(0, len(text), 3)]
    for chunks in (text, triples, [text], case.chunks or [text]):
        streamed = run_case(case, chunks)
        assert list_differences(case, streamed) == []
        assert bool(streamed.spoiled) == case.cut_while_streaming
        assert streamed.spoiled or streamed == complete


def has_marked_calls(case):
    calls = parse(case.output, case.tools, case.format).calls
    without_tools = parse(case.output, None, case.format).calls
    return case.calls and [c.name for c in calls] == [c.name for c in without_tools]


@pytest.mark.parametrize("case", [*filter(has_marked_calls, CASES)], ids=lambda case: case.id)
def test_auto_reads_the_marked_calls_of_every_format(case):
    auto = type(case)(**{**vars(case), "format": "auto", "repairs": None})
    assert list_differences(auto, run_case(auto)) == []
    assert list_differences(auto, run_case(auto, case.output)) == []


@pytest.mark.parametrize("format", ["llama", "mistral", "qwen_xml", "pythonic", "functionary"])
def test_each_reader_has_each_kind_of_case(format):
    assert KINDS - {case.kind for case in CASES if case.format == format} == set()


def test_each_repair_is_named_by_some_case():
    labelled = {repair for case in CASES for repair in case.repairs or []}
    assert labelled == set(Repair)
