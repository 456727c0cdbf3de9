"""Seeded calls that are long enough to stream, each with the schema that it satisfies."""

import random
from dataclasses import dataclass

TOOL_NAME = "apply_change"
_WORDS = [
    *["rm", "-rf", "/srv/app/cache", "größer", "大阪", "🙂", "1.5", "null", "a,b", "key:"],
    *['"quoted"', "it's", "C:\\temp\\new", "\\", "\n", "\t", "{", "}", "[", "]", '"}', '"]'],
]
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class LongCall:
    arguments: dict
    required_keys: list[str]

    @property
    def schema(self):
        return build_schema(self.arguments) | {"required": self.required_keys}

    @property
    def tools(self):
        return [{"type": "function", "function": {"name": TOOL_NAME, "parameters": self.schema}}]


def build_schema(value):
    """Constrain only types: nested keys are optional and undeclared keys are allowed."""
    if isinstance(value, dict):
        properties = {key: build_schema(item) for key, item in value.items()}
        return {"type": "object", "properties": properties}
    if isinstance(value, list):
        return {"type": "array", "items": build_schema(value[0])}
    return {"type": _JSON_TYPES[type(value)]}


def generate_long_calls(seed):
    """Return one call of each shape, by the name of the shape."""
    generator = random.Random(seed)

    def generate_text(word_count):
        return " ".join(["start", *generator.choices(_WORDS, k=word_count), "end"])

    def generate_integer():
        return generator.randrange(1000, 1_000_000)

    def generate_edit():
        return {"old": generate_text(4), "lines": [generate_integer(), -generate_integer()]}

    path = f"/srv/app/cache/{generate_integer()}.txt"
    flat = {"path": path, "content": generate_text(55), "mode": generate_integer()}
    optional_first = {"note": generate_text(45), "ratio": -12.625, "command": generate_text(10)}
    nested = {"path": path, "edits": [generate_edit() for _ in range(5)], "force": True}
    options = {"title": generate_text(40), "limits": {"ratio": 0.125, "tags": ["ab", "cd"]}}
    rows = [[generate_integer() for _ in range(3)] for _ in range(12)]
    return {
        "flat": LongCall(flat, ["path", "content"]),
        "flat_optional_first": LongCall(optional_first | {"force": False}, ["command"]),
        "nested": LongCall(nested, ["path", "edits"]),
        "nested_object_first": LongCall(
            {"options": options, "count": generate_integer(), "path": path}, ["options", "count"]
        ),
        "only_array_required": LongCall({"rows": rows, "path": path}, ["rows"]),
        # `{}` satisfies an object schema, so these two can be safe only if they never stream.
        "only_object_required": LongCall({"options": options}, ["options"]),
        "none_required": LongCall({"options": options, "path": path}, []),
    }
