"""Shadow mode, on the host's parser layer."""

import pytest

from robust_parsers.comparison import Difference
from robust_parsers.vllm import host
from robust_parsers.vllm.capture import CapturingParser
from robust_parsers.vllm.parser import RobustParser
from robust_parsers.vllm.reply import ReplyParser
from tests.integration.monitoring.conftest import get_parser_class
from tests.integration.monitoring.outputs import CLEAN, MISTYPED, QUOTED, REPAIRED, WEATHER
from tests.support.cases import get_format_cases
from tests.support.counters import get_counter_total
from tests.support.parser_layer import ParserLayer, build_case_request, build_request

NAMED_CHOICE = {"type": "function", "function": {"name": "get_weather"}}


def get_difference_counts():
    return {kind: get_counter_total("shadow_replies", kind=kind) for kind in Difference}


def list_new_differences(counts_before):
    counts = get_difference_counts()
    return [kind for kind in counts for _ in range(int(counts[kind] - counts_before[kind]))]


def run_layer(parser_name, request, output, **options):
    """Return all that the host gets from the parser, without the random call ids."""
    layer = ParserLayer(parser_name, request, **options)
    generation = layer.tokenize(output)
    reasoning, content, calls = layer.parse(generation)
    deltas = [
        delta.model_dump(exclude_unset=True, exclude={"tool_calls": {"__all__": {"id"}}})
        for delta in layer.stream(generation)
    ]
    return reasoning, content, [(call.name, call.arguments) for call in calls or ()], deltas


def test_nothing_is_wrapped_when_shadow_and_capture_are_off(set_variables):
    set_variables(SHADOW="0", CAPTURE_DIR="")
    parser_class = get_parser_class()
    assert parser_class.__bases__[0] is RobustParser
    assert not issubclass(parser_class.tool_parser_cls.reply_parser_class, CapturingParser)


@pytest.mark.parametrize("reasoning_parser", [None, "qwen3"])
def test_clients_get_the_stock_result_delta_for_delta(set_variables, reasoning_parser):
    set_variables(SHADOW=1)
    cases = [case for case in get_format_cases("hermes") if case.tools][::4]
    errors_before, counts_before = get_counter_total("errors"), get_difference_counts()
    for case in cases:
        shadow, stock = (
            run_layer(
                name, build_case_request(case), case.output, reasoning_parser=reasoning_parser
            )
            for name in ("robust_hermes", "hermes")
        )
        assert shadow == stock, case.id
    assert len(list_new_differences(counts_before)) == 2 * len(cases) > 0
    assert get_counter_total("errors") == errors_before


@pytest.mark.parametrize("tool_choice", ["auto", "none", "required", NAMED_CHOICE], ids=str)
@pytest.mark.parametrize(
    ("parser_name", "variable", "stock_name"),
    [("robust_hermes", "1", "hermes"), ("robust_llama", "pythonic", "pythonic")],
)
def test_the_stock_parser_sets_up_the_request(
    set_variables, tool_choice, parser_name, variable, stock_name
):
    set_variables(SHADOW=variable)
    shadow, stock = (
        ParserLayer(name, build_request([WEATHER], tool_choice=tool_choice, request_id="id"))
        .adjust_request()
        .model_dump()
        for name in (parser_name, stock_name)
    )
    assert shadow == stock


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (CLEAN, Difference.SAME),
        (REPAIRED, Difference.ONLY_OURS_HAS_CALLS),
        (QUOTED, Difference.ONLY_STOCK_HAS_CALLS),
        (MISTYPED, Difference.VALUES_DIFFER),
        (CLEAN + "\nI will report back.", Difference.TEXT_DIFFERS),
    ],
    ids=list(Difference),
)
def test_each_kind_of_difference_is_counted(
    set_variables, parse_output, log_lines, output, expected
):
    set_variables(SHADOW=1)
    counts_before = get_difference_counts()
    parse_output("robust_hermes", build_request([WEATHER], request_id="r1"), output)
    assert list_new_differences(counts_before) == [expected]
    line = (
        "robust_hermes (shadow), request 'r1': "
        f"the result differs from the stock parser's ({expected})"
    )
    assert (line in log_lines) == (expected is not Difference.SAME)


@pytest.mark.parametrize(
    ("tools", "options"), [([], {}), ([WEATHER], {"tool_choice": NAMED_CHOICE})]
)
def test_no_comparison_without_tools_or_for_bare_arguments(
    set_variables, parse_output, tools, options
):
    set_variables(SHADOW="pythonic")
    counts_before = get_difference_counts()
    reply = parse_output("robust_pythonic", build_request(tools, **options), '{"city": "Oslo"}')
    assert len(reply.calls) == len(tools)
    assert list_new_differences(counts_before) == []


@pytest.mark.parametrize("method_name", ["__init__", "_record_events"])
def test_our_failure_does_not_change_the_reply(set_variables, monkeypatch, log_lines, method_name):
    def raise_error(*args, **kwargs):
        raise RuntimeError(CLEAN)

    set_variables(SHADOW=1)
    expected = run_layer("hermes", build_request([WEATHER]), CLEAN)
    shadow_class = ParserLayer("robust_hermes", build_request([]))._parser_class.shadow_class
    monkeypatch.setattr(shadow_class, method_name, raise_error)
    errors_before = get_counter_total("errors", kind="shadow")
    assert run_layer("robust_hermes", build_request([WEATHER]), CLEAN) == expected
    assert get_counter_total("errors", kind="shadow") - errors_before == 2
    assert "RuntimeError" in log_lines[-1] and "Oslo" not in log_lines[-1]


@pytest.mark.parametrize(
    ("parser_name", "value", "message"),
    [
        ("robust_hermes", "hermez", "'hermez' is not one of the host's tool parsers"),
        ("robust_hermes", "robust_llama", "'robust_llama' is not one of the host's tool parsers"),
        ("robust_functionary", "1", "no stock parser for robust_functionary"),
    ],
)
def test_an_unknown_stock_parser_stops_start_up(set_variables, parser_name, value, message):
    set_variables(SHADOW=value)
    with pytest.raises(SystemExit, match=f"{message}. Set ROBUST_PARSERS_SHADOW to"):
        get_parser_class(parser_name)


def test_a_host_class_of_its_own_is_served_unchanged(set_variables):
    set_variables(SHADOW=1)
    parser_class = get_parser_class(is_harmony=True)
    assert not issubclass(parser_class, ReplyParser)
    assert parser_class.tool_parser_cls is host.ToolParserManager.get_tool_parser("hermes")


def test_the_serving_layer_is_not_patched(set_variables, monkeypatch):
    patched_classes = []
    monkeypatch.setattr("robust_parsers.vllm.parser.patch_serving_layer", patched_classes.append)
    for value, expected_count in (("1", 0), ("0", 1)):
        set_variables(SHADOW=value)
        get_parser_class()
        assert len(patched_classes) == expected_count
