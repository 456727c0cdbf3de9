"""Add to the host's `tool_call_parser_invocations_total` in batches.

The host's own layer looks up the labels for every delta, which costs more than parsing it.
"""

import asyncio
import sys
from functools import lru_cache
from typing import Any

from . import host

_MODULE_NAME = f"{host.NAME}.parser.metrics"


@lru_cache(maxsize=64)
def _get_series(counter: Any, model_name: str, mode: str, outcome: str, request_type: str) -> Any:
    return counter.labels(
        model_name=model_name, mode=mode, outcome=outcome, request_type=request_type
    )


def add_invocations(request: Any, mode: str, total_count: int, call_count: int) -> None:
    """Count `total_count` invocations, of which `call_count` returned a call."""
    module: Any = sys.modules.get(_MODULE_NAME)
    # The server creates the counter after plugins load.
    counter = getattr(module, "_tool_call_parser_invocations", None)
    if counter is None:
        return
    request_type = "responses" if type(request) is host.ResponsesRequest else "chat_completions"
    model_name, other_count = module._model_name, total_count - call_count
    if call_count:
        _get_series(counter, model_name, mode, "tool_call", request_type).inc(call_count)
    if other_count > 0:
        _get_series(counter, model_name, mode, "no_tool_call", request_type).inc(other_count)


def defer_invocations(request: Any, total_count: int, call_count: int) -> None:
    """Count streamed invocations from a finalizer, which may run while a metric's lock is held."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        add_invocations(request, "streaming", total_count, call_count)
    else:
        loop.call_soon(add_invocations, request, "streaming", total_count, call_count)
