"""Remove from the end of a tagged value the tags and the layout that a syntax error left there."""

import re

from ..errors import MalformedError
from .tag_patterns import TagPatterns

AMBIGUOUS_TAGS = "its argument tags have more than one interpretation"
# The longest white space before a tag that is taken for layout.
MAX_LAYOUT_LENGTH = 34
_MAX_TAG_LENGTH = 96
_INDENTATION = re.compile(r"(?<=\n)[ \t]{1,32}\Z")


def remove_repeated_end_tag(value: str, end_tag: str, has_line_layout: bool) -> str | None:
    """For a value that an end tag follows. Return None if it does not end in a second one."""
    stripped = value.rstrip()
    if not stripped.endswith(end_tag) or _is_balanced(stripped, end_tag):
        return None
    stripped = stripped.removesuffix(end_tag)
    is_in_line = has_line_layout and stripped and not stripped.endswith("\n")
    return None if is_in_line else stripped


def remove_wrong_end_tag(value: str, key: str, patterns: TagPatterns) -> str | None:
    """For a value that lacks its end tag. Return None if no other tag stands for that."""
    tag = patterns.trailing_tag.search(value, max(len(value) - _MAX_TAG_LENGTH, 0))
    if tag is None or _is_balanced(value, tag[0].rstrip()):
        return None
    is_shortened = patterns.end_tag.startswith(tag[0].rstrip().removesuffix(">"))
    if not (tag["misspelled"] or is_shortened or tag["other"] in (key, "value")):
        raise MalformedError(AMBIGUOUS_TAGS)
    return value[: tag.start()]


def remove_layout(value: str, patterns: TagPatterns) -> str:
    """For a value with no tag at its end: remove the line break and indentation of the next tag."""
    if indentation := _INDENTATION.search(value, max(len(value) - MAX_LAYOUT_LENGTH, 0)):
        value = value[: indentation.start()]
    return value if patterns.trims_newline else value.removesuffix("\n")


def _is_balanced(value: str, closing_tag: str) -> bool:
    """Whether `value` opens the element as often as it closes it, so that the tag is data."""
    name = re.escape(closing_tag.strip("</> "))
    opening_count = len(re.findall(rf"<{name}[\s>=]", value))
    return closing_tag.startswith("</") and opening_count >= value.count(closing_tag)
