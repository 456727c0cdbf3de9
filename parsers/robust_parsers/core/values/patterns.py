"""The patterns of the value readers that depend on a format's tokens."""

import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, WORD_CHARACTER, Lookahead, match_any
from ..grammar import Grammar

BARE_KEY = rf"(?:{WORD_CHARACTER}|\$)(?:{WORD_CHARACTER}|[.-]){{0,64}}"
COMMENT_START = r"//|/\*|\#"

# A key too long to see the end of counts too: the exact interpretation wins.
_QUOTED_KEY = "|".join(
    rf"{q}[^{q}\\\n{EOF}]{{0,64}}+(?:{q}{WS}[:=\s{EOF}]|[^{q}\n])" for q in "\"'"
)
_KEY = rf"{_QUOTED_KEY}|{BARE_KEY}{WS}[:={EOF}]"
_KEY_WITHOUT_COMMA = rf"{WS}(?:{_QUOTED_KEY})|\s{WS}{BARE_KEY}{WS}:"
_ITEM_WITHOUT_COMMA = rf"""\s{WS}(?:["'{{\[\d-]|[tT]rue|[fF]alse|null|None)"""
_TAG_PREFIX_LENGTH = 4


class StringContext(Enum):
    """Where a string stands, which decides what may follow it."""

    KEY = "key"
    UNKNOWN = "unknown"
    OBJECT = "object"
    KEYWORD = "keyword"
    ARRAY = "array"
    TUPLE = "tuple"


class ValuePatterns:
    def __init__(self, grammar: Grammar) -> None:
        terminator = self.terminator = grammar.terminator_pattern
        self.finished = Lookahead(rf"[\s}}\])]{{0,64}}+{terminator}")
        self.after_string = {
            StringContext.KEY: Lookahead(""),
            StringContext.UNKNOWN: Lookahead(rf"{WS}[,:}}\])\s{EOF}]"),
            StringContext.OBJECT: self._compile_continuation("}", _KEY, _KEY_WITHOUT_COMMA),
            StringContext.KEYWORD: self._compile_continuation(")", _KEY, _KEY_WITHOUT_COMMA),
            StringContext.ARRAY: self._compile_continuation("]", "", _ITEM_WITHOUT_COMMA),
            StringContext.TUPLE: self._compile_continuation(")", "", _ITEM_WITHOUT_COMMA),
        }
        # Inside a string, these show where a call with a lost quote ended.
        starts = {token for s in grammar.syntaxes for token in (*s.starts, *s.header_tokens[:1])}
        ends = {token for s in grammar.syntaxes for token in (*s.ends, *s.footers)}
        self.call_tag = Lookahead(f"(?P<start>{match_any(starts)})|{match_any(ends)}")
        self._tag_prefixes = match_any(
            token[1:_TAG_PREFIX_LENGTH] for token in starts | ends if token[0] == "<"
        )
        self._runs: dict[tuple[str, bool], Callable[..., re.Match[str] | None]] = {}

    def get_run_matcher(self, quote: str, is_path: bool) -> Callable[..., re.Match[str] | None]:
        """Match a string's text up to a quote or a tag. In a path, `\\"` may be its end."""
        if (quote, is_path) not in self._runs:
            plain = rf"[^{quote}\\<{EOF}]*+"
            special = (
                rf"\\[^{EOF}{quote * is_path}]"
                rf"|<(?=.{{{_TAG_PREFIX_LENGTH - 1}}})(?!{self._tag_prefixes})"
            )
            # Bounded, because the engine keeps a record of each repeat.
            pattern = rf"{plain}(?:(?:{special}){plain}){{0,1000}}"
            self._runs[quote, is_path] = re.compile(pattern, re.DOTALL | re.ASCII).match
        return self._runs[quote, is_path]

    def _compile_continuation(self, closer: str, next_member: str, without_comma: str) -> Lookahead:
        ending = rf"""[\{closer}\s{EOF}]|{self.terminator}[^"']"""
        return Lookahead(
            rf"{WS}(?:{ending}|,{WS}(?:{ending}|{COMMENT_START}|{next_member}))|{without_comma}"
            rf"""|\s{WS}(?:{COMMENT_START})[^"'\n{EOF}]{{0,200}}+\n"""
        )


compile_value_patterns = lru_cache(maxsize=256)(ValuePatterns)
