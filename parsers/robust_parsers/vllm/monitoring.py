"""Add shadow mode and capture to a parser class at start-up, so that they cost nothing when off."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ..core.settings import PREFIX, MonitoringSettings
from ..formats.registry import get_stock_name
from . import host
from .capture import CapturingParser
from .capture_file import CaptureFile
from .family import resolve_format
from .reply import ReplyParser
from .reports import create_series
from .shadow import ShadowParser, UnservedParser

# Every endpoint asks for its parser, and all must share one writer and its rate limit.
_open_capture_file = cache(CaptureFile)


class Monitoring:
    """For one call of the host's `get_parser`, with the `arguments` that `endpoint` passed."""

    def __init__(
        self,
        tool_class: Any,
        endpoint: Any,
        arguments: dict[str, Any],
        get_host_parser: Callable[..., Any],
    ) -> None:
        # `robust-parsers compare` may inherit a server's variables, and must still run our parser.
        is_serving = endpoint is not None or arguments.get("model_name") is not None
        self._settings = _load_settings() if is_serving else MonitoringSettings()
        self._tool_class = tool_class
        self._arguments = arguments
        self._get_host_parser = get_host_parser
        self.is_shadow = bool(self._settings.shadow)
        # The value of `model_name` on the host's own metrics.
        served_name = getattr(getattr(endpoint, "model_config", None), "served_model_name", None)
        self._model_name = str(served_name or arguments.get("model_name") or "")
        has_capture = self._settings.capture_directory is not None
        create_series(self._model_name, tool_class.format.name, self.is_shadow, has_capture)

    def wrap_parser_class(self, parser_class: type, tokenizer: Any) -> type:
        """Return the class that the host uses in place of `parser_class`."""
        if self.is_shadow:
            stock_class = self._get_stock_class(tokenizer)
            if not issubclass(parser_class, ReplyParser):
                _log_shadow_mode(self._tool_class.format.name, stock_class.tool_parser_cls, False)
                return stock_class  # type: ignore[no-any-return]
            _log_shadow_mode(self._tool_class.format.name, stock_class.tool_parser_cls, True)
            unserved_class = type(parser_class.__name__, (UnservedParser, parser_class), {})
            attributes = {"shadow_class": self._add_capture(unserved_class)}
            return type(stock_class.__name__, (ShadowParser, stock_class), attributes)
        # This class parses where the host separates the reasoning.
        reply_class = self._tool_class.reply_parser_class
        if not issubclass(reply_class, CapturingParser):
            self._tool_class.reply_parser_class = self._add_capture(reply_class, is_plain=True)
        if issubclass(parser_class, ReplyParser):
            return self._add_capture(parser_class)
        return parser_class

    def _add_capture(self, parser_class: type, is_plain: bool = False) -> type:
        settings = self._settings
        if settings.capture_directory is None:
            return parser_class
        reasoning_parser_name = None if is_plain else self._arguments.get("reasoning_parser_name")
        attributes = {
            "capture_file": _open_capture_file(
                settings.capture_directory,
                self._tool_class.format.name,
                settings.capture_max_megabytes * 1_000_000,
                settings.captures_per_minute,
            ),
            "reasoning_parser_name": reasoning_parser_name or None,
            "served_model_name": self._model_name,
            "is_shadow": self.is_shadow,
        }
        return type(parser_class.__name__, (CapturingParser, parser_class), attributes)

    def _get_stock_class(self, tokenizer: Any) -> Any:
        format, name = self._tool_class.format, self._settings.shadow
        problem = f"{name!r} is not one of the host's tool parsers"
        if name is True:
            name = get_stock_name(resolve_format(format, tokenizer).family_name)
            problem = f"the host has no stock parser for robust_{format.name}"
        stock_names = host.list_stock_parsers()
        if name not in stock_names:
            raise SystemExit(
                f"robust-parsers: {problem}. Set {PREFIX}SHADOW to your current "
                f"--tool-call-parser, one of {', '.join(sorted(stock_names))}"
            )
        return self._get_host_parser(**self._arguments | {"tool_parser_name": name})


def _load_settings() -> MonitoringSettings:
    try:
        return MonitoringSettings.from_environment()
    except ValueError as error:
        raise SystemExit(f"robust-parsers: {error}") from None


@cache
def _log_shadow_mode(format_name: str, stock_class: type, is_compared: bool) -> None:
    host.logger.warning(
        "robust_%s is in shadow mode: clients get the results of %s%s",
        format_name,
        stock_class.__name__,
        "" if is_compared else ", and a plain tool parser cannot be compared with it",
    )
