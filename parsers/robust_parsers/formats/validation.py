"""Refuse a declaration that cannot be parsed, and name the field at fault."""

import re
from typing import Any, get_args

from .spec import (
    FIELD,
    ArgumentSyntax,
    CallId,
    CallSyntax,
    Delimiters,
    ElementArguments,
    Format,
    JsonArguments,
    JsonCall,
    RawCode,
    TaggedArguments,
    Unmarked,
    as_tuple,
)

# These keep every pattern within the parser's look-ahead.
MAX_TOKEN_LENGTH = 60
MAX_TEMPLATE_LENGTH = 200

_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)
_HEADER_FIELDS = ("name", "id", "index")
_START_TAG_FIELDS = ("key", "is_string", "type")


class FormatError(ValueError):
    """A `Format` is not valid. The message starts with the path of the field."""


def validate_format(format: Format) -> None:
    _check_type("format", format, Format)
    if not (isinstance(format.name, str) and _NAME.fullmatch(format.name)):
        raise FormatError(f"name must be letters, digits, _ and -, not {format.name!r}")
    if not (isinstance(format.calls, tuple) and format.calls):
        raise FormatError(f"calls must be a tuple of one or more CallSyntax, not {format.calls!r}")
    for index, call in enumerate(format.calls):
        _check_call(f"calls[{index}]", call)
    for field in ("section", "reasoning", "tool_result"):
        for delimiters in as_tuple(getattr(format, field)):
            _check_delimiters(field, delimiters, needs_end=field != "section")
    _check_tokens("end_tokens", format.end_tokens, is_optional=True)
    _check_tokens("text_header", format.text_header, is_optional=True)
    _check_type("call_id", format.call_id, CallId)
    _check_type("structural_tag", format.structural_tag, str, type(None))


def _check_call(path: str, call: CallSyntax) -> None:
    _check_type(path, call, CallSyntax)
    arguments = call.arguments
    _check_type(f"{path}.arguments", arguments, *get_args(ArgumentSyntax))
    _check_type(f"{path}.unmarked", call.unmarked, Unmarked)
    _check_tokens(f"{path}.footer", call.footer, is_optional=True)
    if call.delimiters is not None:
        _check_delimiters(f"{path}.delimiters", call.delimiters, needs_end=False)
    if call.header is not None or not isinstance(arguments, JsonCall | RawCode):
        _check_templates(f"{path}.header", call.header, _HEADER_FIELDS)
    if isinstance(arguments, JsonArguments):
        field = f"{path}.arguments.string_delimiter"
        _check_tokens(field, arguments.string_delimiter, is_optional=True)
    elif isinstance(arguments, ElementArguments):
        _check_tokens(f"{path}.arguments.prefix", arguments.prefix)
        _check_tokens(f"{path}.footer", call.footer)
    elif isinstance(arguments, TaggedArguments):
        _check_templates(f"{path}.arguments.start", arguments.start, _START_TAG_FIELDS)
        _check_tokens(f"{path}.arguments.end", arguments.end)
        for start in as_tuple(arguments.start):
            if FIELD.match(start.strip()) or start.strip().endswith("}"):
                raise FormatError(f"{path}.arguments.start needs text on both sides: {start!r}")
        if not (call.footer or (call.delimiters and call.delimiters.end)):
            raise FormatError(f"{path}.footer or {path}.delimiters.end must end the arguments")


def _check_delimiters(path: str, delimiters: Delimiters, needs_end: bool) -> None:
    _check_type(path, delimiters, Delimiters)
    _check_tokens(f"{path}.start", delimiters.start)
    _check_tokens(f"{path}.end", delimiters.end, is_optional=not needs_end)


def _check_templates(path: str, templates: Any, fields: tuple[str, ...]) -> None:
    """The first of `fields` is required."""
    _check_tokens(path, templates, max_length=MAX_TEMPLATE_LENGTH)
    for template in as_tuple(templates):
        names = FIELD.findall(template)
        if unknown := [name for name in names if name not in fields]:
            choices = ", ".join(f"{{{field}}}" for field in fields)
            raise FormatError(f"{path} has the unknown field {{{unknown[0]}}}: use {choices}")
        if fields[0] not in names or len(set(names)) < len(names):
            raise FormatError(f"{path} needs {{{fields[0]}}}, and no field twice: {template!r}")


def _check_tokens(
    path: str, tokens: Any, is_optional: bool = False, max_length: int = MAX_TOKEN_LENGTH
) -> None:
    if tokens is None and is_optional:
        return
    for token in as_tuple(tokens) or (tokens,):
        if not (isinstance(token, str) and token.strip()):
            raise FormatError(
                f"{path} must be a non-empty string or a tuple of them, not {token!r}"
            )
        if len(token) > max_length:
            raise FormatError(f"{path} has {len(token)} characters, and the limit is {max_length}")


def _check_type(path: str, value: Any, *types: type) -> None:
    if not isinstance(value, types):
        names = " or ".join(kind.__name__ for kind in types)
        raise FormatError(f"{path} must be of type {names}, not {value!r}")
