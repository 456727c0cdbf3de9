from robust_parsers.fixtures import list_differences
from tests.support.cases import each_case
from tests.support.parser_layer import (
    build_case_request,
    load_family_tokenizer,
    parse_complete,
    parse_streaming,
)


@each_case
def test_case_through_the_hosts_parser_layer(case):
    name, request = f"robust_{case.format}", build_case_request(case)
    options = {
        "finish_reason": case.finish_reason or "stop",
        "prompt_suffix": case.prompt_suffix,
        "reasoning_parser": case.reasoning_parser,
        "tokenizer": load_family_tokenizer(case.format),
    }
    expected = parse_complete(name, request, case.output, **options).outcome
    assert list_differences(case, expected) == []
    for output in (case.output, list(case.output), case.chunks or [case.output]):
        outcome = parse_streaming(name, request, output, **options).outcome
        assert list_differences(case, outcome) == []
        assert bool(outcome.spoiled) == case.cut_while_streaming
        assert outcome.spoiled or outcome == expected
