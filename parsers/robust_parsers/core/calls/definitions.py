"""Tell a tool's definition, which models echo from the prompt, from a call to that tool."""

import json

from ..schema import Schema

_SCHEMA_KEYWORDS = frozenset(
    {"type", "properties", "required", "description", "additionalProperties", "title", "$schema"}
)
_TYPE_NAMES = ("string", "integer", "number", "boolean", "array", "object", "dict", "float")


def is_definition(arguments: str, keys: list[str], schema: Schema) -> bool:
    """Whether arguments are a schema, or a schema for each property."""
    if '"type"' not in arguments[:512]:
        return False
    if _SCHEMA_KEYWORDS.issuperset(keys) and not any(
        map(schema.declares_key, ("type", "properties"))
    ):
        members = json.loads(arguments, parse_int=len)
        properties = members.get("properties", {} if members.get("type") == "object" else None)
        if isinstance(properties, dict):
            return all(isinstance(value, dict) for value in properties.values())
    return all(schema.get_member(key).excludes_objects for key in keys) and all(
        isinstance(value, dict) and value.get("type") in _TYPE_NAMES and "value" not in value
        for value in json.loads(arguments, parse_int=len).values()
    )
