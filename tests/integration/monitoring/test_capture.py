"""Which outputs are captured, and what their lines hold, on the host's parser layer."""

import json

import pytest

from robust_parsers import fixtures
from tests.integration.monitoring.conftest import get_parser_class
from tests.integration.monitoring.outputs import (
    CLEAN,
    LONG_AND_CUT,
    QUOTED,
    REPAIRED,
    UNREADABLE,
    WEATHER,
)
from tests.support.counters import get_counter_total
from tests.support.parser_layer import build_request, parse_complete


@pytest.fixture
def capture_path(set_variables, tmp_path):
    set_variables(CAPTURE_DIR=tmp_path / "captures")
    return tmp_path / "captures/captures.jsonl"


def wait_for_writer():
    parser_class = get_parser_class()
    assert getattr(parser_class, "shadow_class", parser_class).capture_file.flush(timeout=30)


def read_lines(path):
    wait_for_writer()
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_only_refused_and_repaired_outputs_are_captured(capture_path, parse_output):
    for output in ("Hello.", CLEAN, REPAIRED, UNREADABLE, QUOTED):
        parse_output("robust_hermes", build_request([WEATHER], request_id="r1"), output)
    lines = read_lines(capture_path)
    assert [(line["output"], line["capture"]["reasons"]) for line in lines] == [
        (REPAIRED, ["repaired"]),
        (UNREADABLE, ["refused"]),
        (QUOTED, ["refused"]),
    ]
    assert {line["capture"]["request_id"] for line in lines} == {"r1"}


def test_shadow_mode_captures_a_difference_once(capture_path, set_variables, parse_output):
    set_variables(SHADOW=1)
    for output in (CLEAN, CLEAN + "\nI will report back.", REPAIRED):
        parse_output("robust_hermes", build_request([WEATHER]), output)
    metadata = [line["capture"] for line in read_lines(capture_path)]
    assert [(item["reasons"], item["difference"]) for item in metadata] == [
        (["differed"], "text_differs"),
        (["differed", "repaired"], "only_ours_has_calls"),
    ]


@pytest.mark.parametrize(
    ("output", "options"),
    [
        (REPAIRED.replace("Oslo", "Tromsø\u2028\ud800"), {}),
        (LONG_AND_CUT, {"finish_reason": "length"}),
        (CLEAN.removesuffix("}\n</tool_call>"), {}),
        (
            f"Maybe {CLEAN} or not.</think>{REPAIRED}",
            {"prompt_suffix": "<think>\n", "reasoning_parser": "qwen3"},
        ),
    ],
    ids=["unicode", "truncated", "unclosed", "reasoning"],
)
def test_a_line_reproduces_the_reply(capture_path, parse_output, output, options):
    reply = parse_output("robust_hermes", build_request([WEATHER]), output, **options)
    wait_for_writer()
    (case,) = fixtures.load_cases(capture_path)
    outcome = fixtures.run_case(case, case.chunks)
    outcome.repairs = None
    assert (case.output, case.is_labelled, outcome) == (output, False, reply.outcome)


def test_the_commands_read_captures_in_the_environment_of_the_server(
    capture_path, set_variables, parse_output, run_cli
):
    set_variables(SHADOW=1)
    parse_output("robust_hermes", build_request([WEATHER]), REPAIRED)
    lines = read_lines(capture_path)
    assert "single_quotes" in run_cli("parse", capture_path).stdout
    assert run_cli("replay", capture_path).exit_code == 0
    report = json.loads(run_cli("compare", capture_path, "--json").stdout)
    assert report["counts"]["non_streaming"]["only_ours_has_calls"] == 1
    assert read_lines(capture_path) == lines


def test_a_line_holds_nothing_of_the_prompt(capture_path):
    annotated = {"type": "string", "title": "confidential", "examples": ["confidential"]}
    schema = {
        "description": "confidential",
        "properties": {"description": annotated, "city": {"anyOf": [annotated], "default": "c"}},
    }
    request = build_request(
        [WEATHER | {"parameters": schema}],
        messages=[{"role": "user", "content": "confidential"}],
        chat_template_kwargs={"enable_thinking": True, "persona": "confidential"},
    )
    parse_complete("robust_hermes", request, REPAIRED, prompt_suffix="confidential")
    (line,) = read_lines(capture_path)
    assert "confidential" not in json.dumps(line)
    assert line["chat_template_kwargs"] == {"enable_thinking": True}
    assert line["tools"][0]["parameters"] == {
        "properties": {"description": {"type": "string"}, "city": {"anyOf": [{"type": "string"}]}}
    }


def test_a_plain_tool_parser_captures_too(capture_path, parse_output):
    output = f"Thinking.</think>{REPAIRED}"
    parse_output("robust_hermes", build_request([WEATHER]), output, reasoning_parser="ernie45")
    assert [line["capture"]["reasons"] for line in read_lines(capture_path)] == [["repaired"]]


def test_frequent_repairs_do_not_displace_a_refusal(capture_path, set_variables):
    set_variables(CAPTURE_PER_MINUTE=2)
    limited_count = get_counter_total("captures", outcome="rate_limited")
    for output in [REPAIRED] * 5 + [UNREADABLE]:
        parse_complete("robust_hermes", build_request([WEATHER]), output)
    assert [line["output"] for line in read_lines(capture_path)] == [REPAIRED] * 2 + [UNREADABLE]
    assert get_counter_total("captures", outcome="rate_limited") - limited_count == 3


def test_an_unusable_directory_fails_no_request(capture_path, parse_output, log_lines):
    capture_path.parent.write_text("a regular file")
    failure_count = get_counter_total("captures", outcome="failed")
    for _ in range(2):
        reply = parse_output("robust_hermes", build_request([WEATHER]), REPAIRED)
        assert reply.outcome.calls == [("get_weather", {"city": "Oslo"})]
    wait_for_writer()
    assert get_counter_total("captures", outcome="failed") - failure_count == 2
    assert len([line for line in log_lines if "cannot write" in line]) == 1


@pytest.mark.parametrize("suffix", ["CAPTURE_MAX_MB", "CAPTURE_PER_MINUTE"])
@pytest.mark.parametrize("value", ["0", "-1", "many"])
def test_an_invalid_limit_stops_start_up(set_variables, suffix, value):
    set_variables(**{suffix: value})
    with pytest.raises(SystemExit, match=f"ROBUST_PARSERS_{suffix}='{value}' is not valid"):
        get_parser_class()
