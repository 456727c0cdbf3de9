"""Own the composed `Parser`, which alone receives the prompt, the reasoning and the token ids.

The host has no registry for those, so `ParserManager.get_parser` is wrapped. Its result changes
only if our tool parser is selected.
"""

import inspect
import sys
from functools import cache, cached_property, partial, wraps
from typing import Any, ClassVar

from . import allowed_tools, host
from .family import record_chat_template, resolve_format
from .monitoring import Monitoring
from .patches import patch_serving_layer
from .reasoning import get_reasoning_profile
from .reply import ReplyParser
from .special_tokens import track_exposure
from .tool_parser import RobustToolParser
from .warm_up import warm_up_format

_OVERRIDDEN_METHODS = ("parse", "parse_delta")
_CONSEQUENCE = (
    "The host separates the reasoning, so a call that is drafted there may be returned, and a "
    "normal end cannot always be told from a token limit."
)


class RobustParser(ReplyParser):
    """Precedes the host's composed class, whose `adjust_request` and `is_reasoning_end` remain."""

    composed_class: ClassVar[Any]
    counts_invocations = True
    _host_arguments: tuple[Any, tuple[Any, ...], dict[str, Any]]

    def __new__(cls, tokenizer: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
        parser = object.__new__(cls)
        parser._host_arguments = (tools, args, kwargs)
        parser.format = resolve_format(cls.format, tokenizer).format
        if reasoning_class := cls.composed_class.reasoning_parser_cls:
            profile = get_reasoning_profile(reasoning_class, parser.format, tokenizer, kwargs)
            if profile is None:
                _warn_of_delegation(cls.format.name, f"{reasoning_class.__name__} is not supported")
                return cls.composed_class(tokenizer, tools, *args, **kwargs)
            parser._profile = profile
        return parser

    def adjust_request(self, request: Any) -> Any:
        adjust = partial(self.composed_class.adjust_request, self)
        return track_exposure(request, partial(allowed_tools.adjust_request, adjust))

    # The host's constructor sets these. It costs more than a short reply, and parsing needs none.
    @cached_property
    def _reasoning_parser(self) -> Any:
        return self._initialize_host_state()["_reasoning_parser"]

    @cached_property
    def _tool_parser(self) -> Any:
        return self._initialize_host_state()["_tool_parser"]

    @cached_property
    def _stream_state(self) -> Any:
        return self._initialize_host_state()["_stream_state"]

    @cached_property
    def _engine_based(self) -> Any:
        return self._initialize_host_state()["_engine_based"]

    def _initialize_host_state(self) -> dict[str, Any]:
        tools, args, kwargs = self._host_arguments
        self.composed_class.__init__(self, self.model_tokenizer, tools, *args, **kwargs)
        set_prompt = getattr(self._reasoning_parser, "set_prompt_token_ids", None)
        if set_prompt and self._prompt_token_ids is not None:
            set_prompt(self._prompt_token_ids)
        return vars(self)


@cache
def wrap_parser_manager() -> None:
    get_parser = getattr(host.ParserManager, "get_parser", None)
    if not inspect.ismethod(get_parser):
        _warn_of_delegation("parsers", "the host has no `ParserManager.get_parser`")
        return
    signature = inspect.signature(get_parser)

    @wraps(get_parser.__func__)
    def get_robust_parser(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        # The host gives `--chat-template` to no parser, but every endpoint that calls us has it.
        caller_variables = sys._getframe(1).f_locals
        record_chat_template(caller_variables.get("chat_template"))
        composed_class = get_parser.__func__(cls, *args, **kwargs)
        tool_class = getattr(composed_class, "tool_parser_cls", None)
        if not (tool_class and issubclass(tool_class, RobustToolParser)):
            return composed_class
        endpoint, arguments = (
            caller_variables.get("self"),
            signature.bind(*args, **kwargs).arguments,
        )
        monitoring = Monitoring(tool_class, endpoint, arguments, partial(get_parser.__func__, cls))
        if not monitoring.is_shadow:
            patch_serving_layer(composed_class)
        tokenizer = kwargs.get("tokenizer") or _find_tokenizer(endpoint)
        parser_class = _build_parser_class(composed_class, tokenizer, arguments.get("model_name"))
        return monitoring.wrap_parser_class(parser_class, tokenizer)

    host.ParserManager.get_parser = classmethod(get_robust_parser)


def _build_parser_class(composed_class: Any, tokenizer: Any, model_name: str | None) -> Any:
    """Return our subclass of `composed_class`, or that class if its methods cannot be replaced."""
    tool_class = composed_class.tool_parser_cls
    warm_up_format(tool_class(tokenizer).format if tokenizer else tool_class.format)
    tool_class.reply_parser_class.model_name = model_name
    if obstacle := _find_obstacle(composed_class):
        _warn_of_delegation(tool_class.format.name, obstacle)
        return composed_class
    attributes = {
        "composed_class": composed_class,
        "format": tool_class.format,
        "settings": tool_class.settings,
        "model_name": model_name,
    }
    parser_class = type(RobustParser.__name__, (RobustParser, composed_class), attributes)
    if tokenizer:
        parser_class(tokenizer)  # probes the reasoning parser before the first request
    return parser_class


def _find_tokenizer(endpoint: Any) -> Any:
    """Older hosts pass `get_parser` no tokenizer."""
    return getattr(getattr(endpoint, "renderer", None), "tokenizer", None)


def _find_obstacle(composed_class: type) -> str | None:
    """Return why `RobustParser` cannot replace the methods of `composed_class`, or None."""
    has_methods = any(inspect.isfunction(value) for value in vars(composed_class).values())
    if composed_class.__bases__ != (host.DelegatingParser,) or has_methods:
        return f"the host selected its own {composed_class.__name__.lstrip('_')}"
    for name in _OVERRIDDEN_METHODS:
        method = getattr(composed_class, name, None)
        expected = list(inspect.signature(getattr(ReplyParser, name)).parameters)
        if method is None or list(inspect.signature(method).parameters) != expected:
            return f"the host's `Parser.{name}` has an unknown signature"
    return None


@cache
def _warn_of_delegation(name: str, reason: str) -> None:
    host.logger.warning(
        "robust_%s runs as a plain tool parser, because %s. %s", name, reason, _CONSEQUENCE
    )
