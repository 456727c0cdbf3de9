"""Where each host keeps what we need. This detects features, not versions."""

import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from . import HOST_NAMES

# The host that is loading the plugin has been imported already.
NAME = next((host for host in HOST_NAMES if host in sys.modules), None) or next(
    (host for host in HOST_NAMES if find_spec(host)), "vllm"
)
# Under the host's logger, so that its handlers and levels apply.
logger = logging.getLogger(f"{NAME}.robust_parsers")


def find_attribute(attribute: str, *modules: str) -> Any:
    """The attribute from the first of the host's modules that has it, or None."""
    for module in modules:
        try:
            return getattr(import_module(f"{NAME}.{module}"), attribute)
        except (ImportError, AttributeError):
            continue
    return None


import_module(NAME)
ToolParser = find_attribute("ToolParser", "tool_parsers")
if not hasattr(ToolParser, "engine_based_streaming"):
    # vLLM only logs an ordinary exception, and then fails with a message about something else.
    raise SystemExit(
        "robust-parsers needs vLLM 0.24 or later: older versions do not tell a parser that a "
        "stream has ended, so text that it holds would be lost"
    )
ToolParserManager = find_attribute("ToolParserManager", "tool_parsers")
ParserManager = find_attribute("ParserManager", "parser")
DelegatingParser = find_attribute("DelegatingParser", "parser.abstract_parser")

_PROTOCOL = ("entrypoints.generate.base.protocol", "entrypoints.openai.engine.protocol")
DeltaFunctionCall = find_attribute("DeltaFunctionCall", *_PROTOCOL)
DeltaMessage = find_attribute("DeltaMessage", *_PROTOCOL)
DeltaToolCall = find_attribute("DeltaToolCall", *_PROTOCOL)
ExtractedToolCallInformation = find_attribute("ExtractedToolCallInformation", *_PROTOCOL)
FunctionCall = find_attribute("FunctionCall", *_PROTOCOL)
ToolCall = find_attribute("ToolCall", *_PROTOCOL)
ChatCompletionRequest = find_attribute(
    "ChatCompletionRequest", "entrypoints.openai.chat_completion.protocol"
)
ResponsesRequest = find_attribute("ResponsesRequest", "entrypoints.openai.responses.protocol")
should_continue_final_message = find_attribute(
    "should_continue_final_message", "entrypoints.openai.responses.utils"
)
StructuredOutputsParams = find_attribute("StructuredOutputsParams", "sampling_params")
is_mistral_tokenizer = find_attribute("is_mistral_tokenizer", "utils.mistral")

_function_tools = find_attribute("get_function_tools", "tool_parsers.utils")
_response_tools = find_attribute("iter_response_function_tool_info", "tool_parsers.utils")


def list_stock_parsers() -> list[str]:
    return [name for name in ToolParserManager.list_registered() if not name.startswith("robust_")]


def get_offered_tools(request: Any) -> dict[str, Any]:
    """Map the names that the model was shown to their schemas."""
    tools: Sequence[Any] = request.tools
    if type(request) is not ResponsesRequest:
        return {tool.function.name: tool.function.parameters for tool in tools}
    if _function_tools:
        return {tool.name: tool.parameters for tool in _function_tools(tools)}
    if _response_tools:
        return dict(pair for tool in tools for pair in _response_tools(tool))
    return {tool.name: tool.parameters for tool in tools if tool.type == "function"}


def get_responses_endpoint() -> Any:
    """The module that serves /v1/responses, if this process is a server."""
    return sys.modules.get(f"{NAME}.entrypoints.openai.responses.serving")
