"""MiniMax M2, the families that respell its tags, and M3, whose values are trees:

<minimax:tool_call>
<invoke name="get_weather">
<parameter name="city">Oslo</parameter>
</invoke>
</minimax:tool_call>
"""

from dataclasses import replace

from .common import INVOKE_TAG_CALL
from .spec import CallSyntax, Delimiters, ElementArguments, Format, JsonCall, TaggedArguments

_END_OF_TURN = "[e~["
_M2_SECTION = Delimiters("<minimax:tool_call>\n", "</minimax:tool_call>")
_M3_PREFIX = "]<]minimax[>["

MINIMAX_M2 = Format(
    "minimax_m2",
    (INVOKE_TAG_CALL,),
    section=_M2_SECTION,
    end_tokens=_END_OF_TURN,
    structural_tag="minimax",
)
MINIMAX_M3 = Format(
    "minimax_m3",
    (
        CallSyntax(
            None,
            tuple(f'{_M3_PREFIX}{angle}invoke name="{{name}}">' for angle in ("<", "")),
            ElementArguments(_M3_PREFIX),
            footer=f"{_M3_PREFIX}</invoke>\n",
        ),
        replace(INVOKE_TAG_CALL, is_native=False),
    ),
    section=(Delimiters(f"{_M3_PREFIX}<tool_call>\n", f"{_M3_PREFIX}</tool_call>"), _M2_SECTION),
    reasoning=Delimiters("<mm:think>", "</mm:think>"),
    end_tokens=_END_OF_TURN,
)
DOTS = Format(
    "dots",
    (
        replace(
            INVOKE_TAG_CALL,
            delimiters=Delimiters("<dots_function_call>\n", "</dots_function_call>"),
            arguments=TaggedArguments(
                '<parameter name="{key}">', "</parameter>\n", trim_newline=True
            ),
        ),
        CallSyntax(Delimiters("<dots_function_call>", "</dots_function_call>"), None, JsonCall()),
    ),
)
_STEP3_HEADER = '<steptml:invoke name="{name}">'
STEP3 = Format(
    "step3",
    (
        CallSyntax(
            Delimiters("<｜tool_call_begin｜>", "<｜tool_call_end｜>"),
            (f"function<｜tool_sep｜>{_STEP3_HEADER}", _STEP3_HEADER),
            TaggedArguments('<steptml:parameter name="{key}">', "</steptml:parameter>"),
            footer="</steptml:invoke>",
        ),
    ),
    section=Delimiters("<｜tool_calls_begin｜>", "<｜tool_calls_end｜>"),
)
