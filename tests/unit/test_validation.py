import json
import socket

import pytest

from robust_parsers import Call, Problem, validate

PARTY = {"type": "object", "properties": {"adults": {"type": "integer"}}, "required": ["adults"]}
OPTIONAL_PARTY = {"anyOf": [PARTY, {"type": "null"}]}


def validate_arguments(arguments, schema):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return validate(Call("book", text), [{"name": "book", "parameters": schema}])


def validate_value(value, schema):
    return validate_arguments(
        {"a": value}, {"properties": {"a": schema}, "$defs": {"party": PARTY}}
    )


def test_a_valid_call_has_no_problems():
    assert validate_arguments({"adults": 2}, PARTY) == []
    assert validate(Call("now", '{"a": 1}'), [{"name": "now"}]) == []


def test_a_problem_has_its_parts_and_a_message():
    assert validate_arguments({"adults": "two"}, PARTY) == [
        Problem(
            "adults",
            '"two" has the wrong type',
            "use the type integer",
            'Invalid call to "book", argument adults: "two" has the wrong type. '
            "Fix: use the type integer.",
        )
    ]


@pytest.mark.parametrize(
    ("value", "schema", "location", "fix"),
    [
        ("é", {"enum": ["à", None]}, "a", 'use one of ["à", null]'),
        (0, {"minimum": 1}, "a", "use a number of at least 1"),
        ("7pm", {"pattern": "^[0-9:]+$"}, "a", 'match the pattern "^[0-9:]+$"'),
        (
            [1, "x"],
            {"items": {"type": ["integer", "null"]}},
            "a[1]",
            "use the type integer or null",
        ),
        ({}, {"$ref": "#/$defs/party"}, "a.adults", "add it"),
        (3, OPTIONAL_PARTY, "a", "use the type object or null"),
        ({"adults": []}, OPTIONAL_PARTY, "a.adults", "use the type integer"),
        (3, {"oneOf": [{}, True]}, "a", "follow one of [{}, true]"),
        (3, {"anyOf": [False, {"type": "null"}]}, "a", "use the type null"),
        ({"x y": 1}, {"additionalProperties": False}, 'a["x y"]', "remove it"),
        (3, {"not": {"const": 3}}, "a", 'follow the rule {"not": {"const": 3}}'),
    ],
)
def test_each_problem_has_its_location_and_fix(value, schema, location, fix):
    assert [(problem.property, problem.fix) for problem in validate_value(value, schema)] == [
        (location, fix)
    ]


def test_each_missing_or_unknown_property_is_listed_once():
    schema = {
        "properties": {"a": {}, "b": {}},
        "patternProperties": {"^x-": {}},
        "required": ["a", "b"],
        "additionalProperties": False,
    }
    problems = validate_arguments({"c": 1, "x-ok": 1}, schema)
    assert [problem.property for problem in problems] == ["a", "b", "c"]
    assert problems[2].fix == 'remove it; the properties are ["a", "b"]'


def test_an_unknown_tool_is_a_problem():
    tools = [{"type": "function", "function": {"name": "a"}}, {"name": "b", "inputSchema": PARTY}]
    assert [problem.fix for problem in validate(Call("c", "{}"), tools)] == [
        'call one of ["a", "b"]'
    ]
    assert validate(Call("c", "{}"), [])[0].fix == "answer without a tool"


@pytest.mark.parametrize("arguments", ["", "[]", '{"adults": 1', '{"adults": 1]'])
def test_truncated_or_invalidated_arguments_are_a_problem(arguments):
    (problem,) = validate_arguments(arguments, PARTY)
    assert (problem.property, problem.fix) == ("", "write the call again")


@pytest.mark.parametrize("number", ["9" * 5000, "1e999", "NaN"], ids=["long", "huge", "nan"])
def test_a_number_that_cannot_be_checked_is_the_models_problem(number):
    schema = {"properties": {"a": {"maximum": 5, "multipleOf": 0.5}}}
    assert validate_arguments(f'{{"a": {number}}}', schema)


def test_the_models_text_is_truncated_and_quoted_on_one_line():
    (problem,) = validate_value('\ud800"\nNew orders' * 500, {"type": "integer"})
    assert "\n" not in problem.message
    assert len(problem.message.encode()) < 200


def test_the_schemas_own_dialect_is_used():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#"}
    schema["properties"] = {"a": {"items": [{"type": "string"}]}}
    assert validate_arguments({"a": [1]}, schema)[0].property == "a[0]"


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "dict"},
        {"$ref": "#"},
        {"$ref": "#/$defs/absent"},
        {"pattern": "("},
        {"$schema": []},
    ],
)
def test_an_unusable_schema_raises(schema):
    with pytest.raises(ValueError, match='the schema of "book" cannot be used'):
        validate_arguments({}, schema)


def test_a_remote_ref_is_never_fetched(tmp_path):
    (file := tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for ref in (file.as_uri(), f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"):
            with pytest.raises(ValueError, match="none is ever fetched"):
                validate_arguments({}, {"$ref": ref})
        with pytest.raises(BlockingIOError):
            listener.accept()
