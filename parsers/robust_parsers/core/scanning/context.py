"""What the parts of the scanner share, and how they pass text from the buffer to the emitter."""

import re

from ..buffer import InputBuffer, Reader
from ..calls.emitter import EventEmitter
from ..grammar import Grammar
from ..options import ParseOptions
from ..tools import ToolIndex
from .blocks import BlockStack

NOT_WHITESPACE = re.compile(r"\S", re.ASCII)


class ScanContext:
    def __init__(self, grammar: Grammar, tools: ToolIndex, options: ParseOptions) -> None:
        self.grammar = grammar
        self.tools = tools
        self.options = options
        self.buffer = InputBuffer()
        self.emitter = EventEmitter()
        self.blocks = BlockStack()
        self.prose_trigger: re.Pattern[str] | None = None
        """While the scanner waits in prose: what a chunk must match to be more than prose."""

    def emit_until(self, trigger: re.Pattern[str], is_prose: bool = True) -> Reader[str]:
        """Emit the text before the next match of `trigger`, and return the character there."""
        buffer = self.buffer
        while True:
            match = trigger.search(buffer.text, buffer.position)
            buffer.position = match.start() if match else len(buffer.text)
            self.emitter.emit_text(buffer.take_consumed(), is_prose)
            if match:
                self.prose_trigger = None
                return buffer.text[buffer.position]
            self.prose_trigger = trigger if is_prose else None
            yield

    def emit_text(self, length: int = 0, is_prose: bool = True) -> None:
        """Emit what has been consumed, and `length` more characters."""
        self.buffer.position += length
        self.emitter.emit_text(self.buffer.take_consumed(), is_prose)

    def emit_wrapper(self, length: int) -> None:
        self.buffer.position += length
        self.emitter.emit_wrapper(self.buffer.take_consumed())

    def discard_text(self, length: int) -> None:
        self.buffer.position += length
        self.buffer.discard_consumed()

    def is_at_block_start(self) -> bool:
        """Whether the cursor is at the start of a line, or directly after a call."""
        is_after_call = self.emitter.last_call_accepted and not self.emitter.prose_length
        return is_after_call or self.buffer.is_at_line_start()

    def peek_token(self) -> Reader[re.Match[str] | None]:
        """Match a token at the cursor, where a character must have arrived."""
        if self.buffer.text[self.buffer.position] not in self.grammar.token_characters:
            return None
        return (yield from self.buffer.peek_match(self.grammar.token_pattern))
