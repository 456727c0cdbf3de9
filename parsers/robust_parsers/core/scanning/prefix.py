"""Read the markers, tags, fences and brackets before a call."""

import re

from ..buffer import WHITESPACE, Reader
from ..calls.builder import CallPrefix, Marker
from ..events import Repair
from ..grammar import is_wrapper_tag
from ..options import Mode
from .blocks import BlockKind
from .context import ScanContext
from .markdown import Fence, MarkdownScanner

SUGGESTS_CALL = re.compile("call|tool_code", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:\n|[.!?:。])\s*\Z")


class PrefixReader:
    """Reads one prefix, which may be empty. Only the caller knows whether a call follows it."""

    def __init__(
        self, context: ScanContext, markdown: MarkdownScanner, previous: CallPrefix | None
    ) -> None:
        """A call that directly follows `previous` is in the same wrapper and the same list."""
        self._context = context
        self._markdown = markdown
        self._offset = context.buffer.offset
        self._lookbehind = context.buffer.get_lookbehind()
        self._has_no_preceding_prose = not context.emitter.prose_length
        self._opens_reply = self._has_no_preceding_prose and previous is None
        self._marker, self._marker_token = Marker.ABSENT, ""
        self._end_tokens: tuple[str, ...] = ()
        self._has_open_tag = self._in_list = self._is_adjacent = self._is_multiline = False
        self._bracket_count = 0
        self._repairs: set[Repair] = set()
        if previous and (
            previous.in_list or previous.marker_token not in context.grammar.ambiguous_markers
        ):
            self._marker = min(previous.marker, Marker.INHERITED)
            self._marker_token, self._end_tokens = previous.marker_token, previous.end_tokens
            self._has_open_tag, self._in_list = previous.has_open_tag, previous.in_list
        is_first_call = self._has_no_preceding_prose and not context.emitter.has_calls
        if context.options.mode is Mode.FORCED and is_first_call:
            self._marker = Marker.INHERITED
        self.header_token = ""
        """The start of a header at the cursor, if the prefix ends at one."""
        self.inner_fence: Fence | None = None
        """A fence that opened after the marker."""
        self.expects_call = False
        """Whether a marker stands as it does before a call, and not as in a sentence."""

    def read(self, token: re.Match[str] | None) -> Reader[CallPrefix]:
        context, buffer = self._context, self._context.buffer
        while token and (yield from self._read_token(token)):
            is_explicit = self._marker is Marker.EXPLICIT
            self.expects_call = is_explicit and self._has_no_preceding_prose
            whitespace = yield from buffer.consume_run(WHITESPACE)
            self._is_adjacent = not whitespace
            self._is_multiline = self._is_multiline or "\n" in whitespace
            self.expects_call = self.expects_call or (is_explicit and whitespace == "\n")
            token = yield from context.peek_token()
        return CallPrefix(
            self._offset,
            self._lookbehind,
            self._has_no_preceding_prose,
            self._marker,
            self._marker_token,
            self._end_tokens,
            self._has_open_tag,
            self._is_adjacent,
            self._is_multiline,
            self._bracket_count,
            self._in_list,
            self.inner_fence is not None,
            frozenset(self._repairs),
        )

    def _read_token(self, token: re.Match[str]) -> Reader[bool]:
        """Consume `token` and return True if it can stand before a call."""
        context = self._context
        kind, text = token.lastgroup, token[0]
        if self._marker_token in context.grammar.ambiguous_markers and self._is_explicit():
            if kind != "bracket" or not self._is_adjacent or self._in_list:
                return False
        elif kind in ("marker", "header") and self._ends_sentence():
            return False
        if kind == "marker" and self._is_multiline and self._leaves_block_quote(text):
            return False
        if kind == "ticks":
            return (yield from self._read_fence())
        if kind == "header":
            self._add_header(text)
            return False
        if kind == "bracket":
            self._bracket_count += 1
            self._in_list = True
        elif kind in ("marker", "half_marker"):
            self._add_marker(text)
        elif self._is_wrong_wrapper(kind, text):
            self._repairs.add(Repair.TAGS)
            self._has_open_tag = True
            self._add_hint(text)
        else:
            return False
        context.buffer.position += len(text)
        return True

    def _is_explicit(self) -> bool:
        return self._marker is Marker.EXPLICIT

    def _ends_sentence(self) -> bool:
        """Whether the tags or brackets read so far end a sentence, as in `Promise<Response>`."""
        if self._is_explicit() or self._has_no_preceding_prose:
            return False
        return (self._has_open_tag or self._in_list) and not _SENTENCE_START.search(
            self._lookbehind
        )

    def _leaves_block_quote(self, marker: str) -> bool:
        """A quoted prefix goes on in the next line only with a marker that its section encloses."""
        quote, sections = self._context.blocks.quote, self._context.grammar.sections
        is_enclosed = self._marker_token in sections and marker not in sections
        return quote is not None and quote.kind is BlockKind.BLOCK_QUOTE and not is_enclosed

    def _is_wrong_wrapper(self, kind: str | None, text: str) -> bool:
        if kind == "control":
            return True
        is_first = self._context.buffer.offset == self._offset
        if kind == "tag":
            return is_wrapper_tag(text) and not (is_first and self._lookbehind[-1].isalnum())
        is_closing = kind == "closer" or (kind == "closing_tag" and is_wrapper_tag(text))
        return is_closing and self._opens_reply and not (self._is_explicit() or self._has_open_tag)

    def _add_marker(self, text: str) -> None:
        grammar = self._context.grammar
        marker = text if text in grammar.markers else grammar.half_markers[text]
        is_repeated = marker == self._marker_token and (self._is_explicit() or self._has_open_tag)
        if is_repeated or marker != text:
            self._repairs.add(Repair.TAGS)
        self._marker, self._marker_token, self._in_list = Marker.EXPLICIT, marker, False
        self._end_tokens = grammar.markers[marker]
        self._has_open_tag = bool(self._end_tokens)

    def _add_header(self, text: str) -> None:
        self.header_token, self._has_open_tag = text, True
        if text in self._context.grammar.header_markers:
            self._marker = Marker.EXPLICIT

    def _add_hint(self, text: str) -> None:
        if SUGGESTS_CALL.search(text):
            self._marker = max(self._marker, Marker.HINTED)

    def _read_fence(self) -> Reader[bool]:
        blocks = self._context.blocks
        if self.inner_fence or blocks.quote:
            return False
        fence = yield from self._markdown.peek_fence()
        if not fence or not fence.opens:
            return False
        if not self._is_explicit() and (blocks.data_fence or not fence.is_data):
            return False
        self._context.buffer.position += fence.length
        if self._is_explicit():
            self.inner_fence = fence
        else:
            self._markdown.open_fence(fence)
            self._add_hint(fence.language)
        return True
