"""Take one call from its body to its outcome: streamed or buffered, accepted or refused."""

from typing import Any

from ..buffer import Reader
from ..calls.builder import CallBuilder, CallPrefix, Marker
from ..calls.emitter import DeferredCall
from ..calls.invalidation import build_invalid_suffix
from ..calls.policy import (
    ACCEPT,
    MAX_CALL_LENGTH,
    UNLIMITED,
    Defer,
    Reject,
    Verdict,
    check_call,
    is_invalidation_key,
)
from ..calls.sentences import is_in_sentence
from ..errors import MalformedError, ParseError
from ..events import Arguments, Call, CallStart, Reason, Refusal
from ..options import Finish
from ..readers.head import CallHead
from ..readers.registry import READERS
from .blocks import Block, BlockKind
from .boundary import Scope, find_boundary
from .context import ScanContext
from .recovery import IN_JSON_STRING, skip_failed_call

# A marked call in a string that never closes stands only if it ends the turn.
_IN_STRING = Defer(0, *IN_JSON_STRING, needs_normal_end=True)
_TOO_LONG = "the call is over 16 MiB long"
# Text refused for these reasons is prose. A broken call is not, so it does not cost its neighbours.
_PROSE_REASONS = (None, Reason.DEFINITION, Reason.ILLUSTRATION, Reason.QUOTED)


class OpenCall:
    def __init__(
        self, context: ScanContext, prefix: CallPrefix, head: CallHead, verdict: Verdict
    ) -> None:
        self._context = context
        self._head = head
        self._verdict = verdict
        self._start = context.buffer.offset
        self.builder = CallBuilder(prefix, context.tools)
        self.reader = READERS[head.body](
            context.buffer,
            self.builder,
            head.syntax,
            context.grammar,
            context.options,
            head.first_key,
        )
        self.is_streaming = False
        self._checked_key_count = 0
        self._has_passed_boundary = False
        self._boundary: Any = None  # where the text of a refused call ends, if its value overran

    @property
    def length(self) -> int:
        """Characters of the body that have been read."""
        return self._context.buffer.offset - self._start

    @property
    def is_rejected(self) -> bool:
        """Whether this can only be text. It is still read, to find its end and to say why."""
        call = self.builder
        is_unknown = bool(call.name) and not (call.is_offered or call.prefix.is_marked)
        return is_unknown or isinstance(self._verdict, Reject)

    def read(self) -> Reader[ParseError | None]:
        """Read the call and emit it. If it is no call, emit nothing and return the error."""
        try:
            if self._head.name:
                self.builder.set_name(self._head.name)
            yield from self.reader.read()
            self._accept()
        except ParseError as error:
            return error
        return None

    def flush(self) -> None:
        """Emit what need not be buffered, now that the reader waits for more text."""
        if self.length > MAX_CALL_LENGTH:
            self.builder.arguments.discard_unsent()
        elif self.is_streaming or self._can_stream():
            self._send_arguments("")
            return
        if self.is_rejected and not (self._has_passed_boundary or self._context.buffer.may_rewind):
            boundary = self._find_boundary(is_partial=True)
            if boundary is None or not boundary[0]:
                self._context.emit_text(is_prose=False)
            else:
                self._has_passed_boundary = not boundary.partial

    def refuse(self, error: ParseError) -> Reason | None:
        """Invalidate the call if it streams, or would with smaller chunks. Else its text stays."""
        context, call = self._context, self.builder
        reason, detail = error.reason, error.detail
        if not (call.prefix.is_marked or call.is_offered or reason is Reason.UNKNOWN_TOOL):
            reason = None
        if self.length > MAX_CALL_LENGTH:
            reason, detail = Reason.TOO_LONG, _TOO_LONG
            call.arguments.discard_unsent()
        is_invalidated = self.is_streaming or self._can_stream()
        if is_invalidated:
            self._send_arguments(build_invalid_suffix(call.arguments.get_text(), call.keys))
            context.buffer.discard_consumed()
        context.emitter.record_failed_call()
        if self.reader.may_have_overrun and context.buffer.can_rewind():
            self._boundary = self._find_boundary()
        if self._boundary and reason is Reason.CUT:
            reason, detail = Reason.UNREADABLE, "a value does not end within its line or block"
        prefix = call.prefix
        is_explained = context.options.explains_unmarked or not isinstance(self._verdict, Reject)
        if is_invalidated or (reason and (prefix.is_marked or is_explained)):
            detail = detail if reason else "it has keys that no call has"
            refusal = Refusal(
                reason or Reason.UNREADABLE, detail, prefix.offset, is_invalidated, prefix.is_marked
            )
            refusal.tool_name = call.name if call.is_offered else ""
            context.emitter.emit(refusal)
        return reason

    def recover(self, reason: Reason | None) -> Reader[None]:
        """Emit the text of the refused call, up to where other text resumes."""
        context, buffer, emitter = self._context, self._context.buffer, self._context.emitter
        if context.blocks.reasoning:
            emitter.reject_deferred()
        if boundary := self._boundary:
            buffer.rewind(buffer.offset - len(boundary.string) + boundary.start())
        context.emit_text(is_prose=False)
        if boundary:
            emitter.add_prose_length(UNLIMITED)
            if boundary.lastgroup == "marker" and not context.blocks.quote:
                context.blocks.push(Block(BlockKind.CODE_SPAN, buffer.offset, ("\n",), _IN_STRING))
            return
        if reason in _PROSE_REASONS:
            emitter.add_prose_length(buffer.offset - self.builder.prefix.offset)
        yield from skip_failed_call(context, self.reader, reason)
        context.emit_text(is_prose=False)

    def _accept(self) -> None:
        context, call, verdict = self._context, self.builder, self._verdict
        if self.length > MAX_CALL_LENGTH:
            raise ParseError(Reason.TOO_LONG, _TOO_LONG)
        arguments = call.arguments.get_text() + "}"
        check_call(call, arguments, verdict, context.options)
        reasoning = context.blocks.reasoning
        may_have_overrun = bool(call.repairs) and self.reader.may_have_overrun
        if reasoning and may_have_overrun and any(end in arguments for end in reasoning.closers):
            raise MalformedError("a repaired value runs past the end of the reasoning")
        event = Call(call.name, arguments, frozenset(call.repairs), call.is_offered)
        if isinstance(verdict, Defer):
            if self.reader.stray_text:
                raise MalformedError("there is text between its arguments")
            prefix, end_offset = call.prefix, context.buffer.offset
            text = context.buffer.take_consumed()
            context.emitter.defer_call(
                DeferredCall(event, text, prefix.offset, end_offset, prefix.is_marked, verdict)
            )
        else:
            if self.is_streaming:
                self._send_arguments("}")
            context.emitter.emit_call(event)
            context.buffer.discard_consumed()
            context.emitter.emit_text(self.reader.stray_text, is_prose=False)

    def _may_be_mention(self) -> bool:
        """Whether the marker may be part of a sentence about calls."""
        prefix = self.builder.prefix
        is_inline = not (prefix.is_multiline or prefix.has_no_preceding_prose)
        return self.reader.may_be_mention or (is_inline and is_in_sentence(prefix.lookbehind))

    def _can_stream(self) -> bool:
        hold, call = self._context.options.settings.hold, self.builder
        if hold is None or self.length <= hold or self._verdict is not ACCEPT:
            return False
        # A call that could not be invalidated stays buffered.
        for key in call.keys[self._checked_key_count :]:
            if is_invalidation_key(call, key):
                return not self._may_be_mention()
            self._checked_key_count += 1
        return False

    def _send_arguments(self, suffix: str) -> None:
        emitter = self._context.emitter
        if not self.is_streaming:
            self.is_streaming = True
            emitter.start_call(CallStart(self.builder.name))
        if text := self.builder.arguments.take_unsent() + suffix:
            emitter.emit(Arguments(text))

    def _find_boundary(self, is_partial: bool = False) -> Any:
        return find_boundary(self._context, self._select_scope(), self.length, is_partial)

    def _select_scope(self) -> Scope:
        buffer, call = self._context.buffer, self.builder
        is_at_limit = buffer.finish is Finish.TRUNCATED and buffer.is_at_eof()
        if self.is_streaming or (is_at_limit and call.is_offered and not self.is_rejected):
            return Scope.REASONING
        if call.prefix.marker is Marker.EXPLICIT and self._may_be_mention():
            return Scope.LINE
        is_certain = call.prefix.is_marked or (call.is_offered and self._verdict is ACCEPT)
        return Scope.BLOCK if is_certain else Scope.PARAGRAPH
