"""Open and close the blocks that quote text: fences, spans, block quotes and tool results."""

import re
from typing import NamedTuple

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, Lookahead, Reader
from ..calls.policy import UNLIMITED, Defer
from .blocks import MAX_PROSE_AFTER_FENCE, Block, BlockKind
from .context import ScanContext

DATA_LANGUAGE = re.compile(
    r"|json\w*|xml|te?xt|plain(?:text)?|(?:tool|function)(?:s|[_-]?(?:calls?|code|use))?",
    re.IGNORECASE,
)
_NESTING_LANGUAGES = ("markdown", "md", "mdx")
_FENCE = Lookahead(
    r"(?P<ticks>`{3,64}+|~{3,64}+) ?(?P<language>[\w+#.-]{0,32}+)"
    rf"[ \t\r]{{0,16}}+(?P<next>[\n{{\[<{EOF}]?)"
)
_MAX_INDENTATION = 3
_TICKS = Lookahead("`{1,64}+")
BACKTICK_IN_LINE = Lookahead(rf"[^`\n{EOF}]{{0,256}}+`")
_WHITESPACE = Lookahead(WS)
_RESULT_BODY = Lookahead(rf"[ \t\r]{{0,16}}+[\n{{\[]|[^\s.,;:`{EOF}]")
_QUOTATION_MARKS = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»", "„": "“", "「": "」"}


class Fence(NamedTuple):
    ticks: str
    language: str
    length: int  # of the ticks and the language
    indentation: int | None  # None in the middle of a line
    is_data: bool  # it may hold a call
    opens: bool
    is_only_opener: bool  # it has a language, so it closes nothing
    ends_line: bool


class MarkdownScanner:
    def __init__(self, context: ScanContext) -> None:
        self._context = context

    def peek_fence(self) -> Reader[Fence | None]:
        buffer = self._context.buffer
        match = yield from buffer.peek_match(_FENCE)
        if match is None:
            return None
        ticks, language, following = match.groups()
        length = match.end("language") - match.start()
        before = buffer.get_lookbehind()
        line = before.rstrip(" \t")
        indentation = len(before) - len(line) if line.endswith("\n") else None
        is_data = bool(DATA_LANGUAGE.fullmatch(language))
        has_word = bool(language) and match[0][len(ticks)] == " "
        opens = (indentation is not None and bool(language)) or (bool(following) and not has_word)
        if ticks[0] == "~":
            opens = opens and indentation is not None and indentation <= _MAX_INDENTATION
        elif opens and not (is_data and following):
            opens = not (yield from buffer.peek_match(BACKTICK_IN_LINE, length))
        is_only_opener = bool(language) and " " not in match[0] and following not in ("", EOF)
        ends_line = not language and following in ("\n", EOF)
        return Fence(
            ticks, language, length, indentation, is_data, opens, is_only_opener, ends_line
        )

    def open_fence(self, fence: Fence) -> None:
        """Push the block of a fence whose opener has been consumed."""
        kind = BlockKind.DATA_FENCE if fence.is_data else BlockKind.CODE_FENCE
        if fence.is_data:
            verdict = Defer(MAX_PROSE_AFTER_FENCE)
        else:
            # In the middle of a line it is a fence only if it closes.
            verdict = kind.defer(UNLIMITED if fence.indentation is None else 0)
        offset, indentation = self._context.buffer.offset, fence.indentation or 0
        language = fence.language.lower()
        self._context.blocks.push(
            Block(kind, offset, (fence.ticks,), verdict, language, indentation)
        )

    def open_code_span(self, ticks: str) -> None:
        self._context.emit_text(len(ticks))
        self._push(BlockKind.CODE_SPAN, (ticks, "\n"), is_deferred=True)

    def open_block_quote(self) -> None:
        self._context.emit_text(1)
        self._push(BlockKind.BLOCK_QUOTE, ("\n",), is_deferred=False)

    def end_quoted_line(self) -> None:
        """End a block quote whose newline was consumed as the white space after a marker."""
        if (block := self._context.blocks.quote) and block.kind is BlockKind.BLOCK_QUOTE:
            self._close(block, is_real=True)

    def open_quotation(self, lookbehind: str) -> None:
        """Push a block if the call that starts after `lookbehind` may be in quotation marks."""
        if closer := _QUOTATION_MARKS.get(lookbehind[-1]):
            self._push(BlockKind.QUOTATION, (closer,), is_deferred=True)

    def open_tool_result(self, tag: str) -> Reader[None]:
        context, kind = self._context, BlockKind.TOOL_RESULT
        starts_line = context.is_at_block_start()
        context.emit_text(len(tag))
        if starts_line and (yield from context.buffer.peek_match(_RESULT_BODY)):
            # With a call in place of its body, it is a block only if it closes.
            verdict = kind.defer(0) if (yield from self._precedes_call()) else kind.reject()
            fence = context.blocks.data_fence
            closers = context.grammar.tool_results[tag] + (fence.closers if fence else ())
            context.blocks.push(Block(kind, context.buffer.offset, closers, verdict))

    def read_block_end(self, block: Block, character: str) -> Reader[bool]:
        """Return True if the text at the cursor ends `block`, or belongs to its syntax."""
        if block.kind is BlockKind.CODE_FENCE:
            return character in "`~" and (yield from self._read_fence_end(block))
        if block.kind is BlockKind.CODE_SPAN:
            return (yield from self._read_span_end(block, character))
        context = self._context
        if block.kind is BlockKind.QUOTATION:
            is_adjacent = not context.buffer.get_lookbehind()[-1].isspace()
            self._close(block, is_real=character in block.closers and is_adjacent)
            return True
        token = character if character == "\n" else (yield from context.peek_token())
        if token and token[0] in block.closers:
            self._close(block, is_real=True)
            return True
        return False

    def _read_fence_end(self, block: Block) -> Reader[bool]:
        fence = yield from self.peek_fence()
        if fence is None:
            return False
        indentation = fence.indentation
        starts_line = (
            indentation is not None and indentation <= block.indentation + _MAX_INDENTATION
        )
        if fence.ticks.startswith(block.closers):
            if starts_line and fence.is_only_opener and block.language in _NESTING_LANGUAGES:
                self._context.blocks.push(block._replace(language=fence.language.lower()))
            elif not fence.is_only_opener if starts_line else fence.ends_line and not indentation:
                self._close(block, is_real=True)
        self._context.emit_text(len(fence.ticks))
        return True

    def _read_span_end(self, block: Block, character: str) -> Reader[bool]:
        """A span ends with its line, except that a call may start or continue on the next."""
        context = self._context
        if character == "`":
            ticks = yield from context.buffer.peek_match(_TICKS)
            assert ticks is not None
            if ticks[0] in block.closers:
                self._close(block, is_real=True)
            context.emit_text(len(ticks[0]))
            return True
        if character == "\n":
            has_ended = not (yield from self._precedes_call(max_newlines=1))
        else:
            is_after_call = not context.emitter.prose_length and context.buffer.is_at_line_start()
            has_ended = is_after_call and not (yield from self._precedes_call())
        if has_ended:
            self._close(block, is_real=False)
        return has_ended

    def _precedes_call(self, max_newlines: int = 64) -> Reader[bool]:
        buffer = self._context.buffer
        whitespace = yield from buffer.peek_match(_WHITESPACE)
        assert whitespace is not None
        if whitespace[0].count("\n") > max_newlines:
            return False
        call_start = self._context.grammar.call_start
        return bool((yield from buffer.peek_match(call_start, len(whitespace[0]))))

    def _push(self, kind: BlockKind, closers: tuple[str, ...], is_deferred: bool) -> None:
        verdict = kind.defer() if is_deferred else kind.reject()
        self._context.blocks.push(Block(kind, self._context.buffer.offset, closers, verdict))

    def _close(self, block: Block, is_real: bool) -> None:
        """Pop `block`. The calls inside it are quoted if it is real, and stand if it is not."""
        emitter, blocks = self._context.emitter, self._context.blocks
        blocks.pop()
        if emitter.last_deferred and emitter.last_deferred.end_offset > block.offset:
            if is_real:
                emitter.reject_deferred(block.kind.reject())
            elif not blocks:
                emitter.accept_deferred()
