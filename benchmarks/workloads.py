"""The outputs on which speed is measured, each with its expected calls."""

import argparse
import difflib
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from benchmarks.declarations import render_call, render_marked_call
from benchmarks.reply import Calls, Reply

KB = 1024
REASONING_PARSER = "qwen3"


def _build_tool(name: str, **properties: Any) -> dict[str, Any]:
    # A call streams only if it has a required argument.
    schema = {"type": "object", "properties": properties, "required": [*properties][:1]}
    return {"name": name, "parameters": schema}


_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}
_ROW = {"type": "object", "properties": {"id": _INTEGER, "tag": _STRING, "ok": {"type": "boolean"}}}
TOOLS = [
    _build_tool("get_weather", city=_STRING, unit=_STRING, days=_INTEGER),
    _build_tool("write_file", path=_STRING, text=_STRING),
    _build_tool("insert_rows", rows={"type": "array", "items": _ROW}),
]
_FIELDS = {f"field_{i}": {**_ROW, "description": "One record of the ledger."} for i in range(40)}
_MANY_TOOLS = [_build_tool(f"ledger_{i}", **_FIELDS) for i in range(128 - len(TOOLS))] + TOOLS

_PROSE = (
    "The ferry leaves at dawn, and by noon the coast is a thin grey line. Most passengers sleep; "
    "a few (the regulars) play cards near the engine room, where it's warm.\n\n"
)
_MARKDOWN = (
    "Set `retries` in the config, as in {retries: 3}, and check that a[i] < b[j]:\n\n"
    '```js\nconst user = {"name": "Ada", roles: ["admin"]};\nif (user) { show(<Card {...user} />) }'
    '\n```\n\nThe [service](docs/api.md) answers:\n\n```json\n{"state": "ok", "ids": [1]}\n```\n'
)
_PLAN = (
    "`load_config()` ignores `--city`, as [the log](run.log) shows:\n\n"
    "```python\ncity = options.get('town', {})\n```\n\nI'll check the forecast first."
)
_CJK = "渡轮在黎明时分出发，到了中午海岸只剩一条灰线。乗客の多くは眠っている。배는 천천히 간다.\n"


_FAMILIES = (
    *("llama", "qwen_xml", "mistral", "pythonic", "glm47", "kimi_k2"),
    *("deepseek_v4", "minimax_m2", "minimax_m3", "gemma4"),
)


@dataclass(frozen=True)
class Workload:
    format: str
    label: str
    output: str
    calls: Calls
    streamed: bool = True
    tools: list[dict[str, Any]] = field(default_factory=lambda: TOOLS)
    reasoning: str = ""
    """The expected reasoning. If there is any, `REASONING_PARSER` is enabled."""
    text: str = ""
    """The expected content beside the calls."""
    uses_auto: bool = False
    """Whether `robust_auto` parses the output in place of the format's own parser."""
    baseline: "Workload | None" = None
    """The workload that this is compared with, in place of the stock parser."""

    @property
    def name(self) -> str:
        return f"{self.format}, {'streaming' if self.streamed else 'non-streaming'}, {self.label}"

    @property
    def parser_format(self) -> str:
        return "auto" if self.uses_auto else self.format

    def matches_reply(self, reply: Reply) -> bool:
        if reply.reasoning.strip() != self.reasoning:
            return False
        if self.calls:
            return reply.calls == self.calls and reply.content.strip() == self.text
        return not reply.raw_calls and reply.content == self.output


def to_openai_tools(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": tool} for tool in tools]


def _build_call_workload(format: str, label: str, name: str, **arguments: Any) -> Workload:
    # The stock parser of Python calls reads no marker.
    render = render_call if format == "pythonic" else render_marked_call
    return Workload(format, label, render(format, name, arguments), [(name, arguments)])


def build_short_call(format: str) -> Workload:
    return _build_call_workload(
        format, "short call", "get_weather", city="San Francisco", unit="celsius", days=3
    )


def build_source_file_call(format: str, kilobytes: int) -> Workload:
    source = inspect.getsource(argparse) + inspect.getsource(difflib)
    source = source[source.index("class HelpFormatter") :]
    code = (source * (1 + kilobytes * KB // len(source)))[: kilobytes * KB].strip()
    return _build_call_workload(
        format, f"{kilobytes} KB of code", "write_file", path="cli.py", text=code
    )


def build_prose(format: str, kilobytes: int, kind: str = "prose") -> Workload:
    paragraph = {"prose": _PROSE, "Markdown with code": _MARKDOWN, "CJK prose": _CJK}[kind]
    return Workload(
        format, f"{kilobytes} KB of {kind}", _repeat_to_size(paragraph, kilobytes * KB), []
    )


def _repeat_to_size(paragraph: str, size: int) -> str:
    return (paragraph * (size // len(paragraph.encode()))).strip()


def build_reasoning_and_call(kilobytes: int) -> Workload:
    call, reasoning = build_short_call("hermes"), _repeat_to_size(_PROSE, kilobytes * KB)
    return replace(
        call,
        label=f"{kilobytes} KB of reasoning and a call",
        output=f"<think>\n{reasoning}\n</think>\n\n{call.output}",
        reasoning=reasoning,
    )


def _build_markdown_and_call() -> Workload:
    call = build_short_call("hermes")
    return replace(
        call, label="Markdown and a call", output=f"{_PLAN}\n\n{call.output}", text=_PLAN
    )


def _build_rows_call(format: str, label: str, row_count: int) -> Workload:
    rows = [{"id": i, "tag": f"t{i % 97}", "ok": i % 3 == 0} for i in range(row_count)]
    return _build_call_workload(format, label, "insert_rows", rows=rows)


def _add_syntax_error(valid: Workload, kind: str) -> Workload:
    """Rewrite the JSON of a Hermes call."""
    [(name, arguments)] = valid.calls
    call = {"name": name, "arguments": arguments}
    body = json.dumps(call, ensure_ascii=False)
    malformed = {
        "doubled braces": f'{{{{"name": "{name}", "arguments": {{{json.dumps(arguments)}}}}}}}',
        "single quotes": repr(call),
        "raw newlines": re.sub(r"\\.", lambda match: match[0].replace("\\n", "\n"), body),
    }[kind]
    output = valid.output.replace(body, malformed)
    return replace(valid, label=f"{valid.label}, {kind}", output=output)


def _in_both_modes(workloads: Iterable[Workload]) -> list[Workload]:
    return [replace(w, streamed=s) for s, w in product((True, False), workloads)]


def _build_hermes_workloads() -> list[Workload]:
    cjk_text = _repeat_to_size(_CJK, 8 * KB)
    return _in_both_modes(
        [
            build_short_call("hermes"),
            *(build_source_file_call("hermes", kilobytes) for kilobytes in (2, 32, 128)),
            _build_rows_call("hermes", "2,100 small values", 700),
            _build_call_workload(
                "hermes", "8 KB of CJK in a call", "write_file", path="a.txt", text=cjk_text
            ),
            *(build_prose("hermes", 4, k) for k in ("prose", "Markdown with code", "CJK prose")),
            build_reasoning_and_call(4),
            _build_markdown_and_call(),
        ]
    )


def _build_family_workloads() -> Iterator[Workload]:
    for format in _FAMILIES:
        yield build_short_call(format)
        yield build_source_file_call(format, 32)
        yield build_prose(format, 4, "Markdown with code")
        yield replace(build_short_call(format), streamed=False)


def _build_syntax_error_workloads() -> Iterator[Workload]:
    for valid in _in_both_modes([build_short_call("hermes"), build_source_file_call("hermes", 32)]):
        for kind in ("doubled braces", "single quotes", "raw newlines"):
            malformed = _add_syntax_error(valid, kind)
            if malformed.output != valid.output:
                yield replace(malformed, baseline=valid)


def _build_configuration_workloads() -> Iterator[Workload]:
    for short in _in_both_modes([build_short_call("hermes")]):
        yield replace(short, label="short call, 128 large tools", tools=_MANY_TOOLS, baseline=short)
    for own in _in_both_modes(
        [
            *map(build_short_call, ("hermes", "qwen_xml", "glm47", "kimi_k2", "deepseek_v4")),
            build_source_file_call("hermes", 32),
            *(build_prose("hermes", 4, kind) for kind in ("prose", "Markdown with code")),
        ]
    ):
        yield replace(own, label=f"{own.label}, robust_auto", uses_auto=True, baseline=own)


def build_workloads() -> dict[str, list[Workload]]:
    """Return the workloads of each table of the speed benchmark."""
    return {
        "hermes": _build_hermes_workloads(),
        "families": [*_build_family_workloads()],
        "syntax-errors": [*_build_syntax_error_workloads()],
        "configurations": [*_build_configuration_workloads()],
    }


def build_long_workloads() -> Iterator[Workload]:
    """Yield the outputs of about 320 KB on which the longest step is measured."""
    for format in ("hermes", *_FAMILIES):
        yield build_source_file_call(format, 320)
    code = build_source_file_call("hermes", 320)
    yield from (_add_syntax_error(code, kind) for kind in ("single quotes", "raw newlines"))
    yield replace(code, label=f"{code.label}, in a fence", output=f"```json\n{code.output}\n```")
    yield build_prose("hermes", 320, "Markdown with code")
    for format in ("hermes", "qwen_xml"):
        yield (array := _build_rows_call(format, "320 KB array", 8000))
    rows = array.calls[0][1]["rows"]
    output = array.output.replace(json.dumps(rows), repr(rows))
    yield replace(array, label="320 KB array in Python syntax", output=output)
