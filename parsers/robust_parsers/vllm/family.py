"""Complete a declaration from the served model: Hunyuan's tag suffix, and the family for `auto`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

from ..formats import glm
from ..formats.auto import prefer_family
from ..formats.detection import SAMPLE_CALL, detect_by_template, detect_by_tokens
from ..formats.mistral import MISTRAL
from ..formats.registry import AUTO, DISTINCT_FORMATS
from ..formats.spec import Format
from . import host

_HUNYUAN_SECTION_START = re.compile(r"<tool_calls(:[^\s>]+)>")
# Mistral's templates accept no other length.
_SAMPLE_ID = "call00000"
_served_template: str | None = None


class ModelFormat(NamedTuple):
    format: Format
    family_name: str
    """The name of the format whose stock parser sets up requests."""


def record_chat_template(template: object) -> None:
    """Record the text of `--chat-template`, which replaces the tokenizer's own template."""
    global _served_template
    if isinstance(template, str):
        _served_template = template


@lru_cache(maxsize=256)
def resolve_format(format: Format, tokenizer: Any) -> ModelFormat:
    if tokenizer is None:
        return ModelFormat(format, format.name)
    if format is not AUTO:
        return ModelFormat(_add_tag_suffix(format, tokenizer), format.name)
    family, source = _detect_family(tokenizer)
    _log_family(family.name if family else None, source)
    if family is None:
        return ModelFormat(format, format.name)
    return ModelFormat(prefer_family(format, family), family.name)


def _add_tag_suffix(format: Format, tokenizer: Any) -> Format:
    if format not in (glm.HY_V3, glm.HY_V4):
        return format
    suffix = getattr(tokenizer, "init_kwargs", {}).get("token_suffix")
    if not suffix:
        matches = map(_HUNYUAN_SECTION_START.fullmatch, _list_added_tokens(tokenizer))
        suffix = next((match[1] for match in matches if match), None)
    return glm.build_hunyuan_format(format.name, suffix) if suffix else format


def _detect_family(tokenizer: Any) -> tuple[Format | None, str]:
    """Return the family, and what showed it."""
    if host.is_mistral_tokenizer(tokenizer):
        return MISTRAL, "tokenizer"
    formats = [_add_tag_suffix(format, tokenizer) for format in DISTINCT_FORMATS]
    if family := detect_by_template(formats, "\n".join(_read_template(tokenizer))):
        return family, "chat template"
    return detect_by_tokens(formats, _list_added_tokens(tokenizer)), "tokenizer"


def _list_added_tokens(tokenizer: Any) -> list[str]:
    return list(dict.fromkeys([*tokenizer.get_added_vocab(), *tokenizer.all_special_tokens]))


def _read_template(tokenizer: Any) -> Iterator[str]:
    """Yield the template's source and its rendering of a call.

    A template may build its tags from variables, and DeepSeek's encoders have no source.
    """
    source = _served_template or getattr(tokenizer, "chat_template", None) or ""
    yield from source.values() if isinstance(source, dict) else [source]
    name, arguments = SAMPLE_CALL
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in arguments}}
    tool = {"type": "function", "function": {"name": name, "description": "", "parameters": schema}}
    # Some templates take the arguments only as an object, and others only as text.
    for value in (arguments, json.dumps(arguments)):
        function = {"name": name, "arguments": value}
        call = {"id": _SAMPLE_ID, "type": "function", "function": function}
        messages = [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": "Done.", "tool_call_id": _SAMPLE_ID},
        ]
        with suppress(Exception):  # a template may raise anything
            text = tokenizer.apply_chat_template(
                messages, tools=[tool], chat_template=_served_template, tokenize=False
            )
            yield str(text)
            return


@cache
def _log_family(name: str | None, source: str) -> None:
    if name:
        host.logger.info(
            "robust_auto detected %s in the %s, and takes its grammar, ids and reasoning markers",
            name,
            source,
        )
    else:
        host.logger.info("robust_auto found no model family in the chat template or the tokenizer")
