"""Numbers, booleans and null, as JSON and as Python spell them."""

import re

_WORDS = {
    "true": "true",
    "True": "true",
    "false": "false",
    "False": "false",
    "null": "null",
    "None": "null",
    "none": "null",
}
# No leading zeros: 007 is an identifier, or octal, as often as it is seven.
_NUMBER = re.compile(r"(?:\+|(-))?(?=\.?[0-9])(0|[1-9][0-9]*)?(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"-?[0-9]+(?:\.0+)?")
_TYPES = {"{": "object", "[": "array", "t": "boolean", "f": "boolean", "n": "null"}


def convert_scalar(token: str) -> str | None:
    """Digits are copied, never converted, so no number is rounded."""
    if token in _WORDS:
        return _WORDS[token]
    number = _NUMBER.fullmatch(token)
    if number is None:
        return None
    sign, digits, fraction, exponent = number.groups("")
    return f"{sign}{digits or 0}{'.0' if fraction == '.' else fraction}{exponent}"


def has_allowed_type(json_text: str, types: frozenset[str]) -> bool:
    if json_text[0] in _TYPES:
        return _TYPES[json_text[0]] in types
    return "number" in types or ("integer" in types and bool(_INTEGER.fullmatch(json_text)))
