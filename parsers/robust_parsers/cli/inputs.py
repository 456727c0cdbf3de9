"""Read the user's files. Each error becomes one line that names the file and the cause."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from robust_parsers.cli.terminal import UserError
from robust_parsers.core.settings import Settings
from robust_parsers.core.tools import read_tools
from robust_parsers.fixtures import Case, read_cases

Json = dict[str, Any]
# The commands set these fields of a request themselves.
_RESERVED_FIELDS = (
    *("model", "messages", "tools", "functions", "function_call"),
    *("stream", "stream_options", "n", "echo"),
)


@dataclass(frozen=True, slots=True)
class ToolsFile:
    tools: list[Json]  # converted to OpenAI's format
    messages: list[Json]  # if the file is a complete request
    fields: Json = field(default_factory=dict)  # the request's other fields

    def build_conversations(self, prompts: list[str]) -> list[list[Json]]:
        """Return the system messages plus each prompt, or else the request's own messages."""
        if not prompts:
            return [self.messages] if self.messages else []
        system = get_system_messages(self.messages)
        return [[*system, {"role": "user", "content": prompt}] for prompt in prompts]


def get_system_messages(messages: list[Json]) -> list[Json]:
    return [message for message in messages if message.get("role") in ("system", "developer")]


def read_settings() -> Settings:
    try:
        return Settings.from_environment()
    except ValueError as error:
        raise UserError(str(error)) from None


def read_text(path: Path) -> str:
    """Read a file, or standard input for `-`, with every line ending as a newline."""
    try:
        with click.open_file(path, "rb") as file:
            data = file.read()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_fixtures(file: Path, text: str | None = None) -> list[Case]:
    """`text` is the content of `file`, if it has been read already."""
    try:
        return read_cases(read_text(file) if text is None else text, str(file))
    except ValueError as error:
        raise UserError(str(error)) from None


def read_fixture_paths(paths: Iterable[Path]) -> list[tuple[Path, Case]]:
    """Return each case with its file. A directory means every `.jsonl` file under it."""
    files = [file for p in paths for file in (sorted(p.rglob("*.jsonl")) if p.is_dir() else [p])]
    cases = [(file, case) for file in files for case in read_fixtures(file)]
    if not cases:
        raise UserError("there is no case in these files")
    return cases


def read_tools_file(path: Path) -> ToolsFile:
    try:
        document = json.loads(read_text(path))
        tools = list(convert_tools(_find_tool_list(document)))
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error}" if error.doc.strip() else "empty"
        raise UserError(f"{path} is {cause}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None
    messages = document.get("messages", []) if isinstance(document, dict) else []
    if not isinstance(messages, list) or not all(isinstance(item, dict) for item in messages):
        raise UserError(f'{path}: "messages" is not a list of objects')
    if not (isinstance(document, dict) and "messages" in document):
        return ToolsFile(tools, messages)
    fields = {k: v for k, v in document.items() if k not in _RESERVED_FIELDS and v is not None}
    if "max_completion_tokens" in fields:  # vLLM prefers it to `max_tokens`
        fields["max_tokens"] = fields.pop("max_completion_tokens")
    if type(limit := fields.get("max_tokens", 1)) is not int or limit < 1:
        raise UserError(f"{path}: the token limit must be a positive integer, not {limit!r}")
    return ToolsFile(tools, messages, fields)


def _find_tool_list(document: object) -> list[object]:
    match document:
        case {"tools": [*inner]} | {"functions": [*inner]} | {"result": inner}:
            return _find_tool_list(inner)
        case {"name": _} | {"function": _}:
            return [document]
        case [_, *_]:
            return list(document)
    raise ValueError("no tools here: give a list of tools, a chat request or an MCP listing")


def convert_tools(definitions: list[Any]) -> Iterator[Json]:
    """Yield each tool in OpenAI's format."""
    functions = [tool for tool in definitions if not _is_built_in(tool)]
    schemas = read_tools(functions)
    if not schemas:
        raise ValueError("there are no tools here that a model calls by name")
    for tool in functions:
        function = tool.get("function", tool)
        schema = schemas[function["name"]] or {"type": "object", "properties": {}}
        if not isinstance(schema, dict):
            raise ValueError(f"the schema of {function['name']} is not an object")
        keys = ("name", "description", "strict")
        fields = {key: function[key] for key in keys if key in function}
        yield {"type": "function", "function": fields | {"parameters": schema}}


def _is_built_in(tool: object) -> bool:
    """Return whether the server runs `tool` itself, as it does `{"type": "web_search"}`."""
    if not isinstance(tool, dict) or tool.keys() & {"name", "function", "parameters"}:
        return False
    return tool.get("type") not in (None, "function")
