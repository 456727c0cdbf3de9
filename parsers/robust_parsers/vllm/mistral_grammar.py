"""Keep the Lark grammar that the host's own Mistral parser installs, from tokenizer v11 on."""

from functools import cache, lru_cache
from typing import Any

from ..core.grammar import compile_grammar
from ..formats.spec import Format
from . import host


def supports_request(request: Any, format: Format, tokenizer: Any) -> bool:
    """Whether the host has such a grammar for `request`. `tokenizer` must be Mistral's own."""
    return (
        tokenizer.supports_grammar
        and not isinstance(request, host.ResponsesRequest)
        and reads_mistral_calls(format)
    )


def reads_mistral_calls(format: Format) -> bool:
    return "[TOOL_CALLS]" in compile_grammar(format).call_starts


def is_installed(request: Any) -> bool:
    """Whether a stock parser, such as `--reasoning-parser mistral`, has set the grammar."""
    return bool(
        getattr(request, "_grammar_from_parser", False)
        or getattr(request, "_grammar_from_tool_parser", False)
    )


def install_grammar(request: Any, tokenizer: Any) -> None:
    """Let the stock parser adjust `request`, if that constrains more than the calls' syntax."""
    if is_installed(request) or not _has_constraint(request):
        return
    skip_special_tokens, response_format = request.skip_special_tokens, request.response_format
    try:
        _get_stock_parser(tokenizer).adjust_request(request)
    except TypeError as error:
        # Older hosts set no upper bound on mistral_common, whose signatures have since changed.
        _warn_of_mismatch(str(error))
        request.response_format = response_format
    # Older hosts clear this when they decline, which breaks characters that span tokens.
    if request.skip_special_tokens is not skip_special_tokens:
        request.skip_special_tokens = skip_special_tokens


def allow_reasoning() -> None:
    """Older hosts set this flag only when their own tool parser has a reasoning parser."""
    if hasattr(parser_class := _get_stock_parser_class(), "model_can_reason"):
        parser_class.model_can_reason = True


def _has_constraint(request: Any) -> bool:
    # Without one the output stays free, as in every format. A grammar would end a string at an
    # unescaped quote, and so turn a call that can be repaired into a valid but wrong one.
    return bool(
        request.tool_choice not in ("auto", None)
        or request.parallel_tool_calls is False
        or request.structured_outputs
        or (request.response_format and request.response_format.type != "text")
        or any(getattr(tool.function, "strict", None) for tool in request.tools or ())
    )


@lru_cache(maxsize=4)
def _warn_of_mismatch(message: str) -> None:
    host.logger.warning(
        "robust-parsers runs without Mistral's grammar, because the host's own parser fails, "
        "probably with this version of mistral_common: %s",
        message,
    )


@cache
def _get_stock_parser_class() -> Any:
    return host.find_attribute("MistralToolParser", "tool_parsers.mistral_tool_parser")


@lru_cache(maxsize=4)
def _get_stock_parser(tokenizer: Any) -> Any:
    # Its `adjust_request` keeps no state, so requests can share it.
    return _get_stock_parser_class()(tokenizer)
