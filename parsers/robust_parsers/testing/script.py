"""Encode the text to replay in a message, independently of the chat template."""

import re
from typing import NamedTuple

FINAL_ANSWER = "Done."
"""The reply to a prompt that contains no unanswered replay request."""

# The API server merges tokens that queue up. This pause gives about one token per delta.
_DEFAULT_PAUSE = 0.002
# Hexadecimal, since no template or client escapes it or parses it as a control token.
_REQUEST = re.compile(r"REPLAY:(\d{1,7}):((?:[0-9a-f]{2})*):")
_TURN_ENDS = ("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "[/INST]", "</s>", "<end_of_turn>")


class Script(NamedTuple):
    text: str
    pause: float


def replay_message(text: str, *, pause: float = _DEFAULT_PAUSE) -> str:
    """Return the content of a user message or tool result that makes the server output `text`.

    `pause` is the time between tokens, in seconds. Concurrent requests share the longest one.
    """
    if not 0 <= pause < 10:
        raise ValueError(f"pause must be at least 0 and under 10 seconds, not {pause}")
    return f"REPLAY:{round(pause * 1e6)}:{text.encode().hex()}:"


def find_script(prompt: str, end_of_sequence: str) -> Script | None:
    """Return the replay request in the prompt's last turn, or None."""
    requests = list(_REQUEST.finditer(prompt))
    if not requests:
        return None
    last = requests[-1]
    turn_end_count = sum(prompt.count(end, last.end()) for end in {*_TURN_ENDS, end_of_sequence})
    # One turn end is the request's own. A second means that it has been answered.
    if turn_end_count > 1:
        return None
    return Script(bytes.fromhex(last[2]).decode(errors="replace"), int(last[1]) / 1e6)
