"""Find the id under which the client and the host's own log know a request."""

import sys
from types import FrameType
from typing import Any

_MAX_FRAME_COUNT = 16
_MAX_ID_LENGTH = 128


def find_request_id(request: Any) -> str | None:
    """Call this from the parser's own stack. It is slow, so only for a log line or a capture.

    The host gives a parser only `request`, whose `request_id` ignores the `X-Request-Id` header
    and lacks the `chatcmpl-` prefix. The endpoint's frame holds the final id.
    """
    request_id = getattr(request, "request_id", None)
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_MAX_FRAME_COUNT):
        if frame is None:
            break
        if "request_id" in frame.f_code.co_varnames + frame.f_code.co_cellvars:
            variables = frame.f_locals
            if variables.get("request") is request and isinstance(variables.get("request_id"), str):
                request_id = variables["request_id"]
                break
        frame = frame.f_back
    return request_id[:_MAX_ID_LENGTH] if isinstance(request_id, str) else None
