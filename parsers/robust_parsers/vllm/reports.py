"""Counters on the host's /metrics, and log lines. Neither ever holds a model's text."""

import logging
import traceback
from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from typing import Any

from prometheus_client import Counter

from ..comparison import Difference
from ..core.events import Call, Event, Reason, Refusal, Repair
from .host import logger
from .request_ids import find_request_id


class CaptureOutcome(StrEnum):
    WRITTEN = "written"
    RATE_LIMITED = "rate_limited"
    TOO_LARGE = "too_large"
    FILE_FULL = "file_full"
    FAILED = "failed"


def _create_counter(name: str, description: str, label: str) -> Counter:
    # Not `vllm:`, since the host unregisters such names after plugins load.
    return Counter(f"robust_parsers_{name}", description, ["model_name", "format", label])


_CALLS = _create_counter("calls", "Tool calls, by outcome.", "outcome")
_REPAIRS = _create_counter("repairs", "Repairs made to tool calls.", "kind")
_INVALIDATED_CALLS = _create_counter(
    "invalidated_calls", "Refused tool calls that were partly streamed, by outcome.", "outcome"
)
_ERRORS = _create_counter("errors", "Exceptions inside the plugin, by component.", "kind")
_SHADOW_REPLIES = _create_counter(
    "shadow_replies", "Replies in shadow mode, by difference from the stock parser.", "kind"
)
_CAPTURES = _create_counter("captures", "Outputs selected for capture, by outcome.", "outcome")

_OUTCOMES = {
    Reason.CUT: "cut",
    Reason.UNREADABLE: "unreadable",
    Reason.TOO_DEEP: "unreadable",
    Reason.TOO_LONG: "unreadable",
    Reason.NEEDS_REPAIR: "unreadable",
    Reason.UNKNOWN_TOOL: "unknown_tool",
}
_REFUSAL_OUTCOMES = (*dict.fromkeys(_OUTCOMES.values()), "suppressed")
# A model that loops can write hundreds of bad calls in one reply.
MAX_LOG_LINES = 5

# A process serves one model.
_model_name = ""


@cache
def _get_series(counter: Counter, format: str, label: str) -> Counter:
    return counter.labels(_model_name, format, label)


def create_series(model_name: str, format: str, has_shadow: bool, has_capture: bool) -> None:
    """Create every series at zero, because `rate` misses the increment that creates one."""
    global _model_name
    _model_name = model_name
    _get_series.cache_clear()
    label_values: dict[Counter, Iterable[str]] = {
        _CALLS: ("clean", "repaired", *_REFUSAL_OUTCOMES),
        _REPAIRS: Repair,
        _INVALIDATED_CALLS: _REFUSAL_OUTCOMES,
        _ERRORS: ("parser", "shadow"),
        _SHADOW_REPLIES: Difference if has_shadow else (),
        _CAPTURES: CaptureOutcome if has_capture else (),
    }
    for counter, values in label_values.items():
        for value in values:
            _get_series(counter, format, str(value))


def is_reported(refusal: Refusal) -> bool:
    """False for unmarked text that only resembles a call, such as a JSON answer."""
    return refusal.marked or refusal.spoiled or refusal.reason in _OUTCOMES


def record_events(
    format: str, events: Iterable[Event], request: Any = None, is_shadow: bool = False
) -> None:
    """Count and log the outcomes of one reply."""
    refusal_count = 0
    for event in events:
        if type(event) is Call:
            outcome = "repaired" if event.repairs else "clean"
            _get_series(_CALLS, format, outcome if event.offered else "unknown_tool").inc()
            for repair in event.repairs:
                _get_series(_REPAIRS, format, repair.value).inc()
        elif type(event) is Refusal and is_reported(event):
            outcome = _OUTCOMES.get(event.reason, "suppressed")
            _get_series(_CALLS, format, outcome).inc()
            if event.spoiled:
                _get_series(_INVALIDATED_CALLS, format, outcome).inc()
            refusal_count += 1
            if refusal_count <= MAX_LOG_LINES:
                _log_refusal(_build_prefix(format, request, is_shadow), event)
    if refusal_count > MAX_LOG_LINES:
        logger.warning(
            "%s: %d more calls in this reply were refused",
            _build_prefix(format, request, is_shadow),
            refusal_count - MAX_LOG_LINES,
        )


def record_difference(format: str, difference: Difference, request: Any) -> None:
    _get_series(_SHADOW_REPLIES, format, difference.value).inc()
    if difference is not Difference.SAME:
        prefix = _build_prefix(format, request, is_shadow=True)
        logger.info("%s: the result differs from the stock parser's (%s)", prefix, difference.value)


def record_capture(format: str, outcome: CaptureOutcome) -> None:
    _get_series(_CAPTURES, format, outcome.value).inc()


def log_internal_error(format: str, error: Exception, request: Any = None) -> None:
    _get_series(_ERRORS, format, "parser").inc()
    _log_exception(_build_prefix(format, request), error, "passes the output on as text")


def log_shadow_error(format: str, error: Exception, request: Any) -> None:
    _get_series(_ERRORS, format, "shadow").inc()
    prefix = _build_prefix(format, request, is_shadow=True)
    _log_exception(prefix, error, "does not compare this reply")


def _build_prefix(format: str, request: Any, is_shadow: bool = False) -> str:
    prefix = f"robust_{format} (shadow)" if is_shadow else f"robust_{format}"
    request_id = find_request_id(request) if request is not None else None
    # A client chooses the id. `repr` escapes line breaks and terminal control characters.
    return f"{prefix}, request {request_id!r}" if request_id else prefix


def _log_refusal(prefix: str, refusal: Refusal) -> None:
    logger.log(
        logging.WARNING if refusal.reason in _OUTCOMES else logging.INFO,
        "%s: the call%s at character %d was %s (%s): %s",
        prefix,
        f" to {refusal.tool_name!r}" if refusal.tool_name else "",
        refusal.offset,
        "invalidated" if refusal.spoiled else "left as text",
        refusal.reason.value,
        refusal.detail,
    )


def _log_exception(prefix: str, error: Exception, consequence: str) -> None:
    # The exception's own message may quote the model.
    logger.error(
        "%s failed with %s and %s; please report this\n%s",
        prefix,
        type(error).__name__,
        consequence,
        "".join(traceback.format_tb(error.__traceback__)),
    )
