"""Render a call with given syntax variations, independently of the parser and of `render_calls`.

The formats in `_WRITTEN_FORMATS` are written here in full. The others take their markers from the
declaration, and only their JSON or Python from here.
"""

import json
import re

from benchmarks.declarations import get_canonical_syntax, render_marked_call
from robust_parsers import JsonArguments, JsonCall, KeywordArguments

JSON_VARIATIONS = [
    "doubled",
    "doubled_open",
    "trailing_commas",
    "missing_commas",
    "single_quotes",
    "literals",
    "comments",
    "bare_keys",
    "raw_newlines",
    "indented",
    "ascii",
]
CALL_VARIATIONS = [
    "name_last",
    "args_key",
    "stringified",
    "enveloped",
    "in_array",
    "surplus",
    "unclosed",
    "fenced",
    "nested_tags",
    "no_closing_tag",
]
_WRITTEN_FORMATS = ["hermes", "llama", "mistral", "qwen_xml", "pythonic", "functionary", "auto"]


def render_string(text, variations):
    if "single_quotes" in variations:
        inner = json.dumps(text, ensure_ascii="ascii" in variations)[1:-1]
        inner = re.sub(r"\\.|'", lambda m: {'\\"': '"', "'": "\\'"}.get(m[0], m[0]), inner)
        return f"'{inner}'"
    rendered = json.dumps(text, ensure_ascii="ascii" in variations)
    # Closing brackets, a raw newline and a closing tag would be parsed as a missing quote.
    if "raw_newlines" in variations and "</" not in text:
        return re.sub(r"\\.", lambda m: {"\\n": "\n", "\\t": "\t"}.get(m[0], m[0]), rendered)
    return rendered


def render_value(item, variations):
    if isinstance(item, str):
        return render_string(item, variations)
    if isinstance(item, dict):
        return render_object(
            [
                f"{render_key(k, variations)}: {render_value(v, variations)}"
                for k, v in item.items()
            ],
            variations,
        )
    if isinstance(item, list):
        return "[" + join_members([render_value(v, variations) for v in item], variations) + "]"
    return repr(item) if "literals" in variations else json.dumps(item)


def render_key(name, variations):
    is_bare = "bare_keys" in variations and re.fullmatch("[a-z_]+", name)
    return name if is_bare else render_string(name, variations - {"raw_newlines"})


def join_members(members, variations):
    # Without its comma, a negative number would be a subtraction.
    comma = "" if "missing_commas" in variations and not any(m[0] == "-" for m in members) else ","
    whitespace = (
        " // why\n"
        if "comments" in variations
        else "\n  "
        if {"indented", ""} & {*variations, comma}
        else " "
    )
    return (comma + whitespace).join(members) + "," * bool(
        members and "trailing_commas" in variations
    )


def render_object(members, variations):
    opening = "{{" if variations & {"doubled", "doubled_open"} else "{"
    return opening + join_members(members, variations) + ("}}" if "doubled" in variations else "}")


def render_json_call(name, arguments, variations, arguments_key="arguments"):
    rendered = render_value(arguments, variations)
    if "stringified" in variations:
        rendered = render_string(json.dumps(arguments), variations)
    if "args_key" in variations:
        arguments_key = "args"
    members = [
        f"{render_key('name', variations)}: {render_string(name, variations)}",
        f"{render_key(arguments_key, variations)}: {rendered}",
    ]
    call = render_object(members[::-1] if "name_last" in variations else members, variations)
    if "enveloped" in variations:
        call = f'{{"type": "function", "function": {call}}}'
    if "in_array" in variations:
        return f"[{call}]"
    return call + "}" * ("surplus" in variations)


def wrap_in_fence(text, variations):
    return f"```json\n{text}\n```" if "fenced" in variations else text


def wrap_in_tags(body, variations):
    depth = 1 + ("nested_tags" in variations)
    closing = "" if "no_closing_tag" in variations else "\n</tool_call>" * depth
    return "<tool_call>\n" * depth + body + closing


def remove_ambiguous(variations):
    """Drop the variations that, combined with the others, allow more than one interpretation."""
    variations = set(variations)
    if "doubled" in variations:
        variations.discard("doubled_open")
    if variations & {"comments", "no_closing_tag", "in_array", "surplus"}:
        variations.discard("unclosed")
    return variations


def render_keywords(arguments, variations):
    variations = variations - {"comments", "missing_commas", "doubled", "doubled_open"}
    members = [f"{k}={render_value(v, variations)}" for k, v in arguments.items()]
    return f"({join_members(members, variations)})"


def render_in_declared_markers(format, name, arguments, variations):
    empty_call = render_marked_call(format, name, {})
    syntax = get_canonical_syntax(format)
    match syntax.arguments:
        case JsonCall(arguments_key=str(key)):
            variations = variations - {"in_array", "surplus"} if syntax.in_list else variations
            body = render_json_call(name, arguments, variations, key)
            return empty_call.replace(json.dumps({"name": name, key: {}}), body)
        case JsonCall() | JsonArguments(string_delimiter=None):
            return empty_call.replace("{}", render_value(arguments, variations))
        case KeywordArguments():
            return empty_call.replace("()", render_keywords(arguments, variations))
    return render_marked_call(format, name, arguments)


def render_call(format, name, arguments, variations):
    variations = remove_ambiguous(variations)
    if "doubled_open" in variations and any(isinstance(v, dict | list) for v in arguments.values()):
        variations.remove("doubled_open")
    if format not in _WRITTEN_FORMATS:
        return render_in_declared_markers(format, name, arguments, variations)
    if format in ("hermes", "auto"):
        call = render_json_call(name, arguments, variations)
        return wrap_in_tags(
            wrap_in_fence(call[:-1] if "unclosed" in variations else call, variations), variations
        )
    if format == "llama":
        return "<|python_tag|>" + wrap_in_fence(
            render_json_call(name, arguments, variations, "parameters"), variations
        )
    if format == "mistral" and variations & {"in_array", "name_last"}:
        return "[TOOL_CALLS] " + wrap_in_fence(
            render_json_call(name, arguments, variations), variations
        )
    if format in ("mistral", "functionary"):
        header = f"[TOOL_CALLS]{name}[ARGS]" if format == "mistral" else f">>>{name}\n"
        return header + wrap_in_fence(render_value(arguments, variations), variations)
    if format == "pythonic":
        return f"<|python_start|>[{name}{render_keywords(arguments, variations)}]<|python_end|>"
    closing = "" if "unclosed" in variations else "</parameter>\n"
    parameters = "".join(
        f"<parameter={k}>\n{v if isinstance(v, str) else render_value(v, variations)}\n{closing}"
        for k, v in arguments.items()
    )
    return wrap_in_tags(f"<function={name}>\n{parameters}</function>", variations)


def build_tool(name, arguments):
    types = {str: "string", bool: "boolean", list: "array", dict: "object", type(None): "null"}
    properties = {k: {"type": types.get(type(v), "number")} for k, v in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "parameters": schema}
