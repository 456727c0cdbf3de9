"""Mistral, from tokenizer v11 and before it:

[TOOL_CALLS]get_weather[ARGS]{"city": "Oslo"}
[TOOL_CALLS] [{"name": "get_weather", "arguments": {"city": "Oslo"}}]
"""

from .common import BRACKET_THINK, THINK
from .spec import CallId, CallSyntax, Delimiters, Format, JsonArguments, JsonCall, Unmarked

# A detokenizer may drop `[CALL_ID]` and `[ARGS]`.
_HEADERS = ("{name}[ARGS]", "{name}[CALL_ID]{id}[ARGS]", "{name}")
_TOOL_CALLS = Delimiters("[TOOL_CALLS]")

MISTRAL = Format(
    "mistral",
    (
        *(
            CallSyntax(_TOOL_CALLS, header, JsonArguments(), unmarked=Unmarked.AT_LINE_START)
            for header in _HEADERS
        ),
        CallSyntax(_TOOL_CALLS, None, JsonCall(), separator=", ", in_list=True),
    ),
    reasoning=(BRACKET_THINK, THINK),
    end_tokens="</s>",
    call_id=CallId.SHORT,
)
