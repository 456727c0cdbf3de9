"""`tool_choice={"type": "allowed_tools", ...}`, which only /v1/responses accepts.

The prompt shows every tool, so that it stays cached. Only calls are restricted.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..core.tools import ToolIndex
from . import host

_NAMESPACE_SEPARATOR = "__"


def has_allowed_list(request: Any) -> bool:
    choice = request.tool_choice
    return type(choice) is not str and getattr(choice, "type", None) == "allowed_tools"


def adjust_request(adjust: Callable[[Any], Any], request: Any) -> Any:
    """Apply `adjust`, which knows only "auto" and "required", as if no other tool were offered."""
    if not has_allowed_list(request):
        return adjust(request)
    tools, choice = request.tools, request.tool_choice
    restricted = _restrict_request(request)
    if choice.mode == "required" and not host.get_offered_tools(restricted):
        raise ValueError("tool_choice requires a call, but allows no function that is in `tools`")
    # In place, because the host discards what `adjust_request` returns.
    request.tools, request.tool_choice = restricted.tools, choice.mode
    try:
        return adjust(request)
    finally:
        request.tools, request.tool_choice = tools, choice


def get_tools(request: Any) -> dict[str, Any]:
    """Map the names of the allowed tools to their schemas."""
    return host.get_offered_tools(_restrict_request(request))


class AllowedToolIndex(ToolIndex):
    """An index of the allowed tools only. A call to any other is text, even with a marker."""

    __slots__ = ("_offered",)

    def __init__(self, request: Any, get_allowed_tools: Callable[[Any], dict[str, Any]]) -> None:
        super().__init__(partial(get_allowed_tools, request))
        self._offered = ToolIndex(partial(host.get_offered_tools, request))

    def resolve_name(self, written: str) -> str | None:
        # Among all tools, or an excluded `get-user` would be repaired to an allowed `get_user`.
        name = self._offered.resolve_name(written)
        return name if name in self.tools else None


def _restrict_request(request: Any) -> Any:
    """Return a copy of `request` that has only the allowed tools."""
    names = {_get_name(reference) for reference in request.tool_choice.tools}
    top_level_names = {getattr(tool, "name", tool.type) for tool in request.tools}
    tools = []
    for tool in request.tools:
        if getattr(tool, "name", tool.type) in names:
            tools.append(tool)
        elif tool.type == "namespace":
            members = [
                member
                for member in tool.tools
                if f"{tool.name}{_NAMESPACE_SEPARATOR}{member.name}" in names
                or member.name in names - top_level_names
            ]
            if members:
                tools.append(tool.model_copy(update={"tools": members}))
    return request.model_copy(update={"tools": tools})


def _get_name(reference: dict[str, Any]) -> str:
    """Return the name in an entry of the list, or its type for a tool that has no name."""
    function = reference.get("function")  # as chat clients write it
    name = (function if isinstance(function, dict) else reference).get("name")
    if namespace := reference.get("namespace"):
        return f"{namespace}{_NAMESPACE_SEPARATOR}{name}"
    return str(name or reference.get("type"))
