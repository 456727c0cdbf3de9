"""Encode a captured output as a fixture line that holds nothing of the prompt."""

import json
from typing import Any

# Keywords that hold prose or sample values. Parsing reads none of them.
_ANNOTATIONS = frozenset({"description", "title", "default", "examples", "example", "$comment"})
# The keys of these objects are names, so a parameter may be called `description`.
_SCHEMA_MAPS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)
_LITERALS = frozenset({"enum", "const"})


def encode_line(fields: dict[str, Any], schemas: dict[str, Any]) -> bytes:
    """`schemas` maps each offered tool to its schema. Fields that are None are omitted."""
    tools = [
        {"name": name} | ({"parameters": _remove_annotations(schema)} if schema else {})
        for name, schema in schemas.items()
    ]
    line = {name: value for name, value in fields.items() if value is not None} | {"tools": tools}
    # `backslashreplace` writes a lone surrogate as its JSON escape.
    return (json.dumps(line, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _remove_annotations(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_remove_annotations(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for keyword, value in schema.items():
        if keyword in _SCHEMA_MAPS and isinstance(value, dict):
            result[keyword] = {name: _remove_annotations(item) for name, item in value.items()}
        elif keyword not in _ANNOTATIONS:
            result[keyword] = value if keyword in _LITERALS else _remove_annotations(value)
    return result
