"""The tools that a request offers, and which of them a written name refers to."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .buffer import match_any
from .schema import Schema
from .templates import NAME

MAX_NAME_LENGTH = 256

_PREFIX = "functions."
_SEPARATORS = re.compile(r"[-_.]+")
_NAME = re.compile(NAME)
_PLAIN_NAMES = re.compile(r"(?:\w[\w.-]{0,127}+(?:\n|\Z))*+", re.ASCII)


def read_tools(tools: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Map names to schemas, for OpenAI's tools, bare functions and MCP's or Anthropic's tools."""
    if isinstance(tools, str | Mapping):
        raise TypeError(f"tools must be a list of tools, not a {type(tools).__name__}")
    schemas = {}
    for number, tool in enumerate(tools, 1):
        try:
            function = tool.get("function", tool)
            name = function.get("name")
        except AttributeError:
            name = None
        if not isinstance(name, str):
            raise ValueError(f"tool {number} has no name")
        schemas[name] = (
            function.get("parameters")
            or function.get("inputSchema")
            or function.get("input_schema")
        )
    return schemas


def _normalize_name(name: str) -> str:
    return _SEPARATORS.sub("_", name.replace("\\", "").strip().lower().removeprefix(_PREFIX))


class ToolIndex:
    """Loads the tools when a call first needs them, so that a reply in prose costs nothing."""

    __slots__ = ("_load", "_loaded", "_name_pattern", "_names", "_prefixes", "_schemas")

    def __init__(self, load: Callable[[], Mapping[str, Any]]) -> None:
        self._load = load
        self._loaded: Mapping[str, Any] | None = None
        self._schemas: dict[str, Schema] = {}
        self._names: dict[str, str | None] | None = None  # by normalized name; None if ambiguous
        self._prefixes = ""
        self._name_pattern = ""

    @property
    def tools(self) -> Mapping[str, Any]:
        if self._loaded is None:
            self._loaded = self._load()
        return self._loaded

    @property
    def name_pattern(self) -> str:
        """Matches any ordinary name, and each offered one whatever characters it has."""
        if not self._name_pattern:
            self._name_pattern = NAME
            if not _PLAIN_NAMES.fullmatch("\n".join(self.tools)):
                names = [n for n in self.tools if 0 < len(n) <= MAX_NAME_LENGTH]
                if unusual := [name for name in names if not _NAME.fullmatch(name)]:
                    self._name_pattern = f"{match_any(unusual)}|{NAME}"
        return self._name_pattern

    def resolve_name(self, written: str) -> str | None:
        """Return the one offered tool that `written` refers to, if there is one."""
        if written in self.tools:
            return written
        if (unescaped := written.replace("\\", "").removeprefix(_PREFIX)) in self.tools:
            return unescaped
        if self._names is None:
            self._names = {}
            for name in self.tools:
                normalized = _normalize_name(name)
                self._names[normalized] = None if normalized in self._names else name
        return self._names.get(_normalize_name(written))

    def is_name_prefix(self, start: str) -> bool:
        """Whether a word that begins with `start` could be resolved once it is complete."""
        if not self._prefixes:
            self._prefixes = "\n".join(["", _PREFIX, *map(_normalize_name, self.tools)])
        return "\n" + _normalize_name(start) in self._prefixes

    def get_schema(self, name: str) -> Schema:
        schema = self._schemas.get(name)
        if schema is None:
            root = self.tools[name]
            schema = self._schemas[name] = Schema([root], root)
        return schema
