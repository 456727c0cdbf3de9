"""JSON as a reader writes it, and how much of it has been sent."""

from collections.abc import Callable

Write = Callable[[str], object]
DISCARD: Write = len
"""For a value that is read only to find its end. No function is cheaper to call."""

# Small strings take far more memory than their text.
PIECES_PER_BLOCK = 512


class ArgumentBuffer:
    __slots__ = ("_blocks", "_pieces", "_sent_count")

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._blocks: list[str] = []
        self._sent_count = 0  # of blocks

    def write(self, text: str) -> None:
        self._pieces.append(text)
        if len(self._pieces) > PIECES_PER_BLOCK:
            self._join_pieces()

    def get_text(self) -> str:
        return "".join(self._blocks + self._pieces)

    def get_sent_text(self) -> str:
        return "".join(self._blocks[: self._sent_count])

    def take_unsent(self) -> str:
        self._join_pieces()
        text = "".join(self._blocks[self._sent_count :])
        self._sent_count = len(self._blocks)
        return text

    def discard_unsent(self) -> None:
        """Forget what is unsent, except for the opening brace."""
        self._pieces.clear()
        self._blocks[self._sent_count :] = [] if self._sent_count else ["{"]

    def _join_pieces(self) -> None:
        self._blocks.append("".join(self._pieces))
        self._pieces.clear()
