"""Families that put their own markers around a JSON call, or around a JSON array of calls."""

from dataclasses import replace

from .common import TOOL_CALL
from .hermes import HERMES
from .spec import CallSyntax, Delimiters, Format, JsonArguments, JsonCall, Unmarked


def _build_object(delimiters: Delimiters, arguments_key: str = "arguments") -> CallSyntax:
    return CallSyntax(delimiters, None, JsonCall(arguments_key))


def _build_array(delimiters: Delimiters | None, key: str | None = "arguments") -> CallSyntax:
    return CallSyntax(delimiters, None, JsonCall(key), separator=", ", in_list=True)


APERTUS = Format(
    "apertus", (_build_array(Delimiters("<|tools_prefix|>", "<|tools_suffix|>"), None),)
)
ERGO = Format(
    "ergo",
    (_build_object(Delimiters("<ctrl3>", "<ctrl4>")),),
    reasoning=Delimiters("<ctrl1>", "<ctrl2>"),
    end_tokens="<ctrl100>",
    structural_tag="ergo",
)
ERNIE45 = replace(
    HERMES, name="ernie45", text_header=("<response>", "</response>"), structural_tag=None
)
_CALL_ROLE = "function call<|role_sep|>"
GIGACHAT3 = Format(
    "gigachat3",
    (
        _build_object(Delimiters("<|function_call|>")),
        _build_object(Delimiters((f"<|message_sep|>\n\n{_CALL_ROLE}\n", _CALL_ROLE))),
    ),
    end_tokens=("</s>", "<|message_sep|>"),
)
GRANITE = Format("granite", (_build_array(Delimiters(("<|tool_call|>", "<tool_call>"))),))
GRANITE_20B = Format("granite-20b-fc", (_build_object(Delimiters("<function_call> ")),))
HUNYUAN_A13B = Format("hunyuan_a13b", (_build_array(Delimiters("<tool_calls>", "</tool_calls>")),))
INTERNLM = Format(
    "internlm",
    (_build_object(Delimiters("<|action_start|><|plugin|>\n", "<|action_end|>"), "parameters"),),
)
LONGCAT = Format(
    "longcat",
    (_build_object(Delimiters("<longcat_tool_call>\n", "\n</longcat_tool_call>")),),
    structural_tag="longcat",
)
PHI4_MINI = Format(
    "phi4_mini_json", (replace(_build_array(Delimiters("functools")), is_ambiguous=True),)
)
XLAM = Format(
    "xlam",
    (
        replace(_build_array(None), unmarked=Unmarked.IN_FENCE),
        _build_array(TOOL_CALL),
        _build_array(Delimiters("[TOOL_CALLS]")),
    ),
)

_MODEL, _INVOKE, _END = "<|message_model|>", "<|content_invoke_tool_json|>", "<|end_message|>"
_TEXT_BLOCKS = ("<|content_text|>", "<|content_invoke_tool_text|>", "<|content_tool_error|>")
INKLING = Format(
    "inkling",
    (
        _build_object(Delimiters(_INVOKE, _END), "args"),
        CallSyntax(Delimiters(_MODEL, _END), "{name}" + _INVOKE, JsonCall("args")),
    ),
    reasoning=Delimiters(("<|content_thinking|>", f"{_MODEL}<|content_thinking|>"), _END),
    end_tokens="<|content_model_end_sampling|>",
    text_header=(*_TEXT_BLOCKS, *(_MODEL + token for token in _TEXT_BLOCKS), _END),
)


def _spell_plamo(name: str) -> Delimiters:
    return Delimiters(f"<|plamo:begin_{name}:plamo|>", f"<|plamo:end_{name}:plamo|>")


_NAME, _ARGUMENTS = _spell_plamo("tool_name"), _spell_plamo("tool_arguments")
PLAMO3 = Format(
    "plamo3",
    (
        CallSyntax(
            _spell_plamo("tool_request"),
            f"{_NAME.start}{{name}}{_NAME.end}{_ARGUMENTS.start}<|plamo:constrain|>json<|plamo:msg|>",
            JsonArguments(),
            footer=_ARGUMENTS.end,
        ),
    ),
    section=_spell_plamo("tool_requests"),
    reasoning=_spell_plamo("think"),
    end_tokens="<|plamo:tag|>",
    structural_tag="plamo3",
)
