"""Tools for tests of requests. A forced call's grammar has to keep the `$ref` valid."""

SCHEMA = {
    "type": "object",
    "properties": {"text": {"$ref": "#/$defs/text"}},
    "required": ["text"],
    "$defs": {"text": {"type": "string"}},
}
TOOLS = [{"name": "save", "parameters": SCHEMA}, {"name": "ping"}]
