"""Register our parsers with the host."""

from functools import cache

from ..core.settings import Settings
from ..formats.registry import FORMATS
from . import host
from .parser import wrap_parser_manager
from .tool_parser import RobustToolParser, create_tool_parser_class


@cache
def _load_settings() -> Settings:
    try:
        return Settings.from_environment()
    except ValueError as error:
        # vLLM only logs an ordinary exception, and then fails with a message about something else.
        raise SystemExit(f"robust-parsers: {error}") from None


def register(name: str) -> type[RobustToolParser]:
    """Make `--tool-call-parser robust_NAME` work. It is safe to repeat."""
    parser_class = create_tool_parser_class(FORMATS[name], _load_settings())
    host.ToolParserManager.register_module(f"robust_{name}", module=parser_class)
    wrap_parser_manager()
    return parser_class
