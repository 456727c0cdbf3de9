"""Count `reasoning_tokens`. Some endpoints ask on every step, with all the ids so far."""

from collections.abc import Sequence

from .reasoning import ReasoningProfile

# White space may precede the start marker.
_MAX_START_INDEX = 4


class ReasoningTokenCounter:
    def __init__(self, profile: ReasoningProfile, starts_in_reasoning: bool) -> None:
        self._profile = profile
        self._is_open = starts_in_reasoning and profile.counts_without_start
        self._scanned_length = 0
        self._final_count: int | None = None

    def count_tokens(self, token_ids: Sequence[int], has_calls: bool) -> int:
        """`token_ids` extends the sequence of the previous call."""
        profile = self._profile
        if self._final_count is not None:
            return self._final_count
        if not (profile.counts_tokens and token_ids):
            return 0
        if profile.start_id is None or profile.end_id is None:
            return int(profile.stock_parser.count_reasoning_tokens(token_ids))
        head = list(token_ids[:_MAX_START_INDEX])
        has_start = profile.start_id in head
        if not (has_start or self._is_open):
            return 0
        start = head.index(profile.start_id) + 1 if has_start else 0
        # Text before the start marker is reasoning if the block is open already.
        skipped_count = int(has_start) if self._is_open else start
        try:
            end = token_ids.index(profile.end_id, max(start, self._scanned_length))
        except ValueError:
            self._scanned_length = len(token_ids)
            return max(self._find_implicit_end(token_ids, has_calls) - skipped_count, 0)
        self._final_count = end - skipped_count
        return self._final_count

    def _find_implicit_end(self, token_ids: Sequence[int], has_calls: bool) -> int:
        if has_calls:
            for index, id in enumerate(token_ids):
                if id in self._profile.call_start_ids:
                    return index
        return len(token_ids) - (token_ids[-1] in self._profile.uncounted_ids)
