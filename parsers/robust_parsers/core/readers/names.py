"""Decide whether a word where a header has its name is the name of a call.

Each rule asks for more of the exact syntax as the other evidence gets weaker:

| The word                          | Is a name if                                          |
|-----------------------------------|-------------------------------------------------------|
| in a tag, and an offered tool     | always                                                |
| with no tag around it             | `allows_bare_name`: the format's own body follows it  |
| not an offered tool               | `allows_unknown_name`: the format's own header has it  |
"""

import re

from ...formats.spec import KeywordArguments
from ..calls.builder import CallPrefix, Marker
from ..grammar import Grammar
from ..syntax import Syntax
from ..templates import Template
from ..tools import ToolIndex
from .head import CallHead

# A detokenizer that drops the token before an id joins the id's nine characters to the name.
_NAME_WITH_ID = re.compile(r"(.+)(?=.*\d|(?:.*[A-Z]){3})[A-Za-z0-9]{9}", re.ASCII)
_NAME_WITH_INDEX = re.compile(r"(?:functions[._]?)?(.+?)[_:]?\d*")


def expects_name(prefix: CallPrefix, grammar: Grammar) -> bool:
    """Whether a word after `prefix` is worth buffering although no offered name starts with it."""
    is_own_list = prefix.in_list and (
        prefix.is_marked or KeywordArguments in grammar.unmarked_bodies
    )
    return prefix.marker is Marker.EXPLICIT or bool(prefix.end_tokens) or is_own_list


def allows_bare_name(
    prefix: CallPrefix, head: CallHead, grammar: Grammar, tools: ToolIndex
) -> bool:
    syntax = head.syntax
    if head.body:
        is_weak = syntax.declaration.is_ambiguous and not prefix.is_adjacent
        return head.body is type(syntax.arguments) and not is_weak
    if prefix.marker is not Marker.EXPLICIT or not prefix.end_tokens:
        return False
    # A name alone is a call if that is the format's syntax, or if no argument is missing.
    if syntax is grammar.syntaxes[0]:
        return True
    name = tools.resolve_name(head.name)
    return name is not None and not tools.get_schema(name).get_required_keys()


def allows_unknown_name(
    prefix: CallPrefix, head: CallHead, header: Template, is_in_layout: bool
) -> bool:
    """`is_in_layout` means that the white space around the name is the template's."""
    syntax, declaration = head.syntax, head.syntax.declaration
    is_respelling = bool(head.body and header.tags) and header.fields == syntax.headers[0].fields
    if not any(map(str.isalpha, head.name)) or not (head.is_exact or is_respelling):
        return False
    if header.head in syntax.header_tokens:
        return True
    if head.body is KeywordArguments and prefix.in_list:
        return prefix.is_marked or syntax.needs_no_marker
    is_own_marker = prefix.is_marked and syntax.is_declared and not declaration.in_list
    return is_own_marker and (is_in_layout or bool(declaration.separator))


def remove_id(written: str, syntax: Syntax, grammar: Grammar, tools: ToolIndex) -> str:
    """Return the name without an id or index that has lost the text before it."""
    fields = grammar.header_fields
    if not fields.isdisjoint(("id", "index")) and tools.resolve_name(written) is None:
        for field, pattern in (("id", _NAME_WITH_ID), ("index", _NAME_WITH_INDEX)):
            match = pattern.fullmatch(written) if field in fields else None
            if match and match[1] in tools.tools and syntax.is_declared:
                return match[1]
    return written
