"""DeepSeek V3.2, V4 and V4.1. They differ in the section's name, and V4.1 adds a space to each tag:

<｜DSML｜tool_calls>
<｜DSML｜invoke name="get_weather">
<｜DSML｜parameter name="city" string="true">Oslo</｜DSML｜parameter>
</｜DSML｜invoke>
</｜DSML｜tool_calls>
"""

from .deepseek import END_OF_SENTENCE
from .spec import CallSyntax, Delimiters, Format, TaggedArguments

# What follows the `<` of each tag: the two trained spellings, and then the reported ones.
_PREFIXES = tuple(f"{bar}DSML{bar}{gap}" for bar in ("｜", "|", "｜｜", "||") for gap in ("", " "))
_SECTION_NAMES = ("tool_calls", "function_calls", "calls", "toolcalls", "tool_call")


def _build_call(prefix: str, is_native: bool) -> CallSyntax:
    """A call keeps to the spelling of its header. A tag in another one is a repair."""
    prefixes = tuple(dict.fromkeys((prefix, *_PREFIXES[:2], "")))
    starts = [
        f'<{spelling}parameter name="{{key}}"{attribute}>'
        for attribute in (' string="{is_string}"', "")
        for spelling in prefixes
    ]
    ends = [f"</{spelling}parameter>\n" for spelling in prefixes]
    return CallSyntax(
        None,
        f'<{prefix}invoke name="{{name}}">\n',
        TaggedArguments(tuple(starts), tuple(ends)),
        footer=f"</{prefix}invoke>\n",
        is_native=is_native,
    )


def _build_format(name: str, prefix: str, section_name: str, structural_tag: str) -> Format:
    prefixes = dict.fromkeys((prefix, *_PREFIXES))
    tags = dict.fromkeys(
        [prefix + section_name, *(p + n for p in prefixes for n in _SECTION_NAMES)]
    )
    return Format(
        name,
        tuple(_build_call(spelling, spelling == prefix) for spelling in (*prefixes, "")),
        section=Delimiters(tuple(f"<{t}>\n" for t in tags), tuple(f"</{t}>" for t in tags)),
        end_tokens=END_OF_SENTENCE,
        structural_tag=structural_tag,
    )


DEEPSEEK_V32 = _build_format("deepseek_v32", "｜DSML｜", "function_calls", "deepseek_v3_2")
DEEPSEEK_V4 = _build_format("deepseek_v4", "｜DSML｜", "tool_calls", "deepseek_v4")
DEEPSEEK_V41 = _build_format("deepseek_v41", "｜DSML｜ ", "calls", "deepseek_v4_1")
