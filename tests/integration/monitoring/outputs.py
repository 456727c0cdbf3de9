"""Model outputs in the hermes format, one for each outcome."""

WEATHER = {
    "name": "get_weather",
    "description": "confidential tool description",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
        "required": ["city"],
    },
}
CLEAN = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
REPAIRED = CLEAN.replace('"', "'")
MISTYPED = CLEAN.replace('"Oslo"', '"Oslo", "days": "3"')
UNREADABLE = CLEAN.replace('"Oslo"', '"Oslo" + suffix')
QUOTED = f"The syntax is:\n```python\n{CLEAN}\n```\nThat is all."
UNKNOWN_TOOL = CLEAN.replace("get_weather", "invented_name")
LONG_AND_CUT = CLEAN[: CLEAN.index("Oslo")] + "word " * 100
