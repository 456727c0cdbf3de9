"""Hermes and Qwen 2.5:

<tool_call>
{"name": "get_weather", "arguments": {"city": "Oslo"}}
</tool_call>
"""

from dataclasses import replace

from .common import FUNCTION_TAG_CALL, TOOL_CALL
from .spec import CallSyntax, Format, JsonCall

HERMES = Format(
    "hermes",
    (CallSyntax(TOOL_CALL, None, JsonCall()), replace(FUNCTION_TAG_CALL, is_native=False)),
    structural_tag="hermes",
)
