"""Recognize the start of tagged arguments after a header, also without their first start tag."""

from dataclasses import replace
from functools import lru_cache

from ...formats.spec import TaggedArguments
from ..buffer import EOF, InputBuffer, Reader
from ..calls.builder import CallPrefix
from ..grammar import Grammar
from ..syntax import Syntax
from ..tools import ToolIndex
from .head import CallHead
from .tag_patterns import compile_tag_patterns


@lru_cache(maxsize=256)
def _list_tag_variants(syntax: Syntax, grammar: Grammar) -> list[Syntax]:
    """List the syntaxes that differ from `syntax` only in the start tags of their arguments."""
    declaration = syntax.declaration
    return [
        other
        for other in grammar.syntaxes
        if isinstance(other.arguments, TaggedArguments)
        and isinstance(syntax.arguments, TaggedArguments)
        and other.arguments.start != syntax.arguments.start
        and replace(other.declaration, arguments=declaration.arguments) == declaration
    ]


def find_tagged_body(
    buffer: InputBuffer,
    grammar: Grammar,
    tools: ToolIndex,
    head: CallHead,
    prefix: CallPrefix,
    distance: int,
    has_tags: bool,
) -> Reader[CallHead | None]:
    """Look `distance` characters ahead. `has_tags` means that the header is more than a name."""
    if not isinstance(head.syntax.arguments, TaggedArguments):
        return None
    patterns = compile_tag_patterns(head.syntax, grammar)
    head = head._replace(body=TaggedArguments)
    for variant in _list_tag_variants(head.syntax, grammar):
        exact_start = compile_tag_patterns(variant, grammar).starts[0]
        if (yield from buffer.peek_match(exact_start, distance)):
            return head._replace(syntax=variant)
    if (yield from buffer.peek_match(patterns.any_start, distance)):
        return head
    if unopened := (yield from buffer.peek_match(patterns.unopened_start, distance)):
        return _split_name_and_key(tools, head, unopened["key"] or "")
    if (yield from buffer.peek_match(patterns.surplus_end, distance)):
        return head if prefix.is_marked else None
    name = tools.resolve_name(head.name)
    keys = tools.get_schema(name).list_declared_keys() if name else []
    is_bare_value = len(keys) == 1 and has_tags and head.is_multiline and head.is_exact
    if (
        is_bare_value
        and prefix.end_tokens
        and buffer.text[buffer.position + distance] not in "<" + EOF
    ):
        return head._replace(first_key=keys[0])
    return None


def _split_name_and_key(tools: ToolIndex, head: CallHead, rest: str) -> CallHead | None:
    """Split text in which a name and a key run together, if only one tool and key spell it."""
    text = head.name + rest.strip()
    splits = [
        head._replace(name=name, first_key=text[len(name) :])
        for name in tools.tools
        if text.startswith(name) and tools.get_schema(name).declares_key(text[len(name) :])
    ]
    return splits[0] if len(splits) == 1 else None
