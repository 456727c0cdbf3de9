"""Write calls as a format's chat template does, from the format's declaration."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .spec import (
    FIELD,
    CallSyntax,
    Delimiters,
    ElementArguments,
    Format,
    JsonArguments,
    JsonCall,
    KeywordArguments,
    Spellings,
    TaggedArguments,
    as_tuple,
)


def render_calls(format: Format, calls: Iterable[tuple[str, Mapping[str, Any]]]) -> str:
    """Return the output that makes `calls`, each a name and arguments, in the canonical syntax."""
    syntax = format.calls[0]
    bodies = [_render_call(syntax, index, *call) for index, call in enumerate(calls)]
    if syntax.separator is None:
        has_line_layout = syntax.delimiters and "\n" in _get_canonical(syntax.delimiters.end)
        separator = "\n" if has_line_layout else ""
        text = separator.join(_enclose(body, syntax.delimiters) for body in bodies)
    else:
        text = syntax.separator.join(bodies)
        text = _enclose(f"[{text}]" if syntax.in_list else text, syntax.delimiters)
    return _enclose(text, next(iter(as_tuple(format.section)), None))


def _render_call(syntax: CallSyntax, index: int, name: str, arguments: Mapping[str, Any]) -> str:
    header = _fill_template(syntax.header, name=name, index=str(index), id=f"call{index:05}")
    return header + _render_body(syntax, name, arguments) + _get_canonical(syntax.footer)


def _render_body(syntax: CallSyntax, name: str, arguments: Mapping[str, Any]) -> str:
    match body := syntax.arguments:
        case JsonCall(arguments_key=None):
            return _dump_json({name: arguments})
        case JsonCall(arguments_key=key):
            return _dump_json({"name": name, key: arguments})
        case JsonArguments():
            return _render_json(arguments, body)
        case KeywordArguments():
            return f"({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        case TaggedArguments():
            return "".join(_render_tagged(key, value, body) for key, value in arguments.items())
        case ElementArguments(prefix=prefix):
            return _render_elements(arguments, prefix)
    return "".join(arguments.values())


def _render_json(value: Any, body: JsonArguments) -> str:
    if body == JsonArguments():
        return _dump_json(value)
    if isinstance(value, Mapping):
        keys = (key if body.bare_keys else _dump_json(key) for key in value)
        members = (
            f"{k}:{_render_json(v, body)}" for k, v in zip(keys, value.values(), strict=True)
        )
        return f"{{{','.join(members)}}}"
    if isinstance(value, list):
        return f"[{','.join(_render_json(item, body) for item in value)}]"
    if isinstance(value, str) and body.string_delimiter:
        return f"{body.string_delimiter}{value}{body.string_delimiter}"
    return _dump_json(value)


def _render_tagged(key: str, value: Any, body: TaggedArguments) -> str:
    is_string = isinstance(value, str)
    start = _fill_template(body.start, key=key, is_string=_dump_json(is_string), type="any")
    newline = "\n" * body.trim_newline
    text = value if is_string else _dump_json(value)
    return f"{start}{newline}{text}{newline}{_get_canonical(body.end)}"


def _render_elements(value: Any, prefix: str) -> str:
    if isinstance(value, Mapping):
        children = list(value.items())
    elif isinstance(value, list):
        children = [("item", item) for item in value]
    else:
        return value if isinstance(value, str) else _dump_json(value)
    return "".join(
        f"{prefix}<{key}>{_render_elements(child, prefix)}{prefix}</{key}>"
        for key, child in children
    )


def _fill_template(template: Spellings | None, **fields: str) -> str:
    return FIELD.sub(lambda field: fields[field[1]], _get_canonical(template))


def _enclose(text: str, delimiters: Delimiters | None) -> str:
    if delimiters is None:
        return text
    return _get_canonical(delimiters.start) + text + _get_canonical(delimiters.end)


def _get_canonical(spellings: Spellings | None) -> str:
    return next(iter(as_tuple(spellings)), "")


def _dump_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
