"""A window on the output as it arrives, for readers that are generators.

A reader yields when it needs text that has not arrived. It looks ahead only through `peek_match`,
which waits until no later text could change the match, so results do not depend on chunking.
"""

import re
from collections.abc import Callable, Generator, Iterable
from functools import cached_property
from typing import Any, TypeVar

from .options import Finish

T = TypeVar("T")
Reader = Generator[None, None, T]

# Follows the last character. Lone surrogates are replaced on input, so no text holds this one.
EOF = "\ud800"
# As long as the furthest that a pattern tests for "this many more characters have arrived".
_PADDING = EOF * 4
MAX_LOOKBEHIND = 32
MAX_LOOKAHEAD = 4096
WHITESPACE = re.compile(r"\s*", re.ASCII)
# Bounded, so that a look-ahead never reads a long run of white space twice.
BOUNDED_WHITESPACE = r"\s{0,64}+"
# A letter of any alphabet, a digit or an underscore.
WORD_CHARACTER = rf"[^\x00-/:-@\[-^`{{-\x7f{EOF}]"
NEVER = "(?!)"

# Rewinds and failed fast paths may each reread the output this often, which keeps time linear.
_MAX_REREADS = 8
_FREE_REREAD_LENGTH = 1 << 14
_SURROGATE = re.compile("[\ud800-\udfff]")


def replace_surrogates(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


def match_any(tokens: Iterable[str]) -> str:
    """Return a pattern for the longest of the literal `tokens`."""
    ordered = sorted(set(tokens), key=lambda token: (-len(token), token))
    return f"(?:{'|'.join(map(re.escape, ordered))})" if ordered else NEVER


class Lookahead:
    """A pattern shorter than `MAX_LOOKAHEAD`. It is compiled on first use."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    @cached_property
    def match(self) -> Callable[..., re.Match[str] | None]:
        return re.compile(self.pattern, re.ASCII).match

    @cached_property
    def reaches_end(self) -> Callable[..., Any]:
        """Fails on every path, so a partial match means that some path ran out of text."""
        import regex  # slow to import, and non-streaming parsing never needs it

        return regex.compile(f"(?:{self.pattern})(*FAIL)", regex.ASCII).match


class InputBuffer:
    """Readers match `text` at `position`, and advance `position` over what they consume."""

    __slots__ = (
        "_context",
        "_earlier",
        "_failed_length",
        "_furthest_offset",
        "_reread_length",
        "_taken",
        "base",
        "finish",
        "may_rewind",
        "position",
        "text",
    )

    def __init__(self, text: str = "", finish: Finish | None = None) -> None:
        self.text = text + _PADDING if finish else text
        self.position = 0
        self.base = 0  # the window's offset in the output
        self.finish = finish  # None until the output has ended
        self.may_rewind = False  # while True, the consumed text must not be taken
        self._taken = 0
        self._earlier: list[str] = []  # consumed, not yet taken, and no longer in the window
        self._context = ""  # the look-behind of `_earlier`
        self._reread_length = 0
        self._furthest_offset = 0
        self._failed_length = 0

    @property
    def offset(self) -> int:
        return self.base + self.position

    def append(self, chunk: str, finish: Finish | None = None) -> None:
        text, position, taken = self.text, self.position, self._taken
        if position > taken:
            if not self._earlier:
                self._context = text[max(taken - MAX_LOOKBEHIND, 0) : taken]
            self._earlier.append(text[taken:position])
        if position > MAX_LOOKBEHIND:
            text = text[position - MAX_LOOKBEHIND :]
            self.base += position - MAX_LOOKBEHIND
            self.position = MAX_LOOKBEHIND
        self._taken = self.position
        self.text = f"{text}{chunk}{_PADDING}" if finish else text + chunk
        self.finish = finish

    def append_consumed(self, text: str) -> None:
        """Account for text that was emitted without the readers, while nothing was buffered."""
        self.append(text)
        self._taken = self.position = len(self.text)

    def take_consumed(self) -> str:
        """Remove and return the text consumed since the last call."""
        self.may_rewind = False
        text = self.text[self._taken : self.position]
        self._taken = self.position
        if self._earlier:
            text = "".join([*self._earlier, text])
            self._earlier.clear()
        return text

    def peek_consumed(self) -> str:
        return "".join([*self._earlier, self.text[self._taken : self.position]])

    def take_all(self) -> str:
        self.position = len(self.text)
        return self.take_consumed().rstrip(EOF)

    def discard_consumed(self) -> None:
        self._taken = self.position
        self._earlier.clear()

    def can_rewind(self) -> bool:
        """Whether a reader may still read far ahead with the intent to `rewind`."""
        return self._reread_length <= _MAX_REREADS * self._furthest_offset + _FREE_REREAD_LENGTH

    def announce_rewind(self) -> None:
        """Say that `rewind` may return to the cursor after a wait."""
        self.may_rewind = True

    def rewind(self, offset: int) -> None:
        """Move the cursor to `offset`, which must be in text that has not been taken."""
        self.may_rewind = False
        self._furthest_offset = max(self._furthest_offset, self.offset)
        self._reread_length += max(self.offset - offset, 0)
        if self._earlier and offset < self.base + self._taken:
            restored = "".join([self._context, *self._earlier])
            self._earlier.clear()
            self.text = restored + self.text[self._taken :]
            self.base += self._taken - len(restored)
            self._taken = len(self._context)
        self.position = offset - self.base

    def can_speculate(self) -> bool:
        """Whether a fast path, which may read the whole window before it fails, may be tried."""
        return self._failed_length <= _MAX_REREADS * (self.base + len(self.text))

    def record_failed_speculation(self, length: int) -> None:
        self._failed_length += length

    def get_lookbehind(self) -> str:
        """Return the last few characters consumed, after a newline if they open the output."""
        if self.position >= MAX_LOOKBEHIND:
            return self.text[self.position - MAX_LOOKBEHIND : self.position]
        return "\n" + self.text[: self.position]

    def is_at_eof(self) -> bool:
        return self.text.startswith(EOF, self.position)

    def is_at_line_start(self) -> bool:
        return self.get_lookbehind().rstrip(" \t").endswith("\n")

    def peek_character(self) -> Reader[str]:
        while self.position == len(self.text):
            yield
        return self.text[self.position]

    def peek_match(self, lookahead: Lookahead, distance: int = 0) -> Reader[re.Match[str] | None]:
        """Match `distance` characters after the cursor, which must have arrived already."""
        while (
            not self.finish
            and len(self.text) - self.position - distance < MAX_LOOKAHEAD
            and lookahead.reaches_end(self.text, self.position + distance, None, False, True)
        ):
            yield
        return lookahead.match(self.text, self.position + distance)

    def consume_match(self, lookahead: Lookahead) -> Reader[re.Match[str] | None]:
        match = yield from self.peek_match(lookahead)
        if match:
            self.position = match.end()
        return match

    def consume_run(self, characters: re.Pattern[str]) -> Reader[str]:
        """Consume a run of any length. Afterwards `text[position]` is the character after it."""
        parts: list[str] = []
        while True:
            match = characters.match(self.text, self.position)
            assert match is not None
            self.position = match.end()
            if self.position < len(self.text):
                return "".join([*parts, match[0]]) if parts else match[0]
            parts.append(match[0])
            yield

    def consume_until(self, trigger: re.Pattern[str]) -> Reader[str]:
        """Consume the text before the next match of `trigger`, and return the character there."""
        while not (match := trigger.search(self.text, self.position)):
            self.position = len(self.text)
            yield
        self.position = match.start()
        return self.text[self.position]


def run_to_completion(reader: Reader[T]) -> T:
    """Run a reader on a buffer that has ended, where it never has to wait."""
    try:
        next(reader)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise AssertionError("a reader waited for text after the end of the output")
