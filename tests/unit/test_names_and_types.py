import json

import pytest

from robust_parsers import parse

INTEGER = {"type": "integer"}
DEFINITIONS = {
    "a/b": INTEGER,
    "tree": {"properties": {"n": INTEGER, "t": {"$ref": "#/$defs/tree"}}},
}


def parse_call(name, arguments, tools):
    [call] = parse("<tool_call>" + json.dumps({"name": name, "arguments": arguments}), tools).calls
    return call


@pytest.mark.parametrize(
    ("schema", "raw", "expected"),
    [
        (INTEGER, " -12 ", -12),
        (INTEGER, "1.5", "1.5"),
        (INTEGER, "007", "007"),
        (INTEGER, "true", "true"),
        ({"type": "number"}, "1e3", 1000.0),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, "1", "1"),
        ({"type": "string"}, 5, 5),
        ({"type": ["integer", "null"]}, "None", None),
        ({"type": ["integer", "string"]}, "1", "1"),
        ({"type": "integer", "nullable": True}, "null", None),
        ({"enum": [1, 2]}, "2", 2),
        ({"const": True}, "true", True),
        ({"anyOf": [INTEGER, {"type": "null"}]}, "3", 3),
        ({"anyOf": [INTEGER, {}]}, "3", "3"),
        ({"oneOf": [INTEGER, True]}, "3", "3"),
        ({"oneOf": [INTEGER, False]}, "3", 3),
        ({"type": "integer", "anyOf": [{"minimum": 1}]}, "3", 3),
        ({"allOf": [{"minimum": 1}, INTEGER]}, "3", 3),
        ({"$ref": "#/$defs/a~1b"}, "3", 3),
        ({"$ref": "#/$defs/tree"}, {"t": {"t": {"n": "1"}}}, {"t": {"t": {"n": 1}}}),
        ({"$ref": "#/x-list/0"}, "3", 3),
        ({"$ref": "#/$defs/missing/deeper"}, "3", "3"),
        ({"$ref": "https://example.org/integer"}, "3", "3"),
        ({"$ref": "#/properties/v"}, "3", "3"),
        ({"type": "array", "items": INTEGER}, '["1", 2]', [1, 2]),
        ({"type": "array"}, "[1] or so", "[1] or so"),
        ({"type": "array"}, "[1, 2", "[1, 2"),
        ({"type": "array"}, "{}", "{}"),
        ({"prefixItems": [{"type": "string"}], "items": INTEGER}, ["1", "2", "3"], ["1", 2, 3]),
        ({"additionalProperties": INTEGER}, {"k": "1"}, {"k": 1}),
        ({"additionalProperties": INTEGER, "patternProperties": {}}, {"k": "1"}, {"k": "1"}),
    ],
)
def test_a_string_is_coerced_only_where_the_schema_allows_no_string(schema, raw, expected):
    parameters = {"properties": {"v": schema}, "$defs": DEFINITIONS, "x-list": [INTEGER]}
    call = parse_call("f", {"v": raw}, [{"name": "f", "parameters": parameters}])
    assert json.dumps(call.arguments) == json.dumps({"v": expected})


@pytest.mark.parametrize(
    ("raw", "expected", "offered"),
    [
        ("GET_TIME", "get_time", True),
        ("functions.get_time", "get_time", True),
        ("get\\_time", "get_time", True),
        ("functions.Run", "Run", True),
        ("RUN", "RUN", False),
        ("get-time", "get_time", True),
        ("get__time", "get_time", True),
        ("gettime", "gettime", False),
        ("get_times", "get_times", False),
    ],
)
def test_a_name_is_repaired_only_where_one_tool_matches(raw, expected, offered):
    call = parse_call(raw, {}, [{"name": name} for name in ("get_time", "run", "Run")])
    assert (call.name, call.offered) == (expected, offered)
