"""Parse one reply with the core, through the methods of the host's `Parser`."""

from collections.abc import Sequence
from time import monotonic
from typing import Any, ClassVar

from ..core.buffer import replace_surrogates
from ..core.events import Call, Event, Reasoning, Text
from ..core.grammar import Grammar
from ..core.options import Finish
from ..core.parser import IncrementalParser, wrap_text
from ..core.settings import Settings
from ..formats.spec import CallId, Format
from . import host, messages, requests
from .assumed_reasoning import AssumedReasoningParser
from .deltas import DeltaWriter, create_call_id
from .filters import EventFilter, SpecialTokenFilter, apply_filters
from .finish import classify_finish
from .metrics import add_invocations, defer_invocations
from .plain_reply import is_plain_reply
from .plan import ParsePlan, create_plan
from .prompt import Opening, classify_opening
from .reasoning import ReasoningProfile
from .reports import log_internal_error, record_events
from .responses import can_stream_calls
from .special_tokens import NO_TOKENS, get_exposed_tokens
from .usage import ReasoningTokenCounter

# While a call is buffered, every so many steps send an empty delta, lest the client time out.
KEEP_ALIVE_STEPS = 32
KEEP_ALIVE_SECONDS = 1.0  # the same limit for a slow model
_INVOCATION_BATCH_SIZE = 256


class _PassThrough:
    """Takes the place of the core where a stream is not parsed."""

    feed = staticmethod(wrap_text)

    def finish(self, chunk: str, finish: Finish) -> list[Event]:
        return wrap_text(chunk)

    def recover_from_error(self) -> list[Event]:
        return []


_PASS_THROUGH = _PassThrough()


class ReplyParser:
    format: Format
    settings: ClassVar[Settings]
    model_name: ClassVar[str | None] = None
    counts_invocations: ClassVar[bool] = False
    """False where the host calls us through its own layer, which counts them."""

    _profile: ReasoningProfile | None = None
    _prompt_token_ids: Sequence[int] | None = None
    _history_call_count: int | None = None
    _opening: Opening | None = None
    _has_calls = False
    _step_count = 0
    _keep_alive_deadline: float
    _token_counter: ReasoningTokenCounter | None = None

    def __init__(self, tokenizer: Any, tools: Any = None, *args: Any, **kwargs: Any) -> None:
        self.model_tokenizer = tokenizer
        self._model_config = kwargs.get("model_config")
        self._writer: DeltaWriter | None = None
        self._token_ids: list[int] = []

    def __del__(self) -> None:
        # The host does not tell a parser that the client has disconnected.
        if self._step_count and self._is_counting:
            defer_invocations(self._request, self._step_count, self._call_step_count)

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._prompt_token_ids = prompt_token_ids

    def set_history_tool_call_count(self, count: int) -> None:
        self._history_call_count = count

    def parse(
        self,
        model_output: str,
        request: Any,
        enable_auto_tools: bool = False,
        model_output_token_ids: Sequence[int] = (),
    ) -> tuple[str | None, str | None, list[Any]]:
        format = self.format
        # Older hosts parse a streamed response again, with no ids, for its final event.
        token_ids = model_output_token_ids or self._token_ids
        try:
            if self._profile is None and is_plain_reply(
                model_output, request, format, self.model_tokenizer, self.settings
            ):
                if enable_auto_tools and self.counts_invocations:
                    add_invocations(request, "non_streaming", 1, 0)
                return None, replace_surrogates(model_output), []
            events = self._parse_complete(model_output, token_ids, request, enable_auto_tools)
        except Exception as error:
            log_internal_error(format.name, error, request)
            events = wrap_text(model_output)
        reasoning, texts = [], []
        calls: list[Any] = []
        for event in events:
            if type(event) is Text:
                texts.append(event.text)
            elif type(event) is Call:
                index = self._count_history_calls(request) + len(calls)
                id = create_call_id(format, event.name, index)
                calls.append(
                    messages.build_function_call(
                        id, name=event.name, arguments=event.arguments_json
                    )
                )
            elif type(event) is Reasoning:
                reasoning.append(event.text)
        self._record_events(events, request)
        self._has_calls, self._token_counter = bool(calls), None
        if enable_auto_tools and self._is_invocation_counted(request):
            add_invocations(request, "non_streaming", 1, int(bool(calls)))
        return "".join(reasoning) or None, "".join(texts) or None, calls

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: Sequence[int],
        request: Any,
        prompt_token_ids: Sequence[int] | None = None,
        *,
        finished: bool,
    ) -> Any:
        writer = self._writer
        if writer is None:
            delta_text = self._start_stream(request, prompt_token_ids, delta_text)
            writer = self._writer = self._create_writer(request)
        self._token_ids += delta_token_ids
        self._step_count += 1
        if not self._watched_ids.isdisjoint(delta_token_ids):
            self._observe_tokens(delta_token_ids, finished)
        if finished:
            return self._finish_stream(writer, delta_text)
        try:
            events = self._parser.feed(delta_text)
        except Exception as error:
            events = self._recover_from_error(error)
        if events or writer.postponed:
            if self._filters:
                events = apply_filters(self._filters, events, False)
            delta = writer.build_delta(events)
            if delta is not None and delta.tool_calls:
                self._call_step_count += 1
                # A call that streams needs no empty deltas.
                self._silent_steps = 0
                self._keep_alive_deadline = monotonic() + KEEP_ALIVE_SECONDS
            if self._step_count >= _INVOCATION_BATCH_SIZE:
                self._flush_invocations()
            return delta
        self._silent_steps += 1
        if self._silent_steps % KEEP_ALIVE_STEPS and monotonic() < self._keep_alive_deadline:
            return None
        self._keep_alive_deadline = monotonic() + KEEP_ALIVE_SECONDS
        return host.DeltaMessage()

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        if self._profile is None:
            return 0
        if self._token_counter is None:
            opening = self._opening or classify_opening(
                self._prompt_token_ids, self.model_tokenizer, self._profile.grammar, self._profile
            )
            self._token_counter = ReasoningTokenCounter(self._profile, opening.is_open)
        return self._token_counter.count_tokens(token_ids, self._has_calls)

    def _parse_complete(
        self, text: str, token_ids: Sequence[int], request: Any, allows_calls: bool
    ) -> list[Event]:
        plan = self._create_plan(request, text, allows_calls, self.settings)
        if plan is None:
            return wrap_text(text)
        events = plan.parse_valid(text) or plan.scan_complete(
            text, self._classify_finish(token_ids, request)
        )
        filters = plan.create_filters(is_streaming=False)
        for event in events:
            if type(event) is Text or type(event) is Reasoning:
                if tokens := self._find_exposed_tokens(text, token_ids, request, plan.grammar):
                    filters.insert(0, SpecialTokenFilter(tokens))
                break
        return apply_filters(filters, events, True) if filters else events

    def _find_exposed_tokens(
        self, text: str, token_ids: Sequence[int], request: Any, grammar: Grammar
    ) -> set[str]:
        exposed = get_exposed_tokens(request, self.model_tokenizer, grammar)
        if exposed.find_prefix(text) < 0:
            return set()
        has_end_token = self._classify_finish(token_ids, request) is Finish.NORMAL
        return exposed.find_texts(token_ids[:-1] if has_end_token else token_ids)

    def _start_stream(self, request: Any, prompt_token_ids: Sequence[int] | None, text: str) -> str:
        """Return the first chunk to parse, given the `text` of the first delta."""
        if prompt_token_ids is not None:
            self._prompt_token_ids = prompt_token_ids
        self._request = request
        self._token_ids = []
        self._token_counter, self._has_calls = None, False
        self._silent_steps = self._call_step_count = 0
        self._keep_alive_deadline = monotonic() + KEEP_ALIVE_SECONDS
        self._parser: IncrementalParser | AssumedReasoningParser | _PassThrough = _PASS_THROUGH
        self._filters: list[EventFilter] = []
        self._special_token_filter: SpecialTokenFilter | None = None
        self._exposed_tokens = NO_TOKENS
        self._watched_ids: frozenset[int] = NO_TOKENS.ids
        self._is_counting = self._is_invocation_counted(request)
        self._awaits_reasoning_end = False
        try:
            return self._create_parser(request, text) + text
        except Exception as error:
            log_internal_error(self.format.name, error, request)
            return text

    def _create_writer(self, request: Any) -> DeltaWriter:
        includes_reasoning = getattr(request, "include_reasoning", True) if self._profile else True
        return DeltaWriter(self.format, self._count_history_calls(request), includes_reasoning)

    def _create_parser(self, request: Any, first_text: str) -> str:
        """Return the text that precedes the output."""
        profile, settings = self._profile, self.settings
        if type(request) is host.ResponsesRequest and request.tools:
            settings = settings if can_stream_calls(request) else settings.disable_streaming()
        plan = self._create_plan(request, first_text, True, settings)
        if plan is None:
            return ""
        self._filters = plan.create_filters(is_streaming=True)
        self._exposed_tokens = get_exposed_tokens(request, self.model_tokenizer, plan.grammar)
        self._watched_ids = self._exposed_tokens.ids
        if profile and profile.boundary_ids and plan.opening is not Opening.CLOSED:
            # The host invokes a tool parser only after the reasoning.
            self._awaits_reasoning_end, self._is_counting = self._is_counting, False
            self._watched_ids = self._watched_ids | profile.boundary_ids
        self._parser = plan.create_parser()
        return plan.open_call

    def _observe_tokens(self, token_ids: Sequence[int], is_last: bool) -> None:
        profile, exposed = self._profile, self._exposed_tokens
        if self._awaits_reasoning_end and profile and profile.boundary_ids.intersection(token_ids):
            self._is_counting, self._awaits_reasoning_end, self._step_count = True, False, 1
            self._watched_ids = exposed.ids
        if is_last and self._classify_finish(self._token_ids, self._request) is Finish.NORMAL:
            token_ids = token_ids[:-1]  # the end token has no text
        for token in exposed.find_texts(token_ids):
            if self._special_token_filter is None:
                self._special_token_filter = SpecialTokenFilter(set())
                self._filters.insert(0, self._special_token_filter)
            self._special_token_filter.add_token(token)

    def _finish_stream(self, writer: DeltaWriter, text: str) -> Any:
        finish = self._classify_finish(self._token_ids, self._request)
        try:
            events = self._parser.finish(text, finish)
        except Exception as error:
            events = self._recover_from_error(error)
        delta = writer.build_delta(apply_filters(self._filters, events, True), is_last=True)
        # Only now, because /derender replays a stream's earlier chunks many times.
        self._record_events(writer.outcomes, self._request)
        if delta is not None and delta.tool_calls:
            self._call_step_count += 1
        self._has_calls = any(type(outcome) is Call for outcome in writer.outcomes)
        self._flush_invocations()
        self._writer = None
        return delta

    def _record_events(self, events: Sequence[Event], request: Any) -> None:
        record_events(self.format.name, events, request)

    def _recover_from_error(self, error: Exception) -> list[Event]:
        """Stop parsing this stream, and pass the rest of it through as text."""
        log_internal_error(self.format.name, error, self._request)
        parser, self._parser = self._parser, _PASS_THROUGH
        return parser.recover_from_error()

    def _create_plan(
        self, request: Any, output: str, allows_calls: bool, settings: Settings
    ) -> ParsePlan | None:
        """Return None if there is nothing to parse."""
        has_tools = allows_calls and requests.are_tools_enabled(request)
        if not (has_tools or self._profile):
            return None
        plan = create_plan(
            self.format,
            settings,
            self._profile,
            self.model_tokenizer,
            request,
            has_tools,
            self._prompt_token_ids,
            output,
        )
        self._opening = plan.opening
        return plan

    def _classify_finish(self, token_ids: Sequence[int], request: Any) -> Finish:
        model = self._model_config or self.model_name
        try:
            return classify_finish(token_ids, request, self.model_tokenizer, model)
        except Exception as error:
            log_internal_error(self.format.name, error, request)
            return Finish.TRUNCATED

    def _count_history_calls(self, request: Any) -> int:
        if self.format.call_id is not CallId.INDEXED:
            return 0
        if self._history_call_count is None:
            self._history_call_count = requests.count_history_calls(request)
        return self._history_call_count

    def _is_invocation_counted(self, request: Any) -> bool:
        """Whether the host's own layer would invoke the tool parser for `request`."""
        if self._profile and not self._profile.is_engine_based and request.tool_choice == "none":
            return False
        return self.counts_invocations

    def _flush_invocations(self) -> None:
        if self._is_counting:
            add_invocations(self._request, "streaming", self._step_count, self._call_step_count)
        self._step_count = self._call_step_count = 0
