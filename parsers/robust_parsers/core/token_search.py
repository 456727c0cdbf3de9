"""Find the first of a set of tokens in a long text."""

import re
from collections.abc import Iterable

from .buffer import match_any


class TokenSearch:
    def __init__(self, tokens: Iterable[str]) -> None:
        rests_by_first: dict[str, list[str]] = {}
        for token in filter(None, tokens):
            rests_by_first.setdefault(token[0], []).append(token[1:])
        # `find` is the fastest search, and next a pattern that starts with one literal character.
        self._searches = [
            (first, re.compile(re.escape(first) + ("" if "" in rests else match_any(rests))).search)
            for first, rests in rests_by_first.items()
        ]

    def find(self, text: str) -> int:
        """Return the index of the first token, or -1."""
        first_index = -1
        for character, search in self._searches:
            index = text.find(character, 0, None if first_index < 0 else first_index)
            if index >= 0 and (match := search(text, index)):
                index = match.start()
                first_index = index if first_index < 0 else min(index, first_index)
        return first_index
