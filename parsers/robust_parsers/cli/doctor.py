"""`robust-parsers doctor`: check a running server, and give the fix for each failure."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from robust_parsers import FORMATS, render_calls
from robust_parsers.cli.client import (
    DEFAULT_MAX_TOKENS,
    Client,
    Reply,
    ServerResponseError,
    ServerTimeoutError,
    get_template_fields,
)
from robust_parsers.cli.detection import detect_case_format, has_unreadable_call, list_leaked_tags
from robust_parsers.cli.inputs import Json, ToolsFile, get_system_messages
from robust_parsers.cli.probes import (
    QUESTION,
    SAMPLE_CALL_ID,
    TOOL_RESULT,
    WEATHER_TOOL,
    build_history,
    detect_template_format,
)
from robust_parsers.cli.raw_output import build_case, read_raw_output
from robust_parsers.cli.terminal import format_count, print_line, print_table, to_json
from robust_parsers.core.events import Reason
from robust_parsers.fixtures import Case, parse_case
from robust_parsers.formats.detection import SAMPLE_CALL

_RECOMMENDED_CONTEXT_LENGTH = 20_000
_MIN_REMAINING_TOKENS = 256  # tokens for the reply
_EXCERPT_LENGTH = 80
_PROMPT_DEFECTS = {
    "a Markdown fence": re.compile(r"```\w*\s*[{<\[]"),
    "doubled braces": re.compile(r"\{\{"),
}
# The models that each of our templates fits. Any other model needs its own.
_TEMPLATE_MODELS = {
    "hermes": "Hermes 2 Pro, Hermes 3, Qwen2, Qwen2.5 or Qwen3",
    "llama": "Llama 3.1 or 3.3",
    "mistral": "Mistral Nemo with --tokenizer-mode hf",
}

Status = Literal["ok", "warn", "fail", "skip"]


@dataclass(frozen=True, slots=True)
class Finding:
    status: Status
    found: str
    fix: str = ""


_SKIPPED = Finding("skip", "needs the checks above to pass")


class Doctor:
    """`messages` should make the model call a tool. `max_tokens` overrides that of `request`."""

    def __init__(
        self, client: Client, messages: list[Json], request: ToolsFile, max_tokens: int | None
    ) -> None:
        self._client = client
        self._messages = messages
        self._has_request_limit = max_tokens is None and "max_tokens" in request.fields
        defaults = {"tool_choice": "auto", "temperature": 0, "seed": 0}
        self._fields: Json = defaults | request.fields | {"tools": request.tools}
        self._fields["max_tokens"] = max_tokens or self._fields.get(
            "max_tokens", DEFAULT_MAX_TOKENS
        )
        self._template_fields = get_template_fields(request.fields)
        self._complete_reply: Reply | None = None
        self._output_format: str | None = None
        self._call_id = SAMPLE_CALL_ID

    @cached_property
    def _template_format(self) -> str | None:
        return detect_template_format(self._client, self._template_fields)

    @property
    def _format(self) -> str | None:
        return self._output_format or self._template_format

    def run_checks(self) -> Iterator[tuple[str, Finding]]:
        yield "tool choice", (choice := _run_check(self._check_tool_choice))
        yield "context", (context := _run_check(self._check_context))
        can_generate = "fail" not in (choice.status, context.status)
        yield "parser", _run_check(self._check_parser) if can_generate else _SKIPPED
        yield "streaming", _run_check(self._check_streaming)
        yield "template", _run_check(self._check_template)
        yield "second turn", _run_check(self._check_second_turn)

    def _check_tool_choice(self) -> Finding:
        if not self._client.accepts_auto_tool_choice([WEATHER_TOOL]):
            # The fix names a parser. The context check reports a request that does not fit.
            with suppress(ServerResponseError, ServerTimeoutError):
                self._read_output(self._request_reply(tool_choice="none"))
            return Finding("fail", "automatic tool choice is off", self._build_parser_fix())
        if self._fields["tool_choice"] == "none":
            found = 'the request has tool_choice "none", so no call can come back'
            return Finding("warn", found, 'Set tool_choice to "auto" in the request.')
        return Finding("ok", 'tool_choice "auto" is accepted')

    def _check_context(self) -> Finding:
        context_length = self._client.context_length
        fix = f"Start the server with --max-model-len {_RECOMMENDED_CONTEXT_LENGTH} or more."
        try:
            prompt_tokens = self._count_prompt_tokens(self._messages, self._fields["tools"])
        except ServerResponseError as error:
            if not re.search("context length|max_model_len|maximum model length", error.message):
                raise
            return Finding("fail", "the tools and the prompt do not fit in the context", fix)
        if not context_length:
            return Finding("skip", "the server does not report its context length")
        remaining = context_length - (prompt_tokens or 0)
        if self._has_request_limit and (limit := self._fields["max_tokens"]) > remaining:
            found = f"the request's max_tokens is {limit:,}, but the prompt leaves {remaining:,}"
            return Finding(
                "fail", found, "Lower max_tokens in the request, or raise --max-model-len."
            )
        self._fields["max_tokens"] = min(self._fields["max_tokens"], remaining)
        if remaining < _MIN_REMAINING_TOKENS:
            return Finding(
                "fail", f"the prompt leaves only {remaining} of {context_length:,} tokens", fix
            )
        if context_length < _RECOMMENDED_CONTEXT_LENGTH:
            return Finding(
                "warn", f"{context_length:,} tokens: an agent's calls may be truncated", fix
            )
        return Finding("ok", f"{context_length:,} tokens")

    def _count_prompt_tokens(self, messages: list[Json], tools: list[Json]) -> int | None:
        return self._client.count_prompt_tokens(
            messages, tools=tools, tool_choice="none", **self._template_fields
        )

    def _request_reply(self, **overrides: Any) -> Reply:
        return self._client.request_token_ids(self._messages, **self._fields | overrides)

    def _read_output(self, reply: Reply) -> Case:
        """Return the model's output as a case in its detected format."""
        try:
            case = read_raw_output(self._client, reply, self._fields)
        except ServerResponseError:  # a gateway hides the token ids or /detokenize
            case = build_case(reply.content, reply, self._fields)
        self._output_format = detect_case_format(case, self._template_format)
        return replace(case, format=self._format or "auto")

    def _check_parser(self) -> Finding:
        self._complete_reply = reply = self._request_reply()
        case = self._read_output(reply)
        if reply.calls:
            self._call_id = next(iter(reply.calls.values()))["id"] or self._call_id
        if failure := self._compare_calls(reply, case):
            return failure
        excerpt = to_json((reply.content or case.output).strip()[:_EXCERPT_LENGTH])
        if reply.finish_reason == "length":
            return self._describe_truncation(reply, excerpt)
        if not all(isinstance(arguments, dict) for _, arguments in _decode_calls(reply)):
            found = "a call's arguments are not valid JSON"
            return Finding("fail", found, self._build_parser_fix())
        if reply.calls:
            found = f"{format_count(len(reply.calls), 'call')} came back in tool_calls"
            return Finding("ok", found + f" ({case.format} format)" * bool(self._output_format))
        if case.tool_choice == "none":
            return Finding("skip", 'the request has tool_choice "none"')
        if has_unreadable_call(case):
            found = f"the model wrote a call that no built-in format reads: {excerpt}"
            fix = (
                "Save the output with `robust-parsers record`, and see why with `robust-parsers "
                "parse`. If the syntax is the model's own, use vLLM's parser for that model, or "
                "declare its format."
            )
            return Finding("fail", found, fix)
        fix = "Fix the template if it fails; else give a --prompt that needs a tool."
        return Finding("warn", f"the model wrote no call: {excerpt}", fix)

    def _compare_calls(self, reply: Reply, case: Case) -> Finding | None:
        """Return a failure if the calls in `reply` are not those that the model wrote."""
        parsed = parse_case(case)
        written = [call.name for call in parsed.calls]
        if self._fields.get("parallel_tool_calls") is False:
            written = written[:1]
        returned = [call["name"] for call in reply.calls.values()]
        call = f"a call in the {case.format} format"

        def has_call(text: str) -> bool:
            return bool(parse_case(replace(case, output=text, prompt_suffix="")).calls)

        if len(returned) > len(written):
            if not any(refusal.reason is Reason.QUOTED for refusal in parsed.refusals):
                return None
            found = "a call that was only drafted in reasoning, or quoted, came back in tool_calls"
        elif returned == written:
            if not (written and (tags := list_leaked_tags(reply.content, parsed))):
                return None
            found = f"{tags[0]}, of the {case.format} format, came back in the content"
        elif has_call(reply.content):
            found = f"{call} came back as text in the content"
        elif not returned and not reply.content.strip() and has_call(reply.reasoning):
            fix = "Remove --reasoning-parser, or choose the one made for this model."
            return Finding("fail", f"{call} came back inside the reasoning", fix)
        elif len(returned) < len(written):
            found = f"the model wrote {call} that was lost"
        else:
            found = f"the model called {to_json(written)}, but {to_json(returned)} came back"
        return Finding("fail", found, self._build_parser_fix())

    def _describe_truncation(self, reply: Reply, excerpt: str) -> Finding:
        detail = (
            f"after {format_count(len(reply.calls), 'call')} had started"
            if reply.calls
            else f"before any call: {excerpt}"
        )
        limit = self._fields["max_tokens"]
        if self._has_request_limit:
            found = f"the reply was truncated at the request's max_tokens of {limit:,}, {detail}"
            return Finding("fail", found, "Raise max_tokens in the client's request.")
        found = f"the reply was truncated at {format_count(limit, 'token')}, {detail}"
        return Finding("warn", found, "Run this again with a higher --max-tokens.")

    def _check_streaming(self) -> Finding:
        if (complete := self._complete_reply) is None:
            return _SKIPPED
        if complete.finish_reason == "length":
            return Finding("skip", "the reply was truncated at the token limit")
        streamed = self._request_reply(stream=True)
        if complete.token_ids and streamed.token_ids and complete.token_ids != streamed.token_ids:
            return Finding("skip", "the model wrote something else the second time")
        for part, extract in (("calls", _decode_calls), ("text", _normalize_content)):
            if extract(complete) != extract(streamed):
                values = (to_json(extract(reply))[:200] for reply in (complete, streamed))
                found = "different {}: {} without streaming, but {} with streaming".format(
                    part, *values
                )
                return Finding("fail", found, self._build_parser_fix())
        return Finding("ok", "the streaming reply equals the non-streaming one")

    def _check_template(self) -> Finding:
        # The user's other text may contain code that is unrelated to calls.
        system = get_system_messages(self._messages)
        dropped = Finding("fail", "the tools never reach the prompt", self._build_template_fix())
        try:
            prompt = self._client.render_prompt(
                [*system, QUESTION], [WEATHER_TOOL], **self._template_fields
            )
        except ServerResponseError as error:
            if self._client.ignores_tools([WEATHER_TOOL], "auto", **self._template_fields):
                return dropped
            return Finding("skip", f"the prompt cannot be read: {error.message}")
        if WEATHER_TOOL["function"]["description"] not in prompt:
            return dropped
        # DeepSeek V3's own syntax has a fence.
        native_call = render_calls(FORMATS[self._format], [SAMPLE_CALL]) if self._format else ""
        defects = [
            name
            for name, pattern in _PROMPT_DEFECTS.items()
            if pattern.search(prompt) and not pattern.search(native_call)
        ]
        if defects:
            found = f"the prompt shows {' and '.join(defects)}, which models copy"
            advice = "Look in your system prompt first. " if system else ""
            return Finding("fail", found, advice + self._build_template_fix())
        return Finding("ok", "the prompt shows the tools, with no fences or doubled braces")

    def _check_second_turn(self) -> Finding:
        single_call = build_history([self._call_id])
        if error := self._get_request_error(single_call):
            return Finding(
                "fail", f"a tool's result is rejected: {error}", self._build_template_fix()
            )
        if self._omits_result(single_call):
            return Finding(
                "fail", "a tool's result never reaches the prompt", self._build_template_fix()
            )
        if error := self._get_request_error(build_history([self._call_id, "call1test"])):
            found = f"the results of two parallel calls are rejected: {error}"
            return Finding("fail", found, self._build_template_fix())
        return Finding("ok", "the results of one call and of two are accepted")

    def _get_request_error(self, history: list[Json]) -> str | None:
        try:
            self._count_prompt_tokens(history, [WEATHER_TOOL])
        except ServerResponseError as error:
            return error.message
        return None

    def _omits_result(self, history: list[Json]) -> bool:
        try:
            prompt = self._client.render_history(history, [WEATHER_TOOL], **self._template_fields)
        except ServerResponseError:
            return False  # the template check reports that the prompt cannot be read
        return TOOL_RESULT not in prompt

    def _build_parser_fix(self) -> str:
        parser = f"robust_{self._format or 'auto'}"
        return (
            f"Start the server with --enable-auto-tool-choice --tool-call-parser {parser} "
            f'--tool-parser-plugin "$(robust-parsers path {parser})"'
        )

    def _build_template_fix(self) -> str:
        fix = "Start the server with the model's own template for tool use as --chat-template"
        name = self._format or "hermes"
        if name not in _TEMPLATE_MODELS:
            return f"{fix}; it writes calls in the {name} format"
        flag = f'--chat-template "$(robust-parsers path {name}.jinja)"'
        return f"{fix}, or for {_TEMPLATE_MODELS[name]} with {flag}"


def _run_check(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except ServerResponseError as error:
        return Finding("fail", error.message, "The server's log has the cause.")
    except ServerTimeoutError as error:
        return Finding("fail", error.message)


def _decode_calls(reply: Reply) -> list[tuple[str, object]]:
    """Return each call's name and arguments. Arguments that are not valid JSON stay a string."""
    calls: list[tuple[str, object]] = []
    for call in reply.calls.values():
        try:
            calls.append((call["name"], json.loads(call["arguments"])))
        except ValueError:
            calls.append((call["name"], call["arguments"]))
    return calls


def _normalize_content(reply: Reply) -> str:
    return " ".join(reply.content.split())


def print_report(report: Json) -> None:
    print_table(
        ("Check", "Result", "Found"),
        ((check["check"], check["status"], check["found"]) for check in report["checks"]),
    )
    # Fixes stay out of the table, whose wrapping would break the flags that are copied from them.
    names_by_fix: dict[str, list[str]] = {}
    for check in report["checks"]:
        if check["fix"]:
            names_by_fix.setdefault(check["fix"], []).append(check["check"])
    for fix, names in names_by_fix.items():
        print_line(f"Fix for {', '.join(names)}:\n  {fix}")
