"""Decide where reasoning starts and ends. No other module does."""

import re

from ..buffer import EOF, Reader
from ..events import Reasoning
from ..grammar import compile_trigger
from .blocks import Block, BlockKind
from .context import NOT_WHITESPACE, ScanContext

_END_OF_OUTPUT = compile_trigger("")
_QUOTES = "`\"'"


class ReasoningScanner:
    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._outer_prose_length = 0
        self._has_seen_marker = False
        if context.options.starts_in_reasoning:
            self._open(context.grammar.own_reasoning_ends, is_first=True)

    def scan_without_calls(self) -> Reader[None]:
        """Read an output in which no call can occur."""
        context = self._context
        while True:
            if self._is_at_start():
                trigger = NOT_WHITESPACE
            elif reasoning := context.blocks.reasoning:
                trigger = context.grammar.compile_quoted_trigger(reasoning.closers)
            else:
                trigger = _END_OF_OUTPUT
            if (yield from context.emit_until(trigger)) == EOF:
                return
            token = yield from context.peek_token()
            if not (token and (yield from self.read_marker(token))):
                context.emit_text(1)

    def read_marker(self, token: re.Match[str]) -> Reader[bool]:
        """Consume `token` and return True if it starts or ends reasoning."""
        if token.lastgroup == "reasoning_start":
            return self._read_start(token[0])
        is_end = token.lastgroup == "reasoning_end" or self._context.blocks.reasoning is not None
        return is_end and (yield from self._read_end(token[0]))

    def _is_at_start(self) -> bool:
        return self._context.emitter.is_at_start and not self._has_seen_marker

    def _read_start(self, marker: str) -> bool:
        context = self._context
        is_first = self._is_at_start() and marker in context.grammar.own_reasoning
        starts_line = context.is_at_block_start()
        if not (is_first or (starts_line and not context.blocks)) or context.blocks.quote:
            return False
        self._has_seen_marker = True
        if not context.blocks.reasoning:
            context.emitter.reject_deferred()
            self._open(context.grammar.reasoning[marker], is_first)
        if is_first and context.options.separates_reasoning:
            context.discard_text(len(marker))
        else:
            context.emit_text(len(marker))
        return True

    def _open(self, closers: tuple[str, ...], is_first: bool) -> None:
        context, kind = self._context, BlockKind.REASONING
        self._outer_prose_length = context.emitter.prose_length
        context.blocks.push(Block(kind, context.buffer.offset, closers, kind.defer(0)))
        if is_first and context.options.separates_reasoning:
            context.emitter.start_reasoning()

    def _read_end(self, marker: str) -> Reader[bool]:
        context = self._context
        emitter, reasoning = context.emitter, context.blocks.reasoning
        if reasoning:
            may_end = marker in reasoning.closers
        else:
            may_end = not (self._has_seen_marker or context.blocks.quote)
        if not may_end or (yield from self._is_quoted(marker)):
            return False
        if reasoning:
            is_separated = emitter.text_type is Reasoning
        else:
            # The prompt opened the block, although the caller did not say so.
            is_separated = self._is_at_start() and context.options.separates_reasoning
            emitter.reject_deferred(BlockKind.REASONING.reject())
        if is_separated:
            context.discard_text(len(marker))
        else:
            context.emit_text(len(marker), is_prose=False)
        emitter.end_reasoning()
        emitter.reset_prose(self._outer_prose_length)
        context.blocks.clear()
        self._outer_prose_length, self._has_seen_marker = 0, True
        return True

    def _is_quoted(self, marker: str) -> Reader[bool]:
        """Whether the same quotation mark stands directly on both sides of `marker`."""
        buffer = self._context.buffer
        before = buffer.get_lookbehind()[-1]
        if before not in _QUOTES:
            return False
        while buffer.position + len(marker) == len(buffer.text):
            yield
        return buffer.text[buffer.position + len(marker)] == before
