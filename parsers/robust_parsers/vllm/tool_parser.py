"""The `ToolParser` that the host registers. One class serves every format.

It always adjusts the request. It parses only where `parser.py` cannot own the composed `Parser`,
and then receives neither the prompt nor the reasoning.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.settings import Settings
from ..formats.spec import Format
from . import host, requests
from .family import resolve_format
from .reply import ReplyParser
from .stock import get_stock_setup


class RobustToolParser(host.ToolParser):  # type: ignore[misc]
    format: Format
    """The declaration on the class. On an instance, the tokenizer has completed it."""
    settings: ClassVar[Settings]
    reply_parser_class: ClassVar[type[ReplyParser]]

    # Gives us `finish_streaming`, and spares the host from keeping the text so far.
    engine_based_streaming = True
    # vLLM's own reader of forced calls makes no repairs, and returns truncated calls.
    supports_required_and_named = False

    _stream: ReplyParser | None = None
    _request: Any = None

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        # Tools are read from the request, and only once a call needs them.
        super().__init__(tokenizer)
        self.format, family_name = resolve_format(self.format, tokenizer)
        self._stock = get_stock_setup(family_name, self.format.structural_tag, tokenizer)
        self.structural_tag_model = self._stock.structural_tag_model
        self.default_tool_strict_level = self._stock.default_strict_level

    def get_structural_tag(self, request: Any, **options: Any) -> Any:
        if self.structural_tag_model is None:
            return None
        return self._stock.parser.get_structural_tag(request, **options)

    def adjust_request(self, request: Any) -> Any:
        requests.adjust_request(request, self.format, self.model_tokenizer, self._stock)
        return request

    def extract_tool_calls(self, model_output: str, request: Any) -> Any:
        parser = self._create_reply_parser()
        _, content, calls = parser.parse(model_output, request, enable_auto_tools=True)
        return host.ExtractedToolCallInformation(
            # Before 0.30 vLLM ignores our content unless this is set, and would keep a header.
            tools_called=bool(calls) or (content or "") != model_output,
            tool_calls=[host.ToolCall(id=call.id, function=call) for call in calls],
            content=content,
        )

    def extract_tool_calls_streaming(
        self,
        previous_text: str,
        current_text: str,
        delta_text: str,
        previous_token_ids: Sequence[int],
        current_token_ids: Sequence[int],
        delta_token_ids: Sequence[int],
        request: Any,
    ) -> Any:
        if self._stream is None:
            self._stream, self._request = self._create_reply_parser(), request
        return self._stream.parse_delta(delta_text, delta_token_ids, request, finished=False)

    def finish_streaming(self) -> Any:
        stream, self._stream = self._stream, None
        return stream.parse_delta("", (), self._request, finished=True) if stream else None

    def _create_reply_parser(self) -> ReplyParser:
        parser = self.reply_parser_class(self.model_tokenizer)
        parser.format = self.format
        return parser


def create_tool_parser_class(format: Format, settings: Settings) -> type[RobustToolParser]:
    prefix = f"Robust{format.name.title().replace('_', '').replace('-', '')}"
    configuration = {"format": format, "settings": settings, "__module__": __name__}
    attributes = configuration | {
        "reply_parser_class": type(f"{prefix}ReplyParser", (ReplyParser,), configuration),
        "structural_tag_model": format.structural_tag,
    }
    return type(f"{prefix}ToolParser", (RobustToolParser,), attributes)
