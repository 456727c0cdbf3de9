"""Gemma 4 and FunctionGemma, whose keys are bare and whose strings are not escaped:

<|tool_call>call:get_weather{city:<|"|>Oslo<|"|>}<tool_call|>
"""

from .spec import CallSyntax, Delimiters, Format, JsonArguments, Unmarked


def _build_call(delimiters: Delimiters, string_delimiter: str) -> CallSyntax:
    return CallSyntax(
        delimiters,
        ("call:{name}", ":{name}", "{name}"),
        JsonArguments(string_delimiter, bare_keys=True),
        unmarked=Unmarked.AT_LINE_START,
    )


GEMMA4 = Format(
    "gemma4",
    (_build_call(Delimiters("<|tool_call>", "<tool_call|>"), '<|"|>'),),
    reasoning=Delimiters(("<|channel>thought\n", "<|channel>"), "<channel|>"),
    tool_result=Delimiters("<|tool_response>", "<tool_response|>"),
    end_tokens=("<|tool_response>", "<turn|>", "<eos>"),
)
FUNCTION_GEMMA = Format(
    "functiongemma",
    (_build_call(Delimiters("<start_function_call>", "<end_function_call>"), "<escape>"),),
    tool_result=Delimiters("<start_function_response>", "<end_function_response>"),
    end_tokens=("<start_function_response>", "<end_of_turn>", "<eos>"),
)
