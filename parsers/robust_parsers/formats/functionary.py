"""Functionary v3.2, whose prompt ends in the first `>>>`, and v3.1, which writes Llama's tags:

all
Let me look.>>>get_weather
{"city": "Oslo"}
"""

from .llama import CODE_CALL, FUNCTION_JSON_CALL
from .spec import CallSyntax, Delimiters, Format, JsonArguments, RawCode, Unmarked

_RECIPIENT = Delimiters(">>>")
_BODIES = (JsonArguments(), RawCode())

FUNCTIONARY = Format(
    "functionary",
    (
        *(CallSyntax(_RECIPIENT, "{name}\n", body, is_ambiguous=True) for body in _BODIES),
        *(CallSyntax(None, "{name}\n", body, unmarked=Unmarked.AT_START) for body in _BODIES),
        FUNCTION_JSON_CALL,
        CODE_CALL,
    ),
    text_header=">>>all\n",
)
