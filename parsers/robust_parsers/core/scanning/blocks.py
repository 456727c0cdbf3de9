"""The stack of blocks that are open at the cursor, and what they make of a call inside them."""

from enum import Enum
from typing import NamedTuple

from ..calls.policy import ACCEPT, UNLIMITED, Defer, Reject, Verdict
from ..events import Reason

# How much prose may follow a marked call in a data fence.
MAX_PROSE_AFTER_FENCE = 160


class BlockKind(Enum):
    REASONING = "the reasoning"
    DATA_FENCE = "a data fence"
    CODE_FENCE = "a code fence"
    CODE_SPAN = "a code span"
    BLOCK_QUOTE = "a block quote"
    QUOTATION = "quotation marks"
    TOOL_RESULT = "a tool's result"

    def reject(self) -> Reject:
        return Reject(Reason.QUOTED, f"it is in {self.value}")

    def defer(self, max_trailing_prose: int = UNLIMITED) -> Defer:
        """The verdict for a call that is quoted only if its block turns out to close."""
        return Defer(max_trailing_prose, *self.reject(), needs_normal_end=True)


class Block(NamedTuple):
    kind: BlockKind
    offset: int  # of its content
    closers: tuple[str, ...]
    verdict: Defer | Reject
    """For a marked call inside it."""
    language: str = ""
    indentation: int = 0


class BlockStack:
    """Reasoning can only be outermost, and a block that quotes its text can only be innermost."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self.reasoning: Block | None = None
        self.data_fence: Block | None = None
        self.quote: Block | None = None
        self.has_broken_value = False
        """Whether the cursor may still be inside a value of a call that was refused."""

    def __len__(self) -> int:
        return len(self._blocks)

    def push(self, block: Block) -> None:
        self._blocks.append(block)
        if block.kind is BlockKind.REASONING:
            self.reasoning = block
        elif block.kind is BlockKind.DATA_FENCE:
            self.data_fence = block
        else:
            self.quote = block

    def pop(self) -> None:
        block = self._blocks.pop()
        if block is self.reasoning:
            self.reasoning = None
        elif block is self.data_fence:
            self.data_fence = None
        else:
            outer = self._blocks[-1] if self._blocks else None
            self.quote = None if outer is self.reasoning or outer is self.data_fence else outer

    def record_broken_value(self) -> None:
        self.has_broken_value = True

    def clear(self) -> None:
        self.has_broken_value = False
        while self._blocks:
            self.pop()

    def judge_marked_call(self) -> Verdict:
        """Return the strictest verdict of the open blocks."""
        verdict: Verdict = ACCEPT
        for block in filter(None, (self.reasoning, self.data_fence, self.quote)):
            if isinstance(block.verdict, Reject):
                return block.verdict
            if not isinstance(verdict, Defer) or block.verdict[0] < verdict.max_trailing_prose:
                verdict = block.verdict
        return verdict
