"""A fixed conversation about the weather, for probing a server's chat template."""

import json

from robust_parsers.cli.client import Client, ServerResponseError, ServerTimeoutError
from robust_parsers.cli.inputs import Json
from robust_parsers.formats.detection import SAMPLE_CALL, detect_by_template
from robust_parsers.formats.registry import DISTINCT_FORMATS

WEATHER_TOOL: Json = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the current weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}},
            "required": ["city"],
        },
    },
}
QUESTION: Json = {"role": "user", "content": "What is the weather in Lisbon now? Use your tool."}
TOOL_RESULT = "19 degrees and drizzle"
SAMPLE_CALL_ID = "call0test"  # Mistral's templates take nine letters or digits


def build_history(call_ids: list[str]) -> list[Json]:
    """Return the question, and a call and its result for each of `call_ids`."""
    name, arguments = SAMPLE_CALL
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": call_id, "type": "function", "function": function} for call_id in call_ids]
    return [
        QUESTION,
        {"role": "assistant", "content": None, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": id, "content": TOOL_RESULT} for id in call_ids),
    ]


def detect_template_format(client: Client, template_fields: Json) -> str | None:
    """Return the format in which the server's template writes a call, if it can be read."""
    history = build_history([SAMPLE_CALL_ID])
    try:
        prompt = client.render_history(history, [WEATHER_TOOL], **template_fields)
    except (ServerResponseError, ServerTimeoutError):
        return None
    format = detect_by_template(DISTINCT_FORMATS, prompt)
    return format.name if format else None
