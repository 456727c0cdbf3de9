"""Find where a value that never ends should stop, so that a broken example hides no later call.

A reader follows an unclosed value to the end of the output. Once the call is refused, the scanner
resumes at the first boundary in that text. The less certain it is that the model meant a call, the
nearer the boundary.
"""

from enum import Enum
from functools import lru_cache
from typing import Any

from ..buffer import match_any
from .blocks import BlockKind
from .context import ScanContext


class Scope(Enum):
    """How far a value may reach. Each scope also ends where the first two do."""

    REASONING = "to the end of the reasoning: the call streams, or a token limit truncated it"
    BLOCK = "to the end of the fence or quotation around the call"
    LINE = "to the end of the line: a sentence may only mention the marker"
    PARAGRAPH = "to a blank line or a marker: unmarked text may be ordinary JSON"


@lru_cache(maxsize=256)
def _compile_boundary(pattern: str) -> Any:
    import regex  # slow to import, and only text that is not a call needs it

    return regex.compile(pattern)


def find_boundary(context: ScanContext, scope: Scope, body_length: int, is_partial: bool) -> Any:
    """Search the last `body_length` unemitted characters. Return a match of `regex`, or None.

    The group `marker` matches a marker inside a line. With `is_partial`, so does a boundary that
    the end of the text interrupts.
    """
    blocks = context.blocks
    patterns = [match_any(blocks.reasoning.closers)] if blocks.reasoning else []
    if scope is not Scope.REASONING and (block := blocks.quote or blocks.data_fence):
        is_fence = block.kind in (BlockKind.CODE_FENCE, BlockKind.DATA_FENCE)
        patterns.append(r"\n[ \t]{0,16}" * is_fence + match_any(block.closers))
    if scope is Scope.LINE:
        patterns.append("\n")
    elif scope is Scope.PARAGRAPH:
        markers = match_any(context.grammar.call_starts)
        patterns.append(rf"\n[ \t\r]{{0,16}}(?:\n|{markers})|(?P<marker>{markers})")
    if not patterns:
        return None
    text = context.buffer.peek_consumed()
    body_index = max(len(text) - body_length, 0)
    return _compile_boundary("|".join(patterns)).search(text, body_index, partial=is_partial)
