"""The one parser behind streamed and non-streaming parsing: `feed` chunks, then `finish`.

Resuming the scanner costs more than most chunks are worth. So plain prose bypasses it, and the
chunks of a call are batched until one of them could end the call or its arguments are due.
"""

import re
from functools import cache

from .buffer import replace_surrogates
from .calls.builder import CallBuilder
from .calls.invalidation import build_invalid_suffix
from .calls.policy import MAX_CALL_LENGTH
from .events import Arguments, Event, Reason, Reasoning, Refusal, Text
from .fast_path.output import parse_valid_output
from .grammar import Grammar
from .options import Finish, ParseOptions
from .scanning.context import ScanContext
from .scanning.scanner import Scanner, State
from .tools import ToolIndex

# A streamed call sends its arguments after this many characters.
FLUSH_INTERVAL = 48
_WINDOW_LENGTH = 1 << 20
_DEFAULT_BATCH_LENGTH = 256
# A call that is over the limit sends nothing more.
_DISCARD_BATCH_LENGTH = 4096
_ANY_CLOSER = re.compile("[})>]")


@cache
def _compile_character(character: str) -> re.Pattern[str]:
    return re.compile(re.escape(character))


def wrap_text(chunk: str) -> list[Event]:
    """Return the events of text that is not parsed at all."""
    return [Text(replace_surrogates(chunk))] if chunk else []


def parse_complete(
    text: str, grammar: Grammar, tools: ToolIndex, options: ParseOptions, finish: Finish
) -> list[Event]:
    """Parse a finished output, in which no call needs to stream."""
    if options.uses_fast_paths and (events := parse_valid_output(text, grammar, tools, options)):
        return events
    options = options._replace(settings=options.settings.disable_streaming())
    return IncrementalParser(grammar, tools, options).finish(text, finish)


class IncrementalParser:
    def __init__(self, grammar: Grammar, tools: ToolIndex, options: ParseOptions) -> None:
        self._context = ScanContext(grammar, tools, options)
        self._scanner = Scanner(self._context)
        self._readers = self._scanner.run()
        self._prose_trigger: re.Pattern[str] | None = None
        self._text_type: type[Text] | type[Reasoning] = Text
        self._bypassed: list[str] = []  # prose that was emitted without the scanner
        self._batch: list[str] = []
        self._resume_pattern: re.Pattern[str] | None = None
        self._closing_text = ""
        self._remaining_batch_length = 0

    def feed(self, chunk: str) -> list[Event]:
        batch = self._batch
        if self._prose_trigger:
            if not chunk:  # a token that is part of a character
                return []
            is_joined = bool(batch)
            if is_joined:
                chunk = batch.pop() + chunk
            trigger = self._prose_trigger.search(chunk)
            if trigger is None:
                if not chunk.isascii():
                    chunk = replace_surrogates(chunk)
                self._bypassed.append(chunk)
                return [self._text_type(chunk)]
            if trigger.end() == len(chunk) and not is_joined:
                batch.append(chunk)  # the next character often shows that it is only prose
                return []
        batch.append(chunk)
        self._remaining_batch_length -= len(chunk)
        if self._remaining_batch_length > 0 and not (
            self._resume_pattern and self._resume_pattern.search(chunk) and self._may_close()
        ):
            return []
        self._resume_readers()
        if self._context.options.uses_fast_paths:
            self._update_resume_condition()
        return self._context.emitter.take_events()

    def finish(self, chunk: str = "", finish: Finish = Finish.UNKNOWN) -> list[Event]:
        """Read the last chunk, and emit all that is buffered."""
        self._batch.append(chunk)
        self._resume_readers(finish)
        return self._context.emitter.take_events()

    def get_open_call(self) -> CallBuilder | None:
        """Return the call that is being read, with all the text that has arrived."""
        if self._context.buffer.finish:
            return None
        self._resume_readers()
        call = self._scanner.open_call if self._scanner.state is State.CALL else None
        return call.builder if call and call.builder.name and not call.is_rejected else None

    def recover_from_error(self) -> list[Event]:
        """After an exception: invalidate a streamed call, and return all else as text."""
        buffer, emitter, call = self._context.buffer, self._context.emitter, self._scanner.open_call
        events = emitter.take_events()
        if call and call.is_streaming and self._scanner.state is State.CALL:
            builder = call.builder
            suffix = build_invalid_suffix(builder.arguments.get_sent_text(), builder.keys)
            offset, is_marked = builder.prefix.offset, builder.prefix.is_marked
            refusal = Refusal(Reason.UNREADABLE, "the parser failed", offset, True, is_marked)
            events += [Arguments(suffix), refusal]
        return events + wrap_text(
            "".join([emitter.get_buffered_text(), buffer.take_all(), *self._batch])
        )

    def _may_close(self) -> bool:
        """Whether the batch completes the text without which the open call cannot end."""
        text = self._closing_text
        return len(text) < 2 or text in self._context.buffer.text[-len(text) :] + "".join(
            self._batch
        )

    def _resume_readers(self, finish: Finish | None = None) -> None:
        """Run the scanner over all the text that has arrived."""
        buffer = self._context.buffer
        self._prose_trigger, self._remaining_batch_length = None, 0
        if buffer.finish:
            raise ValueError("the output has ended already")
        if self._bypassed:
            prose = "".join(self._bypassed)
            self._bypassed.clear()
            buffer.append_consumed(prose)
            self._context.emitter.record_emitted_prose(prose)
        text = "".join(self._batch)
        if len(text) > _WINDOW_LENGTH:
            text = self._read_all_but_last_window(text)
        buffer.append(text if text.isascii() else replace_surrogates(text), finish)
        self._batch.clear()
        next(self._readers, None)
        if not finish:
            self._scanner.flush()

    def _read_all_but_last_window(self, text: str) -> str:
        """Work in windows, so that no reader copies much more than it needs."""
        self._batch[:] = [text[i : i + _WINDOW_LENGTH] for i in range(0, len(text), _WINDOW_LENGTH)]
        while len(self._batch) > 1:
            self._context.buffer.append(replace_surrogates(self._batch.pop(0)))
            next(self._readers, None)
            self._scanner.flush()
        return self._batch[0]

    def _update_resume_condition(self) -> None:
        """Decide which chunks the scanner need not be resumed for."""
        context, scanner = self._context, self._scanner
        call = scanner.open_call
        if scanner.state is State.CALL and call and call.is_streaming:
            if not call.builder.has_all_arguments:
                length = FLUSH_INTERVAL if call.length <= MAX_CALL_LENGTH else _DISCARD_BATCH_LENGTH
                self._resume_pattern, self._remaining_batch_length = None, length
            return
        hold = context.options.settings.hold
        hold = _DEFAULT_BATCH_LENGTH if hold is None else hold
        if context.emitter.is_unbuffered:
            self._prose_trigger, self._text_type = context.prose_trigger, context.emitter.text_type
        if scanner.state is State.PREFIX and scanner.prefix_reader:
            if scanner.prefix_reader.expects_call:
                self._resume_pattern, self._closing_text = _ANY_CLOSER, ""
                self._remaining_batch_length = min(hold, _DEFAULT_BATCH_LENGTH) // 2
        elif scanner.state is not State.CALL or not call or call.builder.has_all_arguments:
            pass
        elif call.reader.closing_text and not call.is_rejected:
            self._closing_text = call.reader.closing_text
            self._resume_pattern = _compile_character(self._closing_text[-1])
            if context.buffer.text.find(self._closing_text, context.buffer.position) < 0:
                remaining = hold - call.length
                self._remaining_batch_length = remaining if remaining > 0 else FLUSH_INTERVAL
