"""A fast path: Python's C decoder verifies an object or array that needs no repair.

The general reader gives the same text, to the character.
"""

import json
import re
from operator import itemgetter
from typing import Any, NoReturn

from ..schema import Schema
from .escapes import unescape_unicode

MAX_DEPTH = 128

# A failure is costly, so the most frequent ones are predicted.
_match_certain_failure = re.compile(r"\{[{']|[^\]}]{0,16}+\Z").match
_get_key = itemgetter(0)


def reject_constant(name: str) -> NoReturn:
    """For `parse_constant`, since Python decodes `NaN` and `Infinity`."""
    raise ValueError(f"{name} is not JSON")


# Objects become tuples of pairs, which keeps repeated keys. Numbers are not needed.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple, parse_constant=reject_constant, parse_int=len, parse_float=len
).scan_once  # type: ignore[attr-defined]


def read_valid_json(
    text: str, start: int, schema: Schema, keys: list[str] | None, max_depth: int = MAX_DEPTH
) -> tuple[str | None, int]:
    """Return the container at `start` if it is complete, valid and typed, and where reading ended.

    An object's keys are appended to `keys`.
    """
    if _match_certain_failure(text, start):
        return None, start
    try:
        value, end = _decode(text, start)
    except (ValueError, StopIteration, RecursionError):
        return None, len(text)
    non_ascii: list[str] = []
    if not _check_container(value, schema, max_depth, non_ascii):
        return None, end
    if keys is not None:
        keys += map(_get_key, value)
    return unescape_unicode(text[start:end]) if non_ascii else text[start:end], end


def _check_container(container: Any, schema: Schema, max_depth: int, non_ascii: list[str]) -> bool:
    """Check depth and types, and collect in `non_ascii` the strings that are not ASCII."""
    if max_depth <= 0:
        return False
    is_object = type(container) is tuple
    get_child: Any = schema.get_member if is_object else schema.get_item
    key: Any
    for key, value in container if is_object else enumerate(container):
        if is_object and not key.isascii():
            non_ascii.append(key)
        kind = type(value)
        if kind is str:
            if not value.isascii():
                non_ascii.append(value)
            if get_child(key).coercion_types:
                return False
        elif kind in (tuple, list) and not _check_container(
            value, get_child(key), max_depth - 1, non_ascii
        ):
            return False
    return True
