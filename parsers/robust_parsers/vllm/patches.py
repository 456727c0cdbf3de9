"""What is replaced in the host's serving layer, in a process that has selected our parser."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from ..formats.spec import Format
from . import host, keep_alive, mistral_grammar, mistral_history


def patch_serving_layer(parser_class: Any) -> None:
    """Patch the modules imported so far. Each endpoint asks for its parser, so none is missed."""
    if module := _get_module("entrypoints.openai.responses.serving"):
        _wrap_stream(
            getattr(module, "OpenAIServingResponses", None),
            "responses_stream_generator",
            keep_alive.add_keep_alive_events,
        )
    if module := _get_module("entrypoints.anthropic.serving"):
        _wrap_stream(
            getattr(module, "AnthropicServingMessages", None),
            "message_stream_converter",
            keep_alive.add_ping_events,
        )
    if module := _get_module("tokenizers.mistral"):
        _wrap_mistral_template(module.MistralTokenizer)
        if mistral_grammar.reads_mistral_calls(parser_class.tool_parser_cls.format):
            for name in ("renderers.online_renderer", "entrypoints.serve.render.serving"):
                _adjust_every_mistral_request(_get_module(name))
            if parser_class.reasoning_parser_cls is not None:
                mistral_grammar.allow_reasoning()


def _get_module(name: str) -> Any:
    return sys.modules.get(f"{host.NAME}.{name}")


@cache
def _wrap_stream(
    endpoint_class: Any, method_name: str, wrap: Callable[[keep_alive.Stream], keep_alive.Stream]
) -> None:
    create_stream = getattr(endpoint_class, method_name, None)
    if create_stream is None:
        host.logger.warning(
            "robust-parsers found no %s in this host, so that endpoint sends nothing while a call "
            "is buffered",
            method_name,
        )
        return

    @wraps(create_stream)
    def create_wrapped_stream(*args: Any, **kwargs: Any) -> keep_alive.Stream:
        return wrap(create_stream(*args, **kwargs))

    setattr(endpoint_class, method_name, create_wrapped_stream)


@cache
def _wrap_mistral_template(tokenizer_class: Any) -> None:
    apply_template = tokenizer_class.apply_chat_template

    @wraps(apply_template)
    def apply_chat_template(self: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
        def render(messages: Any) -> Any:
            return apply_template(self, messages, *args, **kwargs)

        if not kwargs.get("tokenize", True):
            return render(messages)
        return mistral_history.render_messages(render, messages, self)

    tokenizer_class.apply_chat_template = apply_chat_template


@cache
def _adjust_every_mistral_request(renderer_module: Any) -> None:
    """Make the renderer call `adjust_request` for tool_choice="none", as for the stock parser.

    The class flag `IS_MISTRAL_TOOL_PARSER` does that too, but with it older hosts compose a
    `Parser` that refuses any other tool parser than their own.
    """
    is_stock_parser = getattr(renderer_module, "is_mistral_tool_parser", None)
    if is_stock_parser is None:
        return

    def is_mistral_tool_parser(parser_class: Any) -> bool:
        format = getattr(parser_class, "format", None)
        if isinstance(format, Format):
            return mistral_grammar.reads_mistral_calls(format)
        return bool(is_stock_parser(parser_class))

    renderer_module.is_mistral_tool_parser = is_mistral_tool_parser
