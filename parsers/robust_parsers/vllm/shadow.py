"""Answer with the stock parser, run ours on the same input, and count how the results differ."""

from collections.abc import Sequence
from typing import Any, ClassVar

from ..comparison import Result, ResultBuilder, classify_difference, convert_result
from ..core.events import Event
from .capture import CapturingParser
from .reply import ReplyParser
from .reports import log_shadow_error, record_difference, record_events
from .requests import get_forced_name
from .special_tokens import track_exposure


class UnservedParser(ReplyParser):
    """Precedes our class where no client receives its result."""

    counts_invocations = False  # the stock parser counts them

    def _record_events(self, events: Sequence[Event], request: Any) -> None:
        record_events(self.format.name, events, request, is_shadow=True)


class _StreamComparison:
    def __init__(self, parser: Any) -> None:
        self.parser = parser
        self.ours = ResultBuilder()
        self.stock = ResultBuilder()


class ShadowParser:
    """Precedes the stock composed class. Each method returns what that class returned.

    The attributes have a prefix, because they share an instance with the stock parser's.
    """

    shadow_class: ClassVar[Any]

    _shadow_prompt_ids: Sequence[int] | None = None
    _shadow_stream: _StreamComparison | None = None
    _shadow_is_streamed = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._shadow_arguments = (args, kwargs)

    def adjust_request(self, request: Any) -> Any:
        return track_exposure(request, super().adjust_request)  # type: ignore[misc]

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._shadow_prompt_ids = prompt_token_ids
        if set_prompt := getattr(super(), "set_prompt_token_ids", None):  # older hosts have none
            set_prompt(prompt_token_ids)

    def parse(self, model_output: str, request: Any, *args: Any, **kwargs: Any) -> Any:
        stock_result = super().parse(model_output, request, *args, **kwargs)  # type: ignore[misc]
        try:
            # Older hosts parse a streamed response again for its final event.
            if not self._shadow_is_streamed and (parser := self._create_shadow_parser(request)):
                our_result = parser.parse(model_output, request, *args, **kwargs)
                results = convert_result(*our_result), convert_result(*stock_result)
                self._compare_results(parser, request, *results)
        except Exception as error:
            log_shadow_error(self.shadow_class.format.name, error, request)
        return stock_result

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: Sequence[int],
        request: Any,
        prompt_token_ids: Sequence[int] | None = None,
        *,
        finished: bool,
    ) -> Any:
        # The stock parser gets the original ids, and ours a copy that it cannot have modified.
        arguments = (delta_text, list(delta_token_ids), request, prompt_token_ids)
        stock_delta = super().parse_delta(  # type: ignore[misc]
            delta_text, delta_token_ids, request, prompt_token_ids, finished=finished
        )
        try:
            if not self._shadow_is_streamed:
                self._shadow_is_streamed = True
                if parser := self._create_shadow_parser(request):
                    self._shadow_stream = _StreamComparison(parser)
            if stream := self._shadow_stream:
                stream.stock.add_delta(stock_delta)
                stream.ours.add_delta(stream.parser.parse_delta(*arguments, finished=finished))
                if finished:
                    self._shadow_stream = None
                    results = stream.ours.build_result(), stream.stock.build_result()
                    self._compare_results(stream.parser, request, *results)
        except Exception as error:
            self._shadow_stream = None
            log_shadow_error(self.shadow_class.format.name, error, request)
        return stock_delta

    def _create_shadow_parser(self, request: Any) -> Any:
        """Return None if there is nothing to compare for `request`."""
        has_work = request.tools or self.shadow_class.reasoning_parser_cls
        if not has_work or _expects_bare_arguments(getattr(self, "tool_parser", None), request):
            return None
        args, kwargs = self._shadow_arguments
        parser = self.shadow_class(*args, **kwargs)
        if self._shadow_prompt_ids is not None:
            parser.set_prompt_token_ids(self._shadow_prompt_ids)
        return parser

    def _compare_results(self, parser: Any, request: Any, ours: Result, stock: Result) -> None:
        difference = classify_difference(ours, stock)
        record_difference(self.shadow_class.format.name, difference, request)
        if isinstance(parser, CapturingParser):
            parser.capture_reply(request, difference)


def _expects_bare_arguments(stock_tool_parser: Any, request: Any) -> bool:
    """Whether the stock set-up forces a named tool's arguments alone, which ours never does."""
    is_named = get_forced_name(request) is not None
    return is_named and getattr(stock_tool_parser, "supports_required_and_named", False)
