"""Llama 3 and 4, which write JSON or, if prompted for it, Python:

{"name": "get_weather", "parameters": {"city": "Oslo"}}
<function=get_weather>{"city": "Oslo"}</function>
[get_weather(city="Oslo")]
"""

from dataclasses import replace

from .spec import (
    CallSyntax,
    Delimiters,
    Format,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    RawCode,
    Unmarked,
)

_PYTHON_TAG = Delimiters("<|python_tag|>")
_PYTHON_MARKERS = Delimiters(("<|python_tag|>", "<|python_start|>"))
_JSON = CallSyntax(None, None, JsonCall("parameters"), separator="; ")
_PYTHON_LIST = CallSyntax(None, "{name}", KeywordArguments(), separator=", ", in_list=True)
_MARKED_PYTHON = (
    CallSyntax(_PYTHON_MARKERS, "{name}.call", KeywordArguments()),
    replace(_PYTHON_LIST, delimiters=_PYTHON_MARKERS),
)
FUNCTION_JSON_CALL = CallSyntax(None, "<function={name}>", JsonArguments(), footer="</function>")
CODE_CALL = CallSyntax(_PYTHON_TAG, None, RawCode())

LLAMA = Format(
    "llama",
    (
        _JSON,
        replace(_JSON, delimiters=_PYTHON_MARKERS),
        FUNCTION_JSON_CALL,
        *_MARKED_PYTHON,
        CODE_CALL,
    ),
    structural_tag="llama",
)
PYTHONIC = Format(
    "pythonic",
    (
        replace(_PYTHON_LIST, unmarked=Unmarked.AT_LINE_START),
        *_MARKED_PYTHON,
        replace(_JSON, is_native=False),
        replace(CODE_CALL, is_native=False),
    ),
)
