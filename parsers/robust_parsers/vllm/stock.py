"""Take from the host's stock tool parser what it sets up for a request.

The stock parser is probed once, so nothing here depends on its name or on the host's version.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from ..formats.registry import get_stock_name
from . import host

# `mistral_grammar` decides when this parser adjusts a request.
_EXCLUDED_NAME = "mistral"


class StockSetup(NamedTuple):
    parser: Any
    """Shared between requests, so only for `adjust_request` and `get_structural_tag`."""
    structural_tag_model: str | None
    default_strict_level: Any
    forces_json: bool
    """Whether a forced call that has no structural tag gets a JSON schema."""


class _SchemaFreeParser(host.ToolParser):  # type: ignore[misc]
    """Replaces the base `adjust_request`, whose schema for a named tool omits the name."""

    def adjust_request(self, request: Any) -> Any:
        return request


@lru_cache(maxsize=256)
def get_stock_setup(format_name: str, declared_tag: str | None, tokenizer: Any) -> StockSetup:
    """`declared_tag` applies only if the host has no stock parser for `format_name`."""
    stock_class = _find_stock_class(get_stock_name(format_name))
    tag = stock_class.structural_tag_model if stock_class else declared_tag
    strict_level = getattr(stock_class or host.ToolParser, "default_tool_strict_level", None)
    parser, forces_json = _SchemaFreeParser(tokenizer), True
    parser.structural_tag_model = tag
    if stock_class and not host.is_mistral_tokenizer(tokenizer):
        try:
            forces_json = _probe_forced_json(stock_class(tokenizer))
            parser = type(stock_class.__name__, (stock_class, _SchemaFreeParser), {})(tokenizer)
        except Exception as error:
            # Stock parsers refuse a tokenizer that lacks their markers, which we read as text.
            host.logger.info(
                "%s refuses the tokenizer, so robust_%s takes only its structural tag: %s",
                stock_class.__name__,
                format_name,
                error,
            )
    try:
        parser.get_structural_tag(_build_forced_request())
    except Exception as error:
        host.logger.warning(
            "the host cannot build the structural tag %r, so robust_%s forces calls as JSON: %s",
            tag,
            format_name,
            error,
        )
        return StockSetup(parser, None, strict_level, forces_json=True)
    return StockSetup(parser, tag, strict_level, forces_json)


def _find_stock_class(name: str) -> Any:
    if name == _EXCLUDED_NAME or name not in host.ToolParserManager.list_registered():
        return None
    try:
        return host.ToolParserManager.get_tool_parser(name)
    except ImportError:  # it needs an optional package, and the host has logged which
        return None


def _probe_forced_json(parser: Any) -> bool:
    """Return False if `parser` leaves a forced call to the model, in its trained syntax."""
    request = parser.adjust_request(_build_forced_request())
    return parser.supports_required_and_named or request.structured_outputs is not None


def _build_forced_request() -> Any:
    function = {"name": "probe", "parameters": {"type": "object", "properties": {}}}
    return host.ChatCompletionRequest(
        model="probe",
        messages=[],
        tools=[{"type": "function", "function": function}],
        tool_choice="required",
    )
