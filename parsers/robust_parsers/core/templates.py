"""Compile a declared template, such as `<call={name}>`, to an exact and a lenient pattern.

The lenient pattern is how every format gets the repairs of missing and repeated tags.
"""

import re

from ..formats.spec import FIELD
from .buffer import BOUNDED_WHITESPACE, EOF, WORD_CHARACTER, match_any

NAME = rf"{WORD_CHARACTER}(?:[:/@]?{WORD_CHARACTER}|[.\\-]){{0,127}}"
_FIELD_PATTERNS = {
    "id": r"\w{0,64}+",
    "index": r"\d{1,9}+",
    "type": rf"[^<>\n{EOF}]{{0,64}}+",
    "is_string": "true|false",
}

_TAG = re.compile(r"<[^<>{}]+>|\[[^\[\]{}]+\]")
_PART = re.compile(rf"{FIELD.pattern}|{_TAG.pattern}|\s+|.")
_LENIENT_CHARACTERS = {'"': "[\"']?", "=": " ?= ?", " ": " {0,8}+"}


class Template:
    def __init__(self, text: str) -> None:
        stripped = text.strip()
        self._parts = [match[0] for match in _PART.finditer(stripped)]
        self.fields = FIELD.findall(text)
        self.head = FIELD.split(stripped)[0].removesuffix('"')
        """The literal text before the first field."""
        self.trailing_whitespace = text[len(text.rstrip()) :]
        excluded = re.escape(stripped.partition("{key}")[2][:1]) + f"""<>="'{EOF}"""
        self.key_pattern = rf"[^\s{excluded}][^\n{excluded}]{{0,127}}"
        self.is_bare = len(self._parts) == 1
        self.tags = _TAG.findall(stripped)
        """The complete tags, which have no field inside them."""
        self.trailing_tags: list[str] = []
        for part in reversed(self._parts):
            if part not in self.tags:
                break
            self.trailing_tags.insert(0, part)

    def build_exact_pattern(self, name: str = NAME) -> str:
        return self._join(self._parts, name, {})

    def build_lenient_pattern(self, name: str = NAME) -> str:
        """Allow other quotes and spacing, a lost angle bracket, and lost or repeated tags."""
        is_header = "name" in self.fields
        parts, ending = self._parts[: len(self._parts) - len(self.trailing_tags)], ""
        if self.trailing_tags:
            # Nothing else shows where a key ends, so one tag must remain after it.
            counts = "{0,4}+" if is_header else "{1,4}+"
            ending = f"(?:{BOUNDED_WHITESPACE}{match_any(self.trailing_tags)}){counts}"
        elif parts[-1] == ">":
            parts, ending = parts[:-1], "(?: ?/?[>=,])?+" if is_header else r" ?[>=\n]"
        pattern = self._join(parts, name, _LENIENT_CHARACTERS) + ending
        return "<?" + pattern[1:] if is_header and parts[0] == "<" else pattern

    def _join(self, parts: list[str], name: str, replacements: dict[str, str]) -> str:
        pattern = previous = ""
        for part in parts:
            is_beside_tag = previous and (part in self.tags or previous in self.tags)
            if is_beside_tag or "\n" in part:
                pattern += BOUNDED_WHITESPACE
            if field := FIELD.fullmatch(part):
                contents = {"name": name, "key": self.key_pattern, **_FIELD_PATTERNS}
                pattern += f"(?P<{field[1]}>{contents[field[1]]})"
            elif not (part.isspace() and (is_beside_tag or "\n" in part)):
                pattern += replacements.get(part) or re.escape(part)
            previous = part
        return pattern


def remove_groups(pattern: str) -> str:
    """Make a template's pattern fit to be embedded in another, beside its other spellings."""
    return re.sub(r"\(\?P<\w+>", "(?:", pattern)
