"""Counters and log lines, on the host's parser layer."""

from robust_parsers.core.events import Repair
from tests.integration.monitoring.conftest import get_parser_class
from tests.integration.monitoring.outputs import LONG_AND_CUT, UNREADABLE, WEATHER
from tests.support.counters import get_counter_total, list_counter_samples
from tests.support.parser_layer import build_request, parse_complete, parse_streaming


def test_every_series_exists_before_the_first_request(set_variables, tmp_path):
    set_variables(SHADOW=1, CAPTURE_DIR=tmp_path)
    get_parser_class(model_name="new-model")
    expected_counts = {
        "calls": 6,
        "repairs": len(Repair),
        "invalidated_calls": 4,
        "errors": 2,
        "shadow_replies": 5,
        "captures": 5,
    }
    for name, count in expected_counts.items():
        samples = list_counter_samples(name, model_name="new-model", format="hermes")
        assert [sample.value for sample in samples] == [0] * count, name


def test_an_invalidated_call_keeps_its_outcome_and_is_also_counted_apart():
    def get_counts():
        return [get_counter_total(name, outcome="cut") for name in ("calls", "invalidated_calls")]

    call_count, invalidated_count = get_counts()
    for parse in (parse_complete, parse_streaming):
        parse("robust_hermes", build_request([WEATHER]), LONG_AND_CUT, finish_reason="length")
    assert get_counts() == [call_count + 2, invalidated_count + 1]


def test_a_log_line_names_the_request_and_an_offered_tool(parse_output, log_lines):
    parse_output("robust_hermes", build_request([WEATHER], request_id="r1"), UNREADABLE)
    assert log_lines[-1].startswith(
        "robust_hermes, request 'r1': the call to 'get_weather' at character 0 was left as text"
    )


def test_a_log_line_omits_a_name_that_the_model_invented(parse_output, log_lines):
    output = UNREADABLE.replace("get_weather", "invented_name")
    parse_output("robust_hermes", build_request([WEATHER]), output)
    assert "the call at character 0" in log_lines[-1] and "invented" not in log_lines[-1]


def test_a_request_id_stays_on_one_line_of_bounded_length(log_lines):
    request = build_request([WEATHER], request_id="a\nERROR %s \x1b[31m" + "x" * 1000)
    parse_complete("robust_hermes", request, UNREADABLE)
    assert r"'a\nERROR %s \x1b[31m" in log_lines[-1]
    assert log_lines[-1].isprintable() and len(log_lines[-1]) < 400
