"""Kimi K2, whose header is also the call's id. It writes no line breaks:

<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0
<|tool_call_argument_begin|>{"city": "Oslo"}<|tool_call_end|><|tool_calls_section_end|>
"""

from .spec import CallId, CallSyntax, Delimiters, Format, JsonArguments, Unmarked

_IDS = ("functions.{name}:{index}", "{name}:{index}", "functions.{name}", "{name}")

KIMI_K2 = Format(
    "kimi_k2",
    (
        CallSyntax(
            Delimiters("<|tool_call_begin|>", "<|tool_call_end|>"),
            tuple(f"{call_id}<|tool_call_argument_begin|>" for call_id in _IDS),
            JsonArguments(),
            unmarked=Unmarked.AT_START,
        ),
    ),
    section=Delimiters(
        ("<|tool_calls_section_begin|>", "<|tool_call_section_begin|>"),
        ("<|tool_calls_section_end|>", "<|tool_call_section_end|>"),
    ),
    call_id=CallId.INDEXED,
    structural_tag="kimi",
)
