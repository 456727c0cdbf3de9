"""Give a text the type that its schema requires."""

import json
import re
from collections.abc import Callable

from ..schema import ANY, Schema
from .escapes import escape_text
from .scalars import convert_scalar, has_allowed_type
from .valid_json import read_valid_json

ParseContainer = Callable[[str, Schema], str | None]
"""Returns as JSON a text that is one container, with repairs, or else None."""

_BARE_ITEMS = re.compile(r"""\[([^\[\]{}"'\n]*)\]""")
_SINGLE_ITEM = re.compile(r"[^,\n\[({][^,\n]*")
_JSON_SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_NUMERIC_BOOLEANS = {"1": "true", "0": "false"}


def coerce_string(text: str, schema: Schema, parse_container: ParseContainer) -> str | None:
    """Return as JSON a string that `schema` rejects, if it spells a type that `schema` allows."""
    types = schema.coercion_types
    if not types or schema.lists_string(text):
        return None
    text = text.strip()
    if text[:1] in ("{", "[", "("):
        value = parse_container(text, schema)
    else:
        value = convert_scalar(text.lower() if text.isalpha() else text)
    return value if value and has_allowed_type(value, types) else None


def convert_untyped(text: str, schema: Schema, parse_container: ParseContainer) -> str:
    """Return as JSON a value that was written without a type, as in the tag formats."""
    if schema.coercion_types and not schema.lists_string(text):
        value = coerce_string(text, schema, parse_container)
        if value is None and "boolean" in schema.coercion_types:
            value = _NUMERIC_BOOLEANS.get(text.strip())
        if value is None and schema.coercion_types - {"null"} == {"array"}:
            value = _coerce_to_array(text.strip(), schema, parse_container)
        # As in vLLM: a string would be rejected too, so the type that was spelled is kept.
        value = value or parse_exact_json(text, schema, parse_container)
    else:
        value = parse_exact_json(text, schema, parse_container)
        if value and (
            schema.lists_string(text) or not has_allowed_type(value, schema.non_string_types)
        ):
            value = None
    return value or f'"{escape_text(text)}"'


def parse_exact_json(text: str, schema: Schema, parse_container: ParseContainer) -> str | None:
    """Return `text` if it is valid JSON of a type other than string."""
    text = text.strip()
    if text[:1] not in ("{", "["):
        return text if _JSON_SCALAR.fullmatch(text) else None
    value, end = read_valid_json(text, 0, ANY, None)
    return parse_container(text, schema) if value and end == len(text) else None


def _coerce_to_array(text: str, schema: Schema, parse_container: ParseContainer) -> str | None:
    if text in ("null", "None"):
        return None
    if text.startswith("{"):
        item_schema = schema.get_item(0)
        is_allowed = "object" in item_schema.non_string_types
        value = parse_container(text, item_schema) if is_allowed else None
        return value and f"[{value}]"
    if bare_items := _BARE_ITEMS.fullmatch(text):
        items = [item.strip() for item in bare_items[1].split(",")]
    else:
        items = [text] if _SINGLE_ITEM.fullmatch(text) else [""]
    values = []
    for index, item in enumerate(items):
        item_schema = schema.get_item(index)
        value = coerce_string(item, item_schema, parse_container)
        if item in ("", "...") or (item_schema.coercion_types and value is None):
            return None
        values.append(value or json.dumps(_unquote(item), ensure_ascii=False))
    return f"[{', '.join(values)}]"


def _unquote(item: str) -> str:
    is_quoted = len(item) > 1 and item[0] == item[-1] in "\"'" and item.count(item[0]) == 2
    return item[1:-1] if is_quoted else item
