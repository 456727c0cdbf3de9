"""Walk the output, and hand each token to the part of the scanner that it concerns."""

import re
from enum import Enum

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, Lookahead, Reader
from ..calls.builder import CallPrefix, Marker
from ..calls.policy import UNLIMITED, Reject
from ..calls.sentences import is_in_sentence
from ..events import Reason, Refusal
from ..grammar import LINE_STARTS, QUOTED_CALL_START
from ..options import Finish, Mode
from ..readers.head import CallHead
from ..readers.header import HeaderReader
from ..readers.json_call import OBJECT_START
from ..templates import NAME
from .blocks import MAX_PROSE_AFTER_FENCE, Block, BlockKind
from .call import OpenCall
from .context import NOT_WHITESPACE, ScanContext
from .markdown import Fence, MarkdownScanner
from .prefix import PrefixReader
from .reasoning import ReasoningScanner
from .recovery import skip_balanced
from .suffix import SuffixScanner
from .verdicts import add_position_repairs, judge_position

_TRUNCATED_HEADER = Lookahead(
    rf"(?:{NAME})?(?:\[[\w\[\]]{{0,96}}+|<[^>\n{EOF}]{{0,160}}+)?{WS}{EOF}"
)
_QUOTED_NAME = Lookahead(rf'{re.escape(QUOTED_CALL_START)}: ?"({NAME})"')


class State(Enum):
    TEXT = "between calls"
    PREFIX = "in the markers and the header before a body"
    CALL = "in a call's body"
    RECOVERY = "in the rest of a refused call, which is emitted as text"


class Scanner:
    def __init__(self, context: ScanContext) -> None:
        self.state = State.TEXT
        self.open_call: OpenCall | None = None
        self.prefix_reader: PrefixReader | None = None
        self._context = context
        self._markdown = MarkdownScanner(context)
        self._reasoning = ReasoningScanner(context)
        self._suffix = SuffixScanner(context)
        self._headers = HeaderReader(context.buffer, context.grammar, context.tools)
        # The emitter's rejection count when the open data fence became a call's wrapper, if it did.
        self._fence_rejection_count: int | None = None

    def run(self) -> Reader[None]:
        context = self._context
        if context.options.mode is Mode.NO_CALLS:
            yield from self._reasoning.scan_without_calls()
        else:
            yield from self._scan_output()
        context.emitter.close(is_truncated=context.buffer.finish is Finish.TRUNCATED)

    def flush(self) -> None:
        """Emit what need not be buffered, now that the scanner waits for more text."""
        if self.state is State.CALL and self.open_call:
            self.open_call.flush()
        elif self.state is State.RECOVERY:
            self._context.emit_text(is_prose=False)

    def _scan_output(self) -> Reader[None]:
        context, buffer, grammar = self._context, self._context.buffer, self._context.grammar
        if grammar.first_text_header and (
            yield from buffer.consume_match(grammar.first_text_header)
        ):
            buffer.discard_consumed()
        is_line_start = False
        while True:
            if context.emitter.prose_length:
                self._suffix.stop()
            trigger = self._select_trigger(is_line_start)
            character = yield from context.emit_until(trigger)
            if character == EOF:
                return
            is_certain = trigger is NOT_WHITESPACE or character == "`"
            if not (is_certain or (yield from self._confirm_trigger())):
                context.emit_text(1)
                continue
            is_line_start = (
                character in LINE_STARTS
                and grammar.has_line_start_calls
                and not context.blocks.quote
            )
            offset = buffer.offset
            is_handled = not is_line_start and (yield from self._scan_character(character))
            if not is_handled and buffer.offset == offset:
                context.emit_text(1)

    def _select_trigger(self, is_line_start: bool) -> re.Pattern[str]:
        context, grammar = self._context, self._context.grammar
        prose_length, quote = context.emitter.prose_length, context.blocks.quote
        if is_line_start or not prose_length or (quote and quote.kind is BlockKind.QUOTATION):
            return NOT_WHITESPACE
        if quote:
            return grammar.compile_quoted_trigger(quote.closers)
        is_near = prose_length <= (context.options.settings.chatter or 0)
        return grammar.trigger_pattern if is_near else grammar.far_trigger_pattern

    def _confirm_trigger(self) -> Reader[bool]:
        """A trigger also matches where a chunk ends early, or where prose has since grown long."""
        context, buffer = self._context, self._context.buffer
        character = buffer.text[buffer.position]
        token = yield from context.peek_token()
        while character in "{[" and buffer.position + 1 == len(buffer.text):
            yield
        is_possible = token is not None or character in "{[~<>" + LINE_STARTS
        trigger = self._select_trigger(is_line_start=False)
        return is_possible and trigger.match(buffer.text, buffer.position) is not None

    def _scan_character(self, character: str) -> Reader[bool]:
        """Scan from a trigger. Return True if a block ended, even though nothing was consumed."""
        context, suffix = self._context, self._suffix
        if suffix.previous and (yield from suffix.read_punctuation(character)):
            return True
        token = yield from context.peek_token()
        kind = token.lastgroup if token else None
        if token and (yield from self._reasoning.read_marker(token)):
            suffix.stop()
        elif token and (yield from suffix.read_token(token)):
            pass
        elif token and kind == "text_header":
            yield from self._skip_text_headers(token)
        elif quote := context.blocks.quote:
            return (yield from self._scan_quoted(quote, character, token))
        elif token and kind == "ticks":
            yield from self._scan_ticks(token)
        elif token and kind == "tool_result":
            yield from self._markdown.open_tool_result(token[0])
        elif character == ">" and not token and context.buffer.is_at_line_start():
            self._markdown.open_block_quote()
        else:
            yield from self._scan_call(token)
        return False

    def _skip_text_headers(self, token: re.Match[str] | None) -> Reader[None]:
        """Discard the tokens that frame text, and keep the texts on their two sides apart."""
        context, buffer = self._context, self._context.buffer
        is_joined = context.emitter.prose_length and not buffer.get_lookbehind()[-1].isspace()
        while token and token.lastgroup == "text_header":
            context.discard_text(len(token[0]))
            character = yield from buffer.peek_character()
            is_joined = is_joined and character != EOF
            token = yield from context.peek_token()
        context.emitter.emit_text("\n" if is_joined else "")

    def _scan_quoted(
        self, quote: Block, character: str, token: re.Match[str] | None
    ) -> Reader[bool]:
        context = self._context
        is_marker = token is not None and token[0] in context.grammar.call_starts
        if self._suffix.previous and (is_marker or character == "{"):
            yield from self._scan_call(token)
        elif (yield from self._markdown.read_block_end(quote, character)):
            return True
        elif token and is_marker:
            yield from self._scan_call(token)
        elif character == "{" and context.options.explains_unmarked:
            name = yield from context.buffer.peek_match(_QUOTED_NAME)
            if name and name[1] in context.tools.tools:
                context.emitter.emit(Refusal(*quote.kind.reject(), context.buffer.offset))
        return False

    def _scan_ticks(self, token: re.Match[str]) -> Reader[None]:
        context, ticks = self._context, token[0]
        data_fence = context.blocks.data_fence
        fence = (yield from self._markdown.peek_fence()) if len(ticks) > 2 else None
        if fence and self._suffix.read_inner_fence(fence):
            return
        if (
            data_fence
            and fence
            and ticks.startswith(data_fence.closers)
            and not fence.is_only_opener
        ):
            context.blocks.pop()
            context.buffer.position += len(ticks)
            if self._fence_rejection_count == context.emitter.rejection_count:
                context.emitter.emit_closing_fence(context.buffer.take_consumed())
            context.emit_text()
            self._fence_rejection_count = None
        elif fence and fence.opens and fence.is_data:
            self._close_data_fence()
            yield from self._scan_call(token)
        elif fence and fence.opens:
            context.emit_text(fence.length)
            self._markdown.open_fence(fence)
        elif ticks[0] == "`":
            self._markdown.open_code_span(ticks)

    def _close_data_fence(self) -> None:
        if self._context.blocks.data_fence:
            self._context.blocks.pop()
            self._fence_rejection_count = None

    def _scan_call(self, token: re.Match[str] | None) -> Reader[None]:
        """Read a prefix, and the call after it if there is one. Either may be absent."""
        context = self._context
        outer_fence = context.blocks.data_fence
        reader = self.prefix_reader = PrefixReader(context, self._markdown, self._suffix.previous)
        self.state = State.PREFIX
        prefix = yield from reader.read(token)
        head = yield from self._headers.read(prefix, reader.header_token)
        self.state = State.TEXT
        if head is None:
            yield from self._scan_missing_call(prefix, reader.inner_fence, reader.header_token)
            return
        yield from self._read_call(add_position_repairs(context, prefix, head), head)
        if context.blocks.data_fence is not outer_fence and context.emitter.last_call_accepted:
            self._fence_rejection_count = context.emitter.rejection_count

    def _read_call(self, prefix: CallPrefix, head: CallHead) -> Reader[None]:
        context, quote = self._context, self._context.blocks.quote
        if prefix.marker is Marker.EXPLICIT and not quote:
            self._markdown.open_quotation(prefix.lookbehind)
        verdict = yield from judge_position(context, prefix, head)
        if isinstance(verdict, Reject) and context.blocks.quote:
            if prefix.is_marked or context.options.explains_unmarked:
                context.emitter.emit(Refusal(*verdict, prefix.offset, marked=prefix.is_marked))
            context.emit_text(int(context.buffer.text[context.buffer.position] == "{"))
            context.emitter.add_prose_length(0 if context.emitter.last_deferred else UNLIMITED)
            return
        self._suffix.start(prefix)
        call = self.open_call = OpenCall(context, prefix, head, verdict)
        self.state = State.CALL
        if error := (yield from call.read()):
            reason = call.refuse(error)
            self.state = State.RECOVERY
            yield from call.recover(reason)
        self.state, self.open_call = State.TEXT, None

    def _scan_missing_call(
        self, prefix: CallPrefix, inner_fence: Fence | None, header_token: str
    ) -> Reader[None]:
        """Emit a prefix that no call follows, and skip the ordinary JSON that it may open."""
        context, buffer, previous = self._context, self._context.buffer, self._suffix.previous
        character, is_explicit = buffer.text[buffer.position], prefix.marker is Marker.EXPLICIT
        if character == EOF and previous and previous.has_open_tag and prefix.has_open_tag:
            context.emit_wrapper(0)  # an opening tag in place of the closing one
            return
        if is_explicit and prefix.marker_token in context.grammar.ambiguous_markers:
            buffer.rewind(prefix.offset + 1)  # a real marker may overlap this one
            context.emit_text()
            return
        if is_explicit:
            buffer.position += len(header_token)
            yield from self._explain_marker(prefix, bool(header_token))
        if prefix.is_multiline:
            self._markdown.end_quoted_line()
        opens_section = is_explicit and prefix.marker_token in context.grammar.sections
        if opens_section and not (
            context.blocks or header_token or is_in_sentence(prefix.lookbehind)
        ):
            context.emitter.defer_opener(buffer.take_consumed(), MAX_PROSE_AFTER_FENCE)
        context.emit_text()
        if inner_fence:
            if inner_fence.is_data:
                self._close_data_fence()
            self._markdown.open_fence(inner_fence)
        elif context.blocks.quote:
            pass
        elif prefix.bracket_count and (character in "\"'{" or character.isdigit()):
            yield from skip_balanced(context, prefix.bracket_count)
        elif character == "{" and (yield from buffer.peek_match(OBJECT_START)):
            context.emit_text(1)
            yield from skip_balanced(context, 1)

    def _explain_marker(self, prefix: CallPrefix, has_header: bool) -> Reader[None]:
        """Report a marker that no call follows, unless it stands in a sentence."""
        context, buffer = self._context, self._context.buffer
        ends_line = prefix.is_multiline or buffer.is_at_line_start()
        if block := context.blocks.quote or context.blocks.reasoning:
            is_suppressed = ends_line and block.kind is BlockKind.BLOCK_QUOTE
            refusal = block.kind.reject() if is_suppressed else None
        elif not (prefix.is_adjacent or has_header or ends_line):
            refusal = None
        elif (yield from buffer.peek_match(_TRUNCATED_HEADER)):
            refusal = Reject(Reason.CUT, "the output ends after a marker")
        elif ends_line or prefix.lookbehind.isspace():
            refusal = Reject(Reason.UNREADABLE, "no call follows the marker")
        else:
            refusal = None
        if refusal:
            context.emitter.emit(Refusal(*refusal, prefix.offset, marked=True))
