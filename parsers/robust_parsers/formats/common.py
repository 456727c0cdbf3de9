"""Tokens and syntaxes that models of any family drift into. Every format also reads these."""

from .spec import (
    CallSyntax,
    Delimiters,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    TaggedArguments,
)

TOOL_CALL = Delimiters("<tool_call>\n", "\n</tool_call>")
THINK = Delimiters("<think>", "</think>")
BRACKET_THINK = Delimiters("[THINK]", "[/THINK]")

_PARAMETER_BY_EQUALS = "<parameter={key}>"
_PARAMETER_BY_ATTRIBUTE = '<parameter name="{key}">'

FUNCTION_TAG_CALL = CallSyntax(
    TOOL_CALL,
    (
        "<function={name}>\n",
        '<function name="{name}">',
        "<function={name}</function>",
        "{name}</function>",
        "<parameter={name}>",
    ),
    TaggedArguments(
        (_PARAMETER_BY_EQUALS, _PARAMETER_BY_ATTRIBUTE), "</parameter>\n", trim_newline=True
    ),
    footer="</function>",
)
INVOKE_TAG_CALL = CallSyntax(
    None,
    '<invoke name="{name}">\n',
    TaggedArguments((_PARAMETER_BY_ATTRIBUTE, _PARAMETER_BY_EQUALS), "</parameter>\n"),
    footer="</invoke>\n",
)

# These bring no marker with them: without the format's own marker, such a call is unmarked.
COMMON_CALLS = (
    CallSyntax(None, None, JsonCall()),
    FUNCTION_TAG_CALL,
    INVOKE_TAG_CALL,
    CallSyntax(None, "{name}", JsonArguments()),
    CallSyntax(None, "{name}", KeywordArguments(), separator=", ", in_list=True),
)
REASONING_BLOCKS = (
    THINK,
    BRACKET_THINK,
    Delimiters("<thinking>", "</thinking>"),
    Delimiters("<scratch_pad>", "</scratch_pad>"),
)
_RESULT_TAGS = [
    f"{source}_{noun}{plural}"
    for source in ("tool", "function")
    for noun in ("response", "result", "output")
    for plural in ("", "s")
]
TOOL_RESULT_BLOCKS = (
    Delimiters(tuple(f"<{t}>" for t in _RESULT_TAGS), tuple(f"</{t}>" for t in _RESULT_TAGS)),
    Delimiters("[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
)
CLOSING_TOKENS = (
    "</tool_calls>",
    "</function_call>",
    "</tools>",
    "[/TOOL_CALLS]",
    "[/TOOL_CALL]",
)
END_TOKENS = (
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|eom|>",
    "<|python_end|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|end|>",
)
# A tag whose name holds one of these may be a wrong wrapper. Others, such as `<b>`, are prose.
WRAPPER_WORDS = (
    "tool",
    "function",
    "call",
    "json",
    "xml",
    "response",
    "action",
    "invoke",
    "request",
    "parameter",
)
