"""Tell from the prompt whether the output starts inside reasoning."""

from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from typing import Any

from ..core.grammar import Grammar
from .reasoning import ReasoningProfile

# Enough tokens for a marker that is not a token itself, with a label and white space.
_TAIL_LENGTH = 8
# A template may write the first words of the reasoning, in up to this many tokens.
_PREAMBLE_LENGTH = 32


class Opening(Enum):
    OPEN = (True, "the prompt leaves a reasoning block open")
    ASSUMED = (True, "the prompt does not say, and the reasoning parser assumes an open block")
    UNDECIDED = (False, "the output may open a block")
    CLOSED = (False, "the prompt has closed the block, or thinking is switched off")

    def __init__(self, is_open: bool, description: str) -> None:
        self.is_open = is_open


def classify_opening(
    prompt_token_ids: Sequence[int] | None,
    tokenizer: Any,
    grammar: Grammar,
    profile: ReasoningProfile | None,
    prefill: str = "",
    output: str = "",
) -> Opening:
    """`output` is as much of the output as is known."""
    if prefill and (opening := _classify_prefill(prefill, grammar)):
        return opening
    if prompt_token_ids:
        tail = tuple(prompt_token_ids[-_TAIL_LENGTH:])
        if opening := _classify_tail(tail, tokenizer, grammar, profile.label if profile else ""):
            return opening
    if profile is None:
        return Opening.UNDECIDED
    is_closed = False
    if prompt_token_ids:
        is_closed = profile.stock_parser.is_reasoning_end(prompt_token_ids)
    if profile.assumes_reasoning and not is_closed:
        # Older hosts pass no prompt when not streaming. A missed call is the lesser error.
        if not prompt_token_ids or profile.start_id in prompt_token_ids[-_PREAMBLE_LENGTH:]:
            return Opening.OPEN
        return Opening.ASSUMED
    if profile.accepts_missing_start and _has_lone_end_marker(output, grammar):
        return Opening.OPEN
    if profile.label and not is_closed and _starts_with_label(output, profile.label):
        return Opening.OPEN
    return Opening.CLOSED if is_closed else Opening.UNDECIDED


@lru_cache(maxsize=1024)
def _classify_tail(
    token_ids: tuple[int, ...], tokenizer: Any, grammar: Grammar, label: str
) -> Opening | None:
    tail = tokenizer.decode(list(token_ids), skip_special_tokens=False).rstrip()
    for start, ends in grammar.own_reasoning.items():
        if tail.endswith((start, start + label.rstrip())):
            return Opening.OPEN
        if tail.endswith(ends):
            return Opening.CLOSED
    return None


def _has_lone_end_marker(output: str, grammar: Grammar) -> bool:
    """Whether an end marker precedes every start marker and every call."""
    ends = grammar.own_reasoning_ends
    offset = min((output.find(end) for end in ends if end in output), default=None)
    starts = [*grammar.own_reasoning, *grammar.call_starts]
    return offset is not None and all(output.find(start, 0, offset) < 0 for start in starts)


def _starts_with_label(output: str, label: str) -> bool:
    return output == label.rstrip() or output.startswith(label)


def _classify_prefill(prefill: str, grammar: Grammar) -> Opening | None:
    for start, ends in grammar.own_reasoning.items():
        if prefill.lstrip().startswith(start):
            return Opening.CLOSED if any(end in prefill for end in ends) else Opening.OPEN
    return None
