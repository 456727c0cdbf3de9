"""Hypothesis strategies: calls, schemas, and fixtures with fragments added and removed."""

import re
from functools import cache

from hypothesis import strategies as st

from benchmarks.declarations import (
    FORMAT_NAMES,
    ValueSyntax,
    get_canonical_syntax,
    get_value_syntax,
    list_fragments,
)
from robust_parsers import ElementArguments
from tests.support.cases import CASES
from tests.support.exact_syntax import is_ambiguous_value
from tests.support.writers import CALL_VARIATIONS, JSON_VARIATIONS

PUNCTUATION = [*"{}[]()<>\"'`\\,:;=\n\t #/*", "{{", "}}", '"}}', "\\n", "\\u", "\\ud83d", "C:\\"]
MARKUP = [
    *["<tool_call>", "</tool_call>", "<think>", "</think>", "<tool_response>", "<tools>"],
    *["[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "<|python_tag|>", "<|eot_id|>", "<|im_end|>", ">>>"],
    *["<function=f>", "</function>", "<parameter=a>", "</parameter>", "all\n", "python\n"],
    *["```", "```json\n", "```python\n", "~~~", '"name": ', '"arguments": ', "'''", " " * 70],
]
WORDS = ["a", "true", "None", "12", "1.5", "é", "東京", "🍵", "\x00", "\r\n", "word " * 20]
FRAGMENTS = PUNCTUATION + MARKUP + WORDS
_UNTAGGED_FRAGMENTS = [f for f in FRAGMENTS if not re.search("parameter|function|/tool_call|\r", f)]


def concatenate_fragments(fragments):
    return st.lists(st.sampled_from(fragments), max_size=8).map("".join)


def build_json_values(strings, keys=None):
    keys = strings if keys is None else keys
    others = st.sampled_from([None, True, False]) | st.integers() | st.floats(-1e30, 1e30)
    scalars = st.booleans().flatmap(lambda is_other: others if is_other else strings)
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


formats = st.sampled_from(FORMAT_NAMES)
boundaries = st.lists(st.integers(0, 2000), max_size=40) | st.just(range(2000))
variations = st.builds(
    set.union,
    st.sets(st.sampled_from(JSON_VARIATIONS), max_size=6),
    st.sets(st.sampled_from(CALL_VARIATIONS), max_size=3),
)
names = st.sampled_from(["run", "get_weather", "fs.read-file"])
prose = st.sampled_from(["", "Let me see. ", "好的。", "Use {x} or [1], if a < b.\n", "word " * 40])
_QUOTING = concatenate_fragments(["it's", '"', "\\", "\n", " "])
_KEYS = st.sampled_from(["a", "path", "text", "name", "type", "from", "max-size"])


@cache
def get_fragments(format):
    return st.sampled_from(FRAGMENTS) | st.sampled_from(list_fragments(format, "f", "a"))


@cache
def get_arguments(format):
    """Return a strategy for the arguments that `format` can express."""
    syntax = get_value_syntax(format)
    strings = st.lists(get_fragments(format), max_size=8).map("".join)
    if syntax in (ValueSyntax.JSON, ValueSyntax.PYTHON):
        return st.dictionaries(_KEYS, build_json_values(strings | st.text() | _QUOTING), max_size=4)
    if syntax is ValueSyntax.TAGS:
        # A missing end tag is ambiguous beside any tag in a value, and so is `\r\n` beside the
        # line break of the layout. `test_exact_syntax` covers tags in the values of valid calls.
        strings = concatenate_fragments(_UNTAGGED_FRAGMENTS)
    strings = strings.filter(lambda text: not is_ambiguous_value(format, text))
    if isinstance(get_canonical_syntax(format).arguments, ElementArguments):
        # Elements have no types, so a nested value needs a schema that `build_tool` does not write.
        return st.dictionaries(_KEYS, strings | st.integers() | st.booleans(), max_size=4)
    # Where keys are bare, they cannot hold arbitrary text.
    keys = _KEYS if syntax is ValueSyntax.DELIMITED else strings
    return st.dictionaries(_KEYS, build_json_values(strings, keys), max_size=4)


@st.composite
def mutated_cases(draw):
    """Draw text, tools and format: one or two edited fixtures, in their own format or another."""
    case = draw(st.sampled_from(CASES))
    text = case.output + draw(st.just("") | st.sampled_from(CASES).map(lambda c: c.output))
    edit = st.tuples(
        st.integers(0, 2000), st.integers(0, 3), st.just("") | get_fragments(case.format)
    )
    for offset, removed, added in draw(st.lists(edit, max_size=4)):
        offset %= len(text) + 1
        text = text[:offset] + added + text[offset + removed :]
    return text, case.tools, draw(st.just(case.format) | formats)


@st.composite
def arbitrary_texts(draw):
    """Draw a format, and any text that is rich in its tokens."""
    format = draw(formats)
    pieces = get_fragments(format) | st.sampled_from(["\ud800", "\udfff"]) | st.text(max_size=3)
    return "".join(draw(st.lists(pieces, max_size=30))), format


_SCHEMA_KEYS = ["type", "properties", "items", "prefixItems", "anyOf", "oneOf", "allOf", "$ref"]
_SCHEMA_KEYS += ["$defs", "enum", "const", "required", "additionalProperties", "nullable", "a", "b"]
_SCHEMA_WORDS = ["integer", "string", "array", "object", "#", "#/$defs/a", "#/properties/a", "a"]
schemas = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(_SCHEMA_WORDS),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_SCHEMA_KEYS), inner)
    ),
    max_leaves=12,
)
