"""Turn text and calls into events, in order, and buffer the calls that later text may reject.

From the first deferred call on, everything is appended to a queue, because the order must be kept.
Later text resolves the whole queue at once:

| Entry           | If the calls are accepted   | If they are rejected          |
|-----------------|-----------------------------|-------------------------------|
| `DeferredCall`  | its `Call`                  | a `Refusal` and its own text  |
| `_Wrapper`      | dropped                     | text                          |
| `_Opener`       | dropped if a call follows   | text                          |
| `_ReasoningEnd` | later text is content       | later text is content         |
| `str`           | text                        | text                          |
"""

from typing import NamedTuple

from ..events import Call, Event, Reason, Reasoning, Refusal, Text
from .policy import UNLIMITED, Defer, Reject
from .sentences import ends_like_call, explain_trailing_prose
from .writer import EventWriter

_RECENT_PROSE_LENGTH = 256
_BEFORE_MARKED_CALL = Reject(Reason.ILLUSTRATION, "a marked call follows it")


class DeferredCall(NamedTuple):
    call: Call
    text: str
    offset: int
    end_offset: int
    is_marked: bool
    verdict: Defer


class _Wrapper(NamedTuple):
    """Text that is dropped if the call before it is accepted."""

    text: str


class _Opener(NamedTuple):
    """Text that is dropped if a call follows."""

    text: str


class _ReasoningEnd(NamedTuple):
    text: str = ""


class EventEmitter(EventWriter):
    def __init__(self) -> None:
        super().__init__()
        self.prose_length = 0
        """Characters since the last call, without the white space at both ends."""
        self.recent_prose = ""
        self._has_failed_calls = False
        self.last_call_accepted = False
        """Whether the latest thing that resembled a call is one, or still may be."""
        self.rejection_count = 0
        self.first_deferred: DeferredCall | None = None
        self.last_deferred: DeferredCall | None = None
        self._pending: list[DeferredCall | _Wrapper | _Opener | _ReasoningEnd | str] = []
        self._max_prose_length = UNLIMITED
        self._has_pending_drafts = False
        self._trailing_whitespace_length = 0

    @property
    def is_unbuffered(self) -> bool:
        """Whether text would be emitted at once."""
        is_reasoning = self.text_type is Reasoning
        return not self._pending and (is_reasoning or self._buffered_whitespace is None)

    @property
    def is_at_start(self) -> bool:
        """Whether only white space has been taken."""
        return not (self.prose_length or self.has_calls or self._has_failed_calls or self._pending)

    def emit_text(self, text: str, is_prose: bool = True) -> None:
        if not text:
            return
        if is_prose:
            self._count_prose(text)
        if self._pending:
            self._pending.append(text)
            self.add_prose_length(0)
        else:
            self._send_text(text)

    def record_emitted_prose(self, text: str) -> None:
        """Account for prose that was emitted without this object, while `is_unbuffered`."""
        self._count_prose(text)
        if self.text_type is Text:
            self._last_character = text[-1]

    def add_prose_length(self, length: int) -> None:
        """Count text that has been emitted already, and has turned out to be prose."""
        self.prose_length += length
        if self.prose_length > self._max_prose_length:
            self.reject_deferred()

    def reset_prose(self, length: int = 0) -> None:
        self.prose_length, self.recent_prose = length, ""

    def emit_wrapper(self, text: str) -> None:
        """Take a tag, fence or separator that is text only if the call before it is."""
        if not self.last_call_accepted:
            self.emit_text(text, is_prose=False)
        elif self._pending:
            self._pending.append(_Wrapper(text))
        else:
            self._drop_inner_whitespace()

    def emit_closing_fence(self, text: str) -> None:
        """Take the end of a fence whose start was a call's wrapper."""
        self.last_call_accepted = True
        self.emit_wrapper(text)

    def defer_opener(self, text: str, max_prose_length: int) -> None:
        """Buffer a section's start token, which is a wrapper if a call follows soon."""
        self._pending.append(_Opener(text))
        self._max_prose_length = min(self._max_prose_length, self.prose_length + max_prose_length)

    def end_reasoning(self) -> None:
        """Deferred calls stay deferred: they stand if nothing else follows."""
        self._has_pending_drafts = self.last_deferred is not None
        self._pending.append(_ReasoningEnd())
        if not self._has_pending_drafts:
            self._resolve_pending(None)

    def reject_drafts(self) -> None:
        """A call after the reasoning shows that the calls inside it were drafts."""
        if self._has_pending_drafts:
            self.reject_deferred()

    def prepare_for_marked_call(self) -> None:
        """Unmarked calls shortly before a marked one were drafts of it."""
        self.reject_drafts()
        if self.last_deferred and not self.last_deferred.is_marked:
            self._resolve_pending(_BEFORE_MARKED_CALL, keeps_marked=True)

    def prepare_for_certain_call(self) -> None:
        if self.last_deferred:
            self._resolve_pending(None, drops_openers=True)
        self.reset_prose()  # even if this one fails, the next in its block follows no prose

    def start_call(self, event: Event) -> None:
        """Emit a call, or the start of a streamed one."""
        if self._pending:
            self._resolve_pending(None, drops_openers=True)
        self._send_call(event)

    def emit_call(self, call: Call) -> None:
        self.start_call(call)
        self.last_call_accepted = True
        self.reset_prose()

    def defer_call(self, deferred: DeferredCall) -> None:
        self._pending.append(deferred)
        self.first_deferred = self.first_deferred or deferred
        self.last_deferred = deferred
        self._max_prose_length = deferred.verdict.max_trailing_prose
        self.last_call_accepted = True
        self.reset_prose()

    def record_failed_call(self) -> None:
        self._has_failed_calls, self.last_call_accepted = True, False

    def accept_deferred(self) -> None:
        self._resolve_pending(None)

    def reject_deferred(self, rejection: Reject | None = None) -> None:
        """Emit the deferred calls as text. The default reason is their verdict's."""
        if last := self.last_deferred:
            self._resolve_pending(rejection or Reject(last.verdict.reason, last.verdict.detail))
        elif self._pending:
            self._resolve_pending(None)

    def close(self, is_truncated: bool) -> None:
        if self.last_deferred and self._is_quoted(self.last_deferred.verdict, is_truncated):
            self.reject_deferred()
        elif detail := self._explain_trailing_prose():
            self._resolve_pending(Reject(Reason.ILLUSTRATION, detail), keeps_marked=True)
        self.accept_deferred()
        self._flush_whitespace()

    def get_buffered_text(self) -> str:
        pending = [entry if isinstance(entry, str) else entry.text for entry in self._pending]
        return "".join([*(self._buffered_whitespace or []), *pending])

    def _is_quoted(self, verdict: Defer, is_truncated: bool) -> bool:
        """Whether the end of the output shows that the deferred calls are quoted, or may be."""
        if verdict.may_be_in_value:
            return ends_like_call(self.recent_prose) or (is_truncated and self.prose_length > 0)
        return verdict.needs_normal_end and is_truncated

    def _explain_trailing_prose(self) -> str:
        last = self.last_deferred
        return (
            explain_trailing_prose(self.recent_prose) if last and last.verdict.follows_prose else ""
        )

    def _resolve_pending(
        self, rejection: Reject | None, keeps_marked: bool = False, drops_openers: bool = False
    ) -> None:
        """Emit all that is buffered. `rejection` says why its calls are text, if they are."""
        pending, self._pending = self._pending, []
        self.first_deferred = self.last_deferred = None
        self._max_prose_length, self._has_pending_drafts = UNLIMITED, False
        for entry in pending:
            if isinstance(entry, str):
                self._send_text(entry)
            elif isinstance(entry, _Wrapper):
                if self.last_call_accepted:
                    self._drop_inner_whitespace()
                else:
                    self._send_text(entry.text)
            elif isinstance(entry, _Opener):
                if not drops_openers:
                    self._send_text(entry.text)
            elif isinstance(entry, _ReasoningEnd):
                self._start_content()
            elif rejection is None or (keeps_marked and entry.is_marked):
                self._send_call(entry.call)
                self.last_call_accepted = True
            else:
                name = entry.call.name if entry.call.offered else ""
                self.emit(Refusal(*rejection, entry.offset, False, entry.is_marked, name))
                self._send_text(entry.text)
                self.prose_length += len(entry.text)
                self.rejection_count += 1
                self.last_call_accepted = False

    def _count_prose(self, text: str) -> None:
        self.recent_prose = (self.recent_prose + text)[-_RECENT_PROSE_LENGTH:]
        if not self.prose_length:
            text, self._trailing_whitespace_length = text.lstrip(), 0
        if length := len(text.rstrip()):
            self.prose_length += self._trailing_whitespace_length + length
            self._trailing_whitespace_length = len(text) - length
        else:
            self._trailing_whitespace_length += len(text)
