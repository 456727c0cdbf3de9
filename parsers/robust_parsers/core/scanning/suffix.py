"""Read the closing tags, fences and separators after a call."""

import re
from functools import lru_cache

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, Lookahead, Reader, match_any
from ..calls.builder import CallPrefix, Marker
from ..grammar import Grammar, is_wrapper_tag
from .context import ScanContext
from .markdown import Fence

_END_OF_OUTPUT = Lookahead(WS + EOF)
_UNFINISHED_TAG = Lookahead(rf"([^\n>{EOF}]{{1,64}}+){EOF}|([^\s>{EOF}]{{4,64}}?)(?:[ /]>|/?\s)")


@lru_cache(maxsize=256)
def _compile_final_backticks(grammar: Grammar) -> Lookahead:
    closer_starts = match_any(closer[:2] for closer in grammar.closers)
    return Lookahead(rf"(`{{1,3}}+){WS}(?:{closer_starts}|{EOF})")


class SuffixScanner:
    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self.previous: CallPrefix | None = None
        """The prefix of the call just read, less what has closed since. None once prose follows."""
        self._has_separator = False
        self._has_inner_fence = False  # a fence that opened after a marker is still open
        self._end_tokens: set[str] = set()  # those that may still come after prose

    def start(self, prefix: CallPrefix) -> None:
        self.previous, self._has_separator = prefix, False
        self._has_inner_fence = self._has_inner_fence or prefix.has_inner_fence
        self._end_tokens = {*prefix.end_tokens, *self._context.grammar.section_ends}

    def stop(self) -> None:
        self.previous = None

    def read_punctuation(self, character: str) -> Reader[bool]:
        """Consume one piece of the punctuation that may directly follow a call."""
        context, previous = self._context, self.previous
        assert previous is not None
        length = 0
        token = yield from context.peek_token()
        if token and token.lastgroup != "ticks":
            return False
        if character in "}]" or (character == ")" and (previous.in_list or previous.has_open_tag)):
            length = 1
            if character == "]":
                self.previous = previous._replace(in_list=False)
        elif character in ",;" and not self._has_separator:
            length, self._has_separator = 1, True
        elif character == ">" and context.buffer.get_lookbehind()[-1] in "})":
            length = 1
        elif character == "`" and (previous.has_open_tag or not context.blocks.quote):
            length = yield from self._measure_backticks()
        elif previous.has_open_tag and character in context.grammar.token_characters:
            length = yield from self._measure_unfinished_closer()
        if length:
            context.emit_wrapper(length)
        return length > 0

    def read_token(self, token: re.Match[str]) -> Reader[bool]:
        """Consume `token` and return True if it closes a call or the turn."""
        context = self._context
        kind, text = token.lastgroup, token[0]
        if text in context.grammar.closers or (kind == "closing_tag" and is_wrapper_tag(text)):
            is_wrapper = self._close(text)
        elif text in context.grammar.end_tokens and not (kind == "end_token" and self.previous):
            is_wrapper = context.emitter.last_call_accepted and bool(
                (yield from context.buffer.peek_match(_END_OF_OUTPUT, len(text)))
            )
        else:
            is_wrapper = kind in ("end_token", "control") and self.previous is not None
        if is_wrapper:
            context.emit_wrapper(len(text))
        return is_wrapper

    def read_inner_fence(self, fence: Fence) -> bool:
        """Consume `fence` and return True if it closes a fence that opened after a marker."""
        if not self._has_inner_fence or fence.is_only_opener:
            return False
        self._has_inner_fence = False
        self._context.emit_wrapper(len(fence.ticks))
        return True

    def _close(self, closer: str) -> bool:
        """Any wrapper may close directly after a call. After prose, only one that it left open."""
        is_expected = closer in self._end_tokens
        self._end_tokens.discard(closer)
        previous = self.previous
        if previous is None:
            return is_expected and self._context.emitter.last_call_accepted
        self._has_inner_fence = False
        if not (previous.end_tokens and closer in self._context.grammar.footers):
            self.previous = previous._replace(
                marker=Marker.ABSENT, marker_token="", end_tokens=(), has_open_tag=False
            )
        return True

    def _measure_backticks(self) -> Reader[int]:
        context = self._context
        ticks = yield from context.buffer.peek_match(_compile_final_backticks(context.grammar))
        if ticks is None or (context.blocks.quote and ticks[0].endswith(EOF)):
            return 0
        self._has_inner_fence = False
        closes_data_fence = (
            context.blocks.data_fence and not context.blocks.quote and len(ticks[1]) > 2
        )
        return 0 if closes_data_fence else len(ticks[1])

    def _measure_unfinished_closer(self) -> Reader[int]:
        match = yield from self._context.buffer.peek_match(_UNFINISHED_TAG)
        if match is None:
            return 0
        start, closers = (match[1] or match[2]).rstrip(), self._context.grammar.closers
        is_truncated_tag = match[1] and re.fullmatch(r"</\w*", start)
        is_closer = is_truncated_tag or any(closer.startswith(start) for closer in closers)
        return len(match[0].rstrip(EOF)) if is_closer else 0
