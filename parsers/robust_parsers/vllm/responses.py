"""Keep a streamed call's fragments contiguous on /v1/responses.

That endpoint sends a delta's text before its calls, and text closes the open call. We postpone
text that follows a call's last fragment to the next step, but the final step has no next one: the
call would end truncated and not invalidated. So such a fragment is split off and sent first.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from . import host
from .messages import Fragment


def can_stream_calls(request: Any) -> bool:
    """Whether a call that is sent in fragments can be completed or invalidated for this request."""
    members = (
        member for tool in request.tools for member in getattr(tool, "tools", None) or [tool]
    )
    # vLLM closes the partial JSON of these itself, which would make an invalidated call valid.
    if any(tool.type in ("custom", "tool_search") for tool in members):
        return False
    endpoint = host.get_responses_endpoint()
    return endpoint is None or _send_fragments_first(endpoint)


@cache
def _send_fragments_first(endpoint: Any) -> bool:
    split: Callable[[Any], list[Any]] | None = getattr(endpoint, "split_delta", None)
    if split is None:
        return False

    def split_delta(delta: Any) -> list[Any]:
        return sorted(split(delta), key=lambda part: not _is_fragment(part))

    endpoint.split_delta = split_delta
    return True


def _is_fragment(delta: Any) -> bool:
    # Only ours, so that other parsers' deltas keep their order.
    return bool(delta.tool_calls) and isinstance(delta.tool_calls[0], Fragment)
