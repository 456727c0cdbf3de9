"""Select the outputs that were refused, repaired or differed, and pass them to the capture file."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar
from uuid import uuid4

from ..comparison import Difference
from ..core.events import Call, Event, Refusal
from ..core.grammar import compile_grammar
from ..core.options import Finish
from . import host
from .capture_file import CaptureFile
from .capture_line import encode_line
from .prefill import get_prefill
from .prompt import Opening
from .reply import ReplyParser
from .reports import CaptureOutcome, is_reported, record_capture
from .request_ids import find_request_id
from .requests import get_forced_name, is_forced

_FINISH_REASONS = {Finish.NORMAL: "stop", Finish.TRUNCATED: "length"}


class CapturingParser(ReplyParser):
    """Precedes the class that parses, and keeps each reply's input until its end."""

    capture_file: ClassVar[CaptureFile]
    reasoning_parser_name: ClassVar[str | None]
    served_model_name: ClassVar[str]
    is_shadow: ClassVar[bool]
    """If True, the owner calls `capture_reply` once it knows the difference."""

    _captured_events: Sequence[Event] = ()
    _is_streamed = False

    def parse(
        self,
        model_output: str,
        request: Any,
        enable_auto_tools: bool = False,
        model_output_token_ids: Sequence[int] = (),
    ) -> tuple[str | None, str | None, list[Any]]:
        result = super().parse(model_output, request, enable_auto_tools, model_output_token_ids)
        # Older hosts parse a streamed response again for its final event.
        if not self._is_streamed:
            self._captured_chunks, self._captured_ids = [model_output], list(model_output_token_ids)
            if not self.is_shadow:
                self.capture_reply(request)
        return result

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: Sequence[int],
        request: Any,
        prompt_token_ids: Sequence[int] | None = None,
        *,
        finished: bool,
    ) -> Any:
        if not self._is_streamed:
            self._is_streamed, self._captured_chunks, self._captured_ids = True, [], []
        self._captured_chunks.append(delta_text)
        self._captured_ids += delta_token_ids
        delta = super().parse_delta(
            delta_text, delta_token_ids, request, prompt_token_ids, finished=finished
        )
        if finished and not self.is_shadow:
            self.capture_reply(request)
        return delta

    def capture_reply(self, request: Any, difference: Difference | None = None) -> None:
        """Capture the latest reply if there is a reason to. Never raises."""
        try:
            reasons = _list_reasons(self._captured_events, difference)
            if reasons and self.capture_file.reserve_line(reasons[0]):
                fields = self._build_fields(request, reasons, difference)
                schemas = host.get_offered_tools(request) if request.tools else {}
                self.capture_file.submit_line(partial(encode_line, fields, schemas))
        except Exception as error:
            host.logger.error(
                "robust_%s failed to capture an output: %s", self.format.name, type(error).__name__
            )
            record_capture(self.format.name, CaptureOutcome.FAILED)

    def _record_events(self, events: Sequence[Event], request: Any) -> None:
        super()._record_events(events, request)
        self._captured_events = events

    def _build_fields(
        self, request: Any, reasons: list[str], difference: Difference | None
    ) -> dict[str, Any]:
        request_id = find_request_id(request)
        metadata = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "request_id": request_id,
            "model_name": self.served_model_name,
            "reasons": reasons,
            "difference": difference,
            "has_prefill": bool(get_prefill(request)),
        }
        # Only switches such as `enable_thinking`: any other value may be part of the prompt.
        template_arguments = getattr(request, "chat_template_kwargs", None) or {}
        switches = {key: value for key, value in template_arguments.items() if type(value) is bool}
        return {
            # A request may have several choices, and a client may reuse an id.
            "id": f"capture-{uuid4().hex[:16]}",
            "capture": metadata,
            "format": self.format.name,
            "output": "".join(self._captured_chunks),
            "chunks": self._captured_chunks if self._is_streamed else None,
            "finish_reason": _FINISH_REASONS.get(
                self._classify_finish(self._captured_ids, request)
            ),
            "tool_choice": _convert_tool_choice(request),
            "reasoning_parser": self.reasoning_parser_name,
            "prompt_suffix": self._get_open_reasoning_marker(),
            "chat_template_kwargs": switches or None,
        }

    def _get_open_reasoning_marker(self) -> str | None:
        if self._opening is not Opening.OPEN:
            return None
        grammar = self._profile.grammar if self._profile else compile_grammar(self.format)
        return next(iter(grammar.own_reasoning), None)


def _list_reasons(events: Sequence[Event], difference: Difference | None) -> list[str]:
    """The first reason selects the rate limit."""
    conditions = {
        "refused": any(type(event) is Refusal and is_reported(event) for event in events),
        "differed": difference not in (None, Difference.SAME),
        "repaired": any(type(event) is Call and event.repairs for event in events),
    }
    return [reason for reason, applies in conditions.items() if applies]


def _convert_tool_choice(request: Any) -> str | dict[str, Any] | None:
    """Return the choice of any endpoint as chat writes it."""
    choice = request.tool_choice
    if choice is None or isinstance(choice, str):
        return choice
    if name := get_forced_name(request):
        return {"type": "function", "function": {"name": name}}
    return "required" if is_forced(request) else "auto"
