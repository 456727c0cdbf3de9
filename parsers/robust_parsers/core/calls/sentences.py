"""What the prose around a call shows: that the call is mentioned, refused or asked about."""

import re

_IN_SENTENCE = re.compile(r"""(?:[^\s.!?。！？] {1,8}|[("'])\Z""")
_CALL_END = re.compile(r"""["']\s*(?:\}|\)\s*\])[\s}\]]*(?:<[^<>]{1,40}>\s*)*\Z""")
_QUESTION = re.compile("[?？¿؟]")
_NEGATION = re.compile(
    r"n['’]t\b|不|别|別|勿|没|沒|无法|禁止|ない|ません|않|못|\b(?:"
    r"no(?! (?:problem|worries))|not|never|cannot|dont|wont|neither|nor|unable|avoid\w*"
    r"|refus\w+|declin\w+|nicht|kein\w*|nie|niemals|ne|pas|jamais|non|não|nunca|niet|nooit"
    r"|не|нет|нельзя|никогда"
    r")\b",
    re.IGNORECASE,
)


def ends_like_call(prose: str) -> bool:
    """Whether `prose` ends with the quote and the brackets that close a call."""
    return _CALL_END.search(prose) is not None


def is_in_sentence(lookbehind: str) -> bool:
    """Whether the text after `lookbehind` goes on with a sentence, as a mention of a tag does."""
    return _IN_SENTENCE.search(lookbehind) is not None


def explain_preceding_prose(prose: str) -> str:
    """Return why an unmarked call after `prose` is no call, or the empty string."""
    if _QUESTION.search(prose):
        return "the prose before it asks a question"
    return "the prose before it has a negation" if _NEGATION.search(prose) else ""


def explain_trailing_prose(prose: str) -> str:
    """Return why an unmarked call between prose and `prose` is no call, or the empty string."""
    if _QUESTION.search(prose):
        return "the prose after it asks a question"
    first = prose.lstrip()[:1]
    return "a sentence continues after it" if first.islower() or first in ("，", "、") else ""
