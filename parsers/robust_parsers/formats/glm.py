"""GLM 4.5 and later, and the families that respell its tags:

<tool_call>get_weather<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>
"""

from dataclasses import replace

from .spec import CallSyntax, Delimiters, Format, JsonCall, TaggedArguments, Unmarked


def _build_call(tag: str = "{}", header: str = "{name}") -> CallSyntax:
    """`tag` is the pattern of a tag's name, such as `ifm|{}`."""
    call, key, value = (tag.format(name) for name in ("tool_call", "arg_key", "arg_value"))
    return CallSyntax(
        Delimiters(f"<{call}>", f"</{call}>"),
        header,
        TaggedArguments(
            tuple(f"<{key}>{{key}}</{end}><{value}>" for end in (key, value)), f"</{value}>"
        ),
        unmarked=Unmarked.AT_START,
    )


def build_hunyuan_format(name: str, suffix: str = "") -> Format:
    """`name` is `hy_v3` or `hy_v4`. A tokenizer may add `suffix`, such as `:a1`, to every tag."""
    header = "{name}" + f"<tool_sep{suffix}>\n" * (name == "hy_v3")
    return Format(
        name,
        (_build_call("{}" + suffix, header),),
        section=Delimiters(f"<tool_calls{suffix}>", f"</tool_calls{suffix}>"),
        reasoning=Delimiters(f"<think{suffix}>", f"</think{suffix}>"),
        structural_tag="hy_v4" if name == "hy_v4" else None,
    )


GLM = Format(
    "glm47",
    (_build_call(),),
    end_tokens=("<|observation|>", "<|user|>"),
    structural_tag="glm_4_7",
)
HY_V3 = build_hunyuan_format("hy_v3")
HY_V4 = build_hunyuan_format("hy_v4")

_IFM_CALL = _build_call("ifm|{}")
_IFM_KEY, _IFM_TYPE = "<ifm|arg_key>{key}</ifm|arg_key>", "<ifm|arg_type>{type}</ifm|arg_type>"
K2_HORIZON = Format(
    "k2_horizon",
    (
        _IFM_CALL,
        replace(
            _IFM_CALL,
            arguments=TaggedArguments(f"{_IFM_KEY}{_IFM_TYPE}<ifm|arg_value>", "</ifm|arg_value>"),
        ),
        CallSyntax(_IFM_CALL.delimiters, None, JsonCall()),
    ),
    section=Delimiters("<ifm|tool_calls>", "</ifm|tool_calls>"),
    # One pair for each `reasoning_effort`.
    reasoning=tuple(
        Delimiters(f"<ifm|{tag}>", f"</ifm|{tag}>")
        for tag in ("think", "think_fast", "think_faster")
    ),
)
