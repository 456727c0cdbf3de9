"""DeepSeek V3 and R1, which fence the arguments, and V3.1, which does not:

<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>{"city": "Oslo"}
<｜tool▁call▁end｜><｜tool▁calls▁end｜>
"""

from dataclasses import replace

from .spec import CallSyntax, Delimiters, Format, JsonArguments, Unmarked

END_OF_SENTENCE = "<｜end▁of▁sentence｜>"


def _spell(*texts: str) -> tuple[str, ...]:
    """Add the ASCII spellings that distilled and quantized models write."""
    return (*texts, *(text.replace("｜", "|").replace("▁", "_") for text in texts))


_CALL = Delimiters(_spell("<｜tool▁call▁begin｜>"), _spell("<｜tool▁call▁end｜>"))
_FENCED_CALL = CallSyntax(
    _CALL,
    _spell("function<｜tool▁sep｜>{name}\n```json\n", "function<｜tool▁sep｜>{name}"),
    JsonArguments(),
    footer="\n```",
    unmarked=Unmarked.AT_START,
)
_PLAIN_CALL = CallSyntax(
    _CALL, _spell("{name}<｜tool▁sep｜>"), JsonArguments(), unmarked=Unmarked.AT_START
)

DEEPSEEK_V3 = Format(
    "deepseek_v3",
    (_FENCED_CALL, replace(_PLAIN_CALL, is_native=False)),
    section=Delimiters(_spell("<｜tool▁calls▁begin｜>"), _spell("<｜tool▁calls▁end｜>")),
    tool_result=(
        Delimiters("<｜tool▁outputs▁begin｜>", "<｜tool▁outputs▁end｜>"),
        Delimiters("<｜tool▁output▁begin｜>", "<｜tool▁output▁end｜>"),
    ),
    end_tokens=END_OF_SENTENCE,
    structural_tag="deepseek_r1",
)
DEEPSEEK_V31 = replace(
    DEEPSEEK_V3,
    name="deepseek_v31",
    calls=(_PLAIN_CALL, replace(_FENCED_CALL, is_native=False)),
    structural_tag="deepseek_v3_1",
)
