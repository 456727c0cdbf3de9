"""One declared `CallSyntax`, with its tokens normalized and its templates parsed."""

from functools import lru_cache

from ..formats.spec import CallSyntax, as_tuple, list_tokens
from .buffer import BOUNDED_WHITESPACE, Lookahead
from .templates import Template

# What follows a header, up to the first character of the arguments.
_AFTER_HEADER = (
    rf"(?P<gap>{BOUNDED_WHITESPACE})(?P<fence>```\w{{0,16}}+{BOUNDED_WHITESPACE})?(?P<next>[\s\S])"
)


class Syntax:
    def __init__(self, declaration: CallSyntax, is_declared: bool) -> None:
        self.declaration = declaration
        self.arguments = declaration.arguments
        self.is_declared = is_declared
        """False for one that every format reads, whose tokens are not markers."""
        self.is_native = is_declared and declaration.is_native
        delimiters = declaration.delimiters
        self.starts = list_tokens(delimiters.start if delimiters else None)
        self.ends = list_tokens(delimiters.end if delimiters else None)
        self.footers = list_tokens(declaration.footer)
        self.headers = [Template(text) for text in as_tuple(declaration.header)]
        self.header_tokens = [header.head for header in self.headers if _is_token(header)]
        """The starts of headers that are distinctive enough to be looked for in prose."""
        self.has_marker = bool(self.starts or self.header_tokens)
        self.needs_no_marker = self.is_native and not self.has_marker


def _is_token(header: Template) -> bool:
    head = header.head
    return len(head) > 3 and not head[0].isalnum()


@lru_cache(maxsize=1024)
def compile_header(header: Template, is_exact: bool, name_pattern: str) -> Lookahead:
    build_pattern = header.build_exact_pattern if is_exact else header.build_lenient_pattern
    return _share_lookahead(f"(?P<header>{build_pattern(name_pattern)}){_AFTER_HEADER}")


# Formats share most headers, and compiling one for partial matching takes milliseconds.
_share_lookahead = lru_cache(maxsize=1024)(Lookahead)
