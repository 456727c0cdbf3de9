"""Families that put their own markers around calls in Python's syntax."""

from .spec import CallSyntax, Delimiters, Format, KeywordArguments, Unmarked

LFM2 = Format(
    "lfm2",
    (
        CallSyntax(
            Delimiters("<|tool_call_start|>", "<|tool_call_end|>"),
            "{name}",
            KeywordArguments(),
            separator=", ",
            in_list=True,
        ),
    ),
)
OLMO3 = Format(
    "olmo3",
    (
        CallSyntax(
            Delimiters("<function_calls>", "</function_calls>"),
            "{name}",
            KeywordArguments(),
            unmarked=Unmarked.AT_START,
            separator="\n",
        ),
    ),
)
