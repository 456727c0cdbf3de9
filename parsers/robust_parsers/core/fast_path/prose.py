"""Tell that a text is only prose, without following its Markdown blocks."""

import re
from collections.abc import Iterable

from ...formats.common import WRAPPER_WORDS
from ..buffer import NEVER, WORD_CHARACTER, match_any
from ..calls.policy import CODE_BEFORE
from ..grammar import QUOTED_CALL_START, Grammar
from ..readers.json_call import CALL_KEYS
from ..scanning.markdown import DATA_LANGUAGE
from ..scanning.prefix import SUGGESTS_CALL
from ..templates import NAME
from ..token_search import TokenSearch
from ..tools import ToolIndex

# Two plain words are in no prefix, so an unmarked call after them has that much prose before it.
_PLAIN_WORDS = re.compile(r"[a-z] [a-z]{2,}[ ,.]|[^\x00-\x7f]{3}")
# It opens with one character class, which `re` searches for fastest.
_CALL_LIKE = re.compile(
    rf"[<\[`{{](?:(?<=<)(?:\||[^<>\s]{{0,40}}?(?i:{match_any(WRAPPER_WORDS)}))"
    rf"|(?<=\[)[A-Z]+_|(?<=`)``\S{{0,32}}(?i:{SUGGESTS_CALL.pattern})"
    rf"""|(?<=\{{)\s*+(?://|["']?{CALL_KEYS}))"""
)
_LIST_OF_CALLS = re.compile(r"\[[^\[\]()]*+(?:\(|\Z)")
_LINE_START_WORD = re.compile(
    rf"(?:\A|[\n:\[`~])[^\S\n]*+((?:{WORD_CHARACTER}|[.\\-])++)(?=([:/@]?))"
)
_CODE = re.compile(
    r"`(?:[^`\n]++`(?!`)|(?<=\n`)``(?P<language>\w{0,32}+)(?P<content>\n[^`]*+)(?<=\n)```(?=\n))?"
)
# Directly before a call, on its line: an open JSON string, a block quote or a quotation mark.
_MAY_QUOTE = re.compile(r"[\[{>]|[^\w\s.:!。：！]\Z")


class ProseTest:
    def __init__(self, grammar: Grammar, extra_tokens: Iterable[str] = ()) -> None:
        """A text that holds one of `extra_tokens` is not plain either."""
        self._grammar = grammar
        tokens = {*grammar.syntaxes_by_start, *grammar.text_headers, *grammar.tool_results}
        tokens.update(grammar.reasoning, grammar.reasoning_ends)
        tokens.update(filter(grammar.trigger_pattern.match, grammar.half_markers))
        tokens.update(["```", "~~~"] * grammar.has_fenced_calls, extra_tokens)
        self.find_token = TokenSearch(tokens).find
        """Returns the index of the first token that starts a call or a block, or -1."""
        self._prefix_starts = (*"[`~", *grammar.half_markers, *grammar.closers)
        text_header = grammar.first_text_header
        self._match_text_header = re.compile(text_header.pattern if text_header else NEVER).match
        heads = {header.head for s in grammar.unmarked_syntaxes for header in s.headers} - {""}
        # White space may follow a tag, but not a head such as `call:`.
        self._find_header = re.compile(rf"{match_any(heads)}(?:(?<=>)|\S)").search

    def has_plain_start(self, text: str, tools: ToolIndex, chatter: int) -> bool:
        """Whether `text`, which has no token, has no unmarked call within `chatter` characters."""
        head = text.lstrip()
        if words := _PLAIN_WORDS.search(head, chatter):
            head = head[: words.end()]
        for match in _CALL_LIKE.finditer(head):
            index = match.start()
            if head[index] != "{" or not CODE_BEFORE.search(head, index - 2, index):
                return False
        return not self._may_start_call(text, head, tools)

    def is_plain(self, text: str, tools: ToolIndex) -> bool:
        """Whether `text`, which has no token, has nothing like a call at any offset."""
        return self._has_no_call(text, _remove_code(text) or text, tools)

    def is_neutral_before_call(self, text: str, tools: ToolIndex) -> bool:
        """Whether `text`, which has no token, neither quotes nor wraps a marked call after it."""
        if text.rstrip().endswith(("[", ">")) or (text[-1] != "\n" and _MAY_QUOTE.search(text)):
            return False
        prose = _remove_code(text)
        return prose is not None and self._has_no_call(text, prose, tools)

    def _has_no_call(self, text: str, prose: str, tools: ToolIndex) -> bool:
        is_call_like = QUOTED_CALL_START in text or _CALL_LIKE.search(prose)
        return not (is_call_like or self._may_start_call(text, prose.lstrip(), tools))

    def _may_start_call(self, text: str, head: str, tools: ToolIndex) -> bool:
        """Whether `head`, the prose that starts `text`, may have a prefix or a bare name."""
        if not head or head.startswith(self._prefix_starts):
            return True
        return bool(self._grammar.unmarked_syntaxes) and (
            self._match_text_header(text) is not None
            or self._find_header(head) is not None
            or (self._grammar.has_unmarked_lists and _LIST_OF_CALLS.search(head) is not None)
            or any(
                tools.is_name_prefix(word) if separator else tools.resolve_name(word)
                for word, separator in _LINE_START_WORD.findall(head)
            )
            or tools.name_pattern != NAME
        )


def _remove_code(text: str) -> str | None:
    """Return `text` without the code that the scanner skips, or None if a block may stay open."""
    prose = _CODE.sub(_replace_code, text)
    return None if "`" in prose or "~~~" in prose else prose


def _replace_code(match: re.Match[str]) -> str:
    """The scanner reads a data fence. A backtick in the result declines the text."""
    if match[0] == "`":
        return "`"
    language, content = match.group("language", "content")
    if content is None or not DATA_LANGUAGE.fullmatch(language):
        return "#"
    return "`" if SUGGESTS_CALL.search(language) else f"~{content}"
