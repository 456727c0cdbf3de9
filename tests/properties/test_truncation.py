"""No JSON reader obtains a truncated value from a long call, wherever it ends.

`make properties` truncates at every index in every format. `make test` does so in
`EXHAUSTIVE_FORMATS`, and samples the indexes in the others.
"""

import json
import os
import random
from collections import Counter
from functools import cache, partial

import jiter
import json_repair
import partial_json_parser
import pydantic_core
import pytest
from jsonschema import Draft202012Validator
from langchain_core.utils.json import parse_partial_json

from benchmarks.declarations import FORMAT_NAMES, render_call
from robust_parsers.library import convert_finish_reason
from tests.support.invariants import parse_streaming
from tests.support.long_calls import TOOL_NAME, generate_long_calls

IS_FULL_RUN = bool(os.environ.get("PROPERTY_EXAMPLES"))
SEEDS = range(2 if IS_FULL_RUN else 1)
EXHAUSTIVE_FORMATS = {"hermes", "qwen_xml"}
SAMPLED_INDEX_COUNT = 6
READERS = {
    "json": json.loads,
    "json_repair": json_repair.loads,
    "pydantic_core": partial(pydantic_core.from_json, allow_partial=True),
    "pydantic_core, trailing strings": partial(
        pydantic_core.from_json, allow_partial="trailing-strings"
    ),
    "jiter": lambda text: jiter.from_json(text.encode(), partial_mode="on"),
    "jiter, trailing strings": lambda text: jiter.from_json(
        text.encode(), partial_mode="trailing-strings"
    ),
    "partial-json-parser": partial_json_parser.loads,
    "LangChain": parse_partial_json,
}


@cache
def decode_with_each_reader(arguments_json):
    """Return the value that each reader obtains, without the readers that raise."""
    values = {}
    for reader_name, decode in READERS.items():
        try:
            values[reader_name] = decode(arguments_json)
        except ValueError:
            continue
    return values


def find_unsafe_readers(arguments_json, validator):
    """Return the readers that obtain a written value, or arguments that satisfy the schema."""
    decoded = decode_with_each_reader(arguments_json)
    return {
        reader_name: value
        for reader_name, value in decoded.items()
        if not isinstance(value, dict)
        or any(item != {} for key, item in value.items() if key != "_incomplete")
        or validator.is_valid(value)
    }


def select_end_indexes(text, is_exhaustive, generator):
    if is_exhaustive:
        return range(len(text) + 1)
    # The last two thirds hold the indexes at which a call has started to stream.
    return [*generator.sample(range(len(text) // 3, len(text)), SAMPLED_INDEX_COUNT), len(text)]


def split_into_chunks(text, generator):
    length = generator.choice([3, 7, 16, 64])
    return [text[start : start + length] for start in range(0, len(text), length)]


def assert_truncation_is_safe(streamed, call, finish_reason, validator):
    for _, arguments_json in streamed.spoiled:
        assert find_unsafe_readers(arguments_json, validator) == {}, arguments_json
    for accepted in streamed.calls:
        if finish_reason == "length":
            assert accepted.arguments == call.arguments
        else:
            # The model ended the turn, so a call that lacks only closers is complete.
            members = [*accepted.arguments.items()]
            assert members == [*call.arguments.items()][: len(members)]
            assert validator.is_valid(accepted.arguments)


@pytest.mark.parametrize("finish_reason", ["length", "stop"])
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_no_reader_obtains_a_truncated_value(format_name, finish_reason, record_property):
    finish = convert_finish_reason(finish_reason)
    counts = Counter()
    for seed in SEEDS:
        generator = random.Random(f"{seed} {format_name} {finish_reason}")
        for shape, call in generate_long_calls(seed).items():
            text = render_call(format_name, TOOL_NAME, call.arguments)
            tools, validator = call.tools, Draft202012Validator(call.schema)
            is_exhaustive = IS_FULL_RUN or format_name in EXHAUSTIVE_FORMATS
            for end_index in select_end_indexes(text, is_exhaustive, generator):
                chunks = split_into_chunks(text[:end_index], generator)
                streamed = parse_streaming(chunks, tools, format_name, finish=finish)
                try:
                    assert_truncation_is_safe(streamed, call, finish_reason, validator)
                except AssertionError as error:
                    error.add_note(f"seed={seed} shape={shape} output={text[:end_index]!r}")
                    raise
                counts.update(truncations=1, invalidated=len(streamed.spoiled))
            # The last index is the end of the complete call.
            assert [accepted.arguments for accepted in streamed.calls] == [call.arguments], shape
    assert counts["invalidated"], "no call streamed, so no reader was tested"
    for name, count in counts.items():
        record_property(name, count)


@pytest.mark.parametrize("reader_name", [name for name in READERS if name != "json"])
def test_each_repairing_reader_is_unsafe_without_the_invalidation(reader_name):
    call = generate_long_calls(seed=0)["flat"]
    truncated = json.dumps(call.arguments)[:200]
    assert reader_name in find_unsafe_readers(truncated, Draft202012Validator(call.schema))
