"""The formats that can be selected by name: ours, vLLM's for the same syntax, and users' own."""

from dataclasses import replace
from functools import lru_cache

from . import deepseek, dsml, gemma, glm, marked_json, marked_python, minimax, qwen
from .auto import merge_formats
from .functionary import FUNCTIONARY
from .hermes import HERMES
from .kimi import KIMI_K2
from .llama import LLAMA, PYTHONIC
from .mistral import MISTRAL
from .spec import Format
from .validation import FormatError, validate_format

# No call of one of these reads as a different call of another.
_MERGED_FORMATS = [
    *(HERMES, LLAMA, MISTRAL, qwen.QWEN_XML, PYTHONIC, FUNCTIONARY),
    *(dsml.DEEPSEEK_V32, dsml.DEEPSEEK_V4, dsml.DEEPSEEK_V41),
    *(glm.GLM, glm.HY_V3, glm.HY_V4, glm.K2_HORIZON),
    *(gemma.GEMMA4, gemma.FUNCTION_GEMMA, KIMI_K2),
    *(minimax.MINIMAX_M2, minimax.MINIMAX_M3, minimax.DOTS, minimax.STEP3),
    *(deepseek.DEEPSEEK_V3, deepseek.DEEPSEEK_V31, qwen.SEED_OSS, qwen.ZAYA),
    *(marked_json.APERTUS, marked_json.ERGO, marked_json.GIGACHAT3, marked_json.GRANITE),
    *(marked_json.GRANITE_20B, marked_json.HUNYUAN_A13B, marked_json.INKLING),
    *(marked_json.INTERNLM, marked_json.LONGCAT, marked_json.PHI4_MINI, marked_json.PLAMO3),
    *(marked_python.LFM2, marked_python.OLMO3),
]
DISTINCT_FORMATS = [*_MERGED_FORMATS, qwen.MIMO, marked_json.ERNIE45, marked_json.XLAM]
"""Every built-in declaration but `auto`. The other built-in names repeat one of them."""

_OTHER_NAMES = {
    HERMES: ("qwen3_json", "ripple"),
    replace(HERMES, structural_tag=None): ("granite4",),
    LLAMA: ("llama3_json", "llama4_json"),
    PYTHONIC: ("llama4_pythonic",),
    qwen.QWEN_XML: (
        "qwen3_coder",
        "qwen3_xml",
        "qwen4",
        "granite_toolcall_parser",
        "step3p5",
        "step5",
    ),
    qwen.ZAYA: ("zaya_xml",),
    glm.GLM: ("glm45", "ling3"),
    replace(glm.GLM, structural_tag=None): ("poolside_v1",),
}

AUTO = merge_formats("auto", _MERGED_FORMATS)
FORMATS = {
    format.name: format
    for format in [
        *DISTINCT_FORMATS,
        *(replace(format, name=name) for format, names in _OTHER_NAMES.items() for name in names),
        AUTO,
    ]
}

_STOCK_NAMES = {"llama": "llama3_json", "qwen_xml": "qwen3_coder"}

_validate_once = lru_cache(maxsize=256)(validate_format)


def get_format(format: str | Format) -> Format:
    if isinstance(format, Format):
        _validate_once(format)
        return format
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: use one of {', '.join(FORMATS)}")
    return FORMATS[format]


def get_stock_name(name: str) -> str:
    """Return vLLM's name for the parser that the format `name` replaces, if vLLM has one."""
    return _STOCK_NAMES.get(name, name)


def add_format(format: Format) -> None:
    """Adding an equal declaration again does nothing, since vLLM may run a plugin file twice."""
    validate_format(format)
    if vars(FORMATS.setdefault(format.name, format)) != vars(format):
        raise FormatError(f"name {format.name!r} is already registered for another format")
