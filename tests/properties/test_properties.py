"""The invariants, on generated calls and on mutated fixtures. `make properties` runs many more."""

import json
import os

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from benchmarks.declarations import get_written_format
from robust_parsers import parse, render_calls
from robust_parsers.core.options import Finish, Mode
from robust_parsers.library import collect_events
from tests.support import invariants, strategies
from tests.support.writers import build_tool, render_call

EXAMPLES = int(os.environ.get("PROPERTY_EXAMPLES", "0"))
SHRINKS = not os.environ.get("PROPERTY_NO_SHRINKING")
property_test = settings(
    max_examples=EXAMPLES or 250,
    derandomize=not EXAMPLES or not SHRINKS,
    phases=list(Phase) if SHRINKS else [Phase.generate],
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
TOOLS = [build_tool("f", {"a": 1}), build_tool("python", {"code": ""})]
MARKDOWN = ["`a` ", "`", "\n```python\n{}\n```\n", "\n```\n", "[a](b) ", '["', "> ", "<b>", "\n"]


@st.composite
def rendered_calls(draw, variations=strategies.variations):
    format, name = draw(strategies.formats), draw(strategies.names)
    arguments = draw(strategies.get_arguments(format))
    text = render_call(format, name, arguments, draw(variations))
    return text, [build_tool(name, arguments)], format, (name, arguments)


outputs = strategies.mutated_cases() | rendered_calls().map(lambda rendered: rendered[:3])


def serialize_calls(calls):
    """Serialize the arguments, so that true does not equal 1."""
    return [(name, json.dumps(arguments, sort_keys=True)) for name, arguments in calls]


def serialize_result(result):
    return serialize_calls((call.name, call.arguments) for call in result.calls)


@property_test
@given(outputs, strategies.boundaries)
def test_any_chunking_gives_the_non_streaming_result(output, boundaries):
    text, tools, format = output
    complete, chunks = parse(*output), invariants.split_at(text, boundaries)
    buffered = invariants.parse_streaming(chunks, tools, format, hold=None)
    assert buffered == invariants.StreamResult(complete.content, complete.calls)
    unbuffered = invariants.parse_streaming(chunks, tools, format, hold=0)
    assert unbuffered == invariants.parse_streaming([text], tools, format, hold=0)
    invariants.assert_stream_matches(complete, unbuffered)


@st.composite
def fast_path_candidates(draw):
    """Draw valid calls or plain text, with a few fragments that must make the fast path decline."""
    format, name = draw(strategies.formats), draw(strategies.names)
    arguments = draw(strategies.get_arguments(format))
    valid_calls = [
        render_calls(get_written_format(format), [(name, arguments)] * count) for count in (1, 2)
    ]
    unmarked_calls = [json.dumps({"name": name, "arguments": arguments}), f"[{name}()]"]
    body = draw(st.sampled_from(valid_calls) | st.sampled_from(["", *unmarked_calls]))
    fragments = strategies.get_fragments(format) | st.sampled_from([name, "\n"])
    noise = st.just("") | st.lists(strategies.prose | fragments, max_size=3).map("".join)
    # The fast path stops looking for unmarked calls after about 80 characters of prose.
    lead = draw(st.sampled_from(["Let me see.\n", "word " * 15, "word " * 24, "", "\n"]))
    markdown = "".join(draw(st.lists(st.sampled_from(MARKDOWN), max_size=4)))
    reasoning = draw(st.sampled_from(["", "", "<think>\nA draft.\n</think>\n\n"]))
    before, after = reasoning + lead + markdown + draw(noise), draw(noise)
    return before + body + after, [build_tool(name, arguments)], format


@settings(property_test, max_examples=property_test.max_examples * 3)
@given(
    st.booleans().flatmap(lambda is_candidate: fast_path_candidates() if is_candidate else outputs),
    st.sampled_from(Finish),
    st.just(Mode.AUTO) | st.sampled_from(Mode),
    st.booleans(),
    st.booleans(),
)
def test_the_non_streaming_fast_path_equals_the_general_path(
    output, finish, mode, explains_unmarked, separates_reasoning
):
    options = {
        "mode": mode,
        "explains_unmarked": explains_unmarked,
        "separates_reasoning": separates_reasoning,
    }
    fast, general = (
        collect_events(
            invariants.list_complete_events(*output, finish, uses_fast_paths=is_enabled, **options)
        )
        for is_enabled in (True, False)
    )
    assert fast == general


@property_test
@given(rendered_calls())
def test_a_call_survives_any_mix_of_syntax_errors(rendered):
    *output, call = rendered
    parsed = parse(*output)
    assert serialize_result(parsed) == serialize_calls([call])
    assert parsed.content == ""


@property_test
@given(rendered_calls(st.sets(st.sampled_from(["indented", "ascii"]))), strategies.boundaries)
def test_a_valid_call_keeps_its_values_and_has_no_repairs(rendered, boundaries):
    text, tools, format, call = rendered
    for result in (
        parse(text, tools, format),
        invariants.parse_streaming(invariants.split_at(text, boundaries), tools, format),
    ):
        assert serialize_result(result) == serialize_calls([call])
        assert result.calls[0].repairs == set()


@settings(property_test, max_examples=property_test.max_examples // 3)
@given(rendered_calls(strategies.variations.map(lambda variations: variations - {"unclosed"})))
def test_no_prefix_gives_a_call_that_the_complete_output_lacks(rendered):
    text, tools, format, call = rendered
    for end in range(0, len(text), 1 + len(text) // 200):
        streamed = invariants.parse_streaming([text[:end]], tools, format, hold=0)
        assert serialize_result(streamed) in ([], serialize_calls([call]))
        assert not any(invariants.is_executable(arguments) for _, arguments in streamed.spoiled)


@property_test
@given(
    outputs
    | strategies.arbitrary_texts().map(lambda drawn: (drawn[0], TOOLS, drawn[1]))
    | st.tuples(st.text(" \n"), st.just(TOOLS), strategies.formats),
    st.sampled_from(["", " ", "\n"]),
)
def test_without_a_call_the_text_is_unchanged(output, leading_whitespace):
    text, tools, format = leading_whitespace + output[0], *output[1:]
    scanned = collect_events(invariants.list_events([text], tools, format, hold=None))
    for parsed in (parse(text, tools, format), scanned):
        invariants.assert_text_is_preserved(text, format, parsed)


@property_test
@given(rendered_calls(), st.lists(strategies.prose, min_size=2, max_size=4))
def test_no_prose_is_lost_around_calls(rendered, prose):
    text, tools, format, call = rendered
    # An unmarked call after long prose is an illustration, so the writer always adds the marker.
    parsed = parse((text + "\n").join(prose), tools, format)
    assert serialize_result(parsed) == serialize_calls([call] * (len(prose) - 1))
    assert parsed.content.split() == " ".join(prose).split()


@property_test
@given(strategies.arbitrary_texts(), strategies.boundaries)
def test_nothing_raises_on_any_text(drawn, boundaries):
    text, format = drawn
    invariants.assert_invariants(text, TOOLS, format, boundaries)
    call = render_call(format, "f", {"b": "VALUE"}, set()).replace("VALUE", text)
    invariants.assert_invariants(call, TOOLS, format, boundaries)


@property_test
@given(strategies.schemas, strategies.schemas)
def test_nothing_raises_on_any_schema(outer, inner):
    text = '{"name": "f", "arguments": {"a": "1", "b": ["2", {"a": "[3]"}]}}'
    wrapped = {"properties": {"a": inner, "b": inner}, "$defs": {"a": outer}}
    for tool in ({"name": "f", "parameters": s} for s in (outer, wrapped)):
        assert len(parse("<tool_call>" + text, [tool]).calls) == 1
        invariants.assert_invariants("So: " + text, [tool], "hermes", [20, 45])
