"""What a request asks of the parser, and what the parser needs of a request."""

from functools import partial
from typing import Any

from ..core.grammar import compile_grammar
from ..core.options import Mode
from ..core.tools import ToolIndex
from ..formats.spec import Format
from . import allowed_tools, host, mistral_grammar
from .prefill import get_field
from .stock import StockSetup

# How vLLM's grammar starts when it allows either calls or an answer in the response format.
_CALLS_OR_ANSWER_PREFIX = '"format": {"type": "or"'


def are_tools_enabled(request: Any) -> bool:
    return bool(request.tools) and request.tool_choice != "none"


def index_tools(request: Any) -> ToolIndex:
    if type(request.tool_choice) is not str:
        if allowed_tools.has_allowed_list(request):
            return allowed_tools.AllowedToolIndex(request, allowed_tools.get_tools)
        if get_forced_name(request) is not None and not request.structured_outputs:
            return allowed_tools.AllowedToolIndex(request, _get_named_tool)
    return ToolIndex(partial(host.get_offered_tools, request))


def _get_named_tool(request: Any) -> dict[str, Any]:
    tools, name = host.get_offered_tools(request), get_forced_name(request)
    # A namespace's member is offered under a longer name.
    return {name: tools[name]} if name in tools else tools


def count_history_calls(request: Any) -> int:
    """Count the calls of earlier turns. Older hosts have no function for this."""
    items = request.input if isinstance(request, host.ResponsesRequest) else request.messages
    if isinstance(items, str):
        return 0
    return sum(
        get_field(item, "type") == "function_call" or len(list(get_field(item, "tool_calls") or ()))
        for item in items
    )


def select_mode(request: Any, format: Format, tokenizer: Any) -> Mode:
    if request.tool_choice != "auto" and is_forced(request):
        return Mode.FORCED
    if tag := _get_structural_tag(request):
        # The grammar of a format with no marker writes its calls unmarked.
        allows_answer = _CALLS_OR_ANSWER_PREFIX in tag[:80]
        if allows_answer and not compile_grammar(format).unmarked_bodies:
            return Mode.ANSWER
        return Mode.AUTO
    if type(request) is host.ResponsesRequest:  # `isinstance` is slow on a Pydantic model
        if host.is_mistral_tokenizer(tokenizer) and not _accepts_stop_tokens(request):
            return Mode.ANSWER  # see `adjust_request`
        response_format = request.text and request.text.format
    else:
        response_format = request.response_format
    has_format = response_format and response_format.type != "text"
    return Mode.ANSWER if has_format or request.structured_outputs else Mode.AUTO


def adjust_request(request: Any, format: Format, tokenizer: Any, stock: StockSetup) -> None:
    """Set up decoding and the grammar. Mistral's grammar applies even with no tool enabled."""
    is_mistral = host.is_mistral_tokenizer(tokenizer)
    if is_mistral and mistral_grammar.supports_request(request, format, tokenizer):
        mistral_grammar.install_grammar(request, tokenizer)
        if mistral_grammar.is_installed(request):
            return
    if not are_tools_enabled(request):
        return
    stock.parser.adjust_request(request)
    # Markers may be special tokens. Mistral's own tokenizer keeps them anyway.
    if not is_mistral:
        request.skip_special_tokens = False
    elif _accepts_stop_tokens(request) and (stop_id := tokenizer.get_vocab().get("[TOOL_RESULTS]")):
        # It removes this token, so a hallucinated result could be parsed as an unmarked call.
        request.stop_token_ids = [*(request.stop_token_ids or []), stop_id]
    if stock.forces_json and is_forced(request) and not _get_structural_tag(request):
        request.structured_outputs = host.StructuredOutputsParams(
            json=_build_forced_schema(request)
        )
        if isinstance(request, host.ResponsesRequest):
            request.text = None
        else:
            request.response_format = None


def _accepts_stop_tokens(request: Any) -> bool:
    return hasattr(request, "stop_token_ids")


def _get_structural_tag(request: Any) -> str | None:
    outputs = request.structured_outputs
    return outputs.structural_tag if outputs else None


def get_forced_name(request: Any) -> str | None:
    """Return the tool that `tool_choice` names, in the shape of any endpoint."""
    choice = request.tool_choice
    return getattr(getattr(choice, "function", choice), "name", None)


def is_forced(request: Any) -> bool:
    if allowed_tools.has_allowed_list(request):
        return bool(request.tool_choice.mode == "required")
    return request.tool_choice == "required" or get_forced_name(request) is not None


def _build_forced_schema(request: Any) -> dict[str, Any]:
    """Return a JSON Schema for an array of calls, for a format that has no grammar in vLLM."""
    forced_name = get_forced_name(request)
    tools = host.get_offered_tools(request)
    if forced_name is not None and forced_name not in tools:
        raise ValueError(f"tool_choice names {forced_name!r}, which is not in `tools`")
    definitions, calls = {}, []
    for index, (name, schema) in enumerate(tools.items()):
        if forced_name in (None, name):
            base = f"#/$defs/tool{index}"
            definitions[f"tool{index}"] = {
                "type": "object",
                **_rebase_references(schema or {}, base),
            }
            properties = {"name": {"const": name}, "parameters": {"$ref": base}}
            calls.append({"type": "object", "properties": properties, "required": [*properties]})
    array = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "$defs": definitions}
    if forced_name is not None or request.parallel_tool_calls is False:
        array["maxItems"] = 1
    return array


def _rebase_references(schema: Any, base: str) -> Any:
    """Prefix each local `$ref` with `base`, so that the tools' definitions cannot collide."""
    if isinstance(schema, list):
        return [_rebase_references(item, base) for item in schema]
    if not isinstance(schema, dict):
        return schema
    rebased = {key: _rebase_references(value, base) for key, value in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        rebased["$ref"] = base + reference[1:]
    return rebased
