"""Detect an output from which no parser can recover the intended values.

It is itself a well-formed call with other values, or a value holds the format's reserved token.
These are the only cases excluded.
"""

import ast
import json
import re
import warnings

from benchmarks.declarations import (
    ValueSyntax,
    build_pattern,
    get_canonical_syntax,
    get_end_token,
    get_reserved_token,
    get_value_syntax,
    render_call,
)
from benchmarks.round_trips.syntax_errors import Arguments
from robust_parsers.formats.spec import list_tokens


def _read_json_arguments(output: str, format_name: str, tool_name: str) -> object:
    prefix, _, suffix = render_call(format_name, tool_name, {}).partition("{}")
    if not (output.startswith(prefix + "{") and output.endswith(suffix)):
        return None
    return json.loads(output.removeprefix(prefix).removesuffix(suffix))


def _read_python_arguments(output: str, format_name: str, tool_name: str) -> object:
    prefix, _, suffix = render_call(format_name, tool_name, {}).partition("()")
    source = "call" + output.removeprefix(prefix).removesuffix(suffix)
    with warnings.catch_warnings():
        # An invalid escape such as `\d` only warns, but is not well-formed.
        warnings.simplefilter("error")
        match ast.parse(source, mode="eval").body:
            case ast.Call(args=[], keywords=keywords):
                return {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
    return None


def _read_tagged_arguments(output: str, format_name: str, tool_name: str) -> object:
    body = get_canonical_syntax(format_name).arguments
    template = list_tokens(body.start)[0]
    start = r"(\w+)".join(build_pattern(part) for part in template.split("{key}"))
    newline, end = "\n" * body.trim_newline, build_pattern(body.end)
    # A value with no tag of the format, so that the output has exactly one interpretation.
    value = rf"((?:(?!{end}|{build_pattern(template)}).)*)"
    arguments = dict(re.findall(f"{start}{newline}{value}{newline}{end}", output, re.DOTALL))
    return arguments if render_call(format_name, tool_name, arguments) == output else None


def is_ambiguous_output(
    output: str, format_name: str, tool_name: str, arguments: Arguments
) -> bool:
    if reserved_token := get_reserved_token(format_name):
        return any(reserved_token in value for value in arguments.values())
    output = output.removesuffix(get_end_token(format_name))
    try:
        match get_value_syntax(format_name):
            case ValueSyntax.JSON:
                exact = _read_json_arguments(output, format_name, tool_name)
            case ValueSyntax.PYTHON:
                exact = _read_python_arguments(output, format_name, tool_name)
            case ValueSyntax.TAGS:
                exact = _read_tagged_arguments(output, format_name, tool_name)
    except (ValueError, SyntaxError):
        return False
    return exact is not None and exact != arguments
