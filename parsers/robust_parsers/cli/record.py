"""`robust-parsers record`: save a server's raw outputs as fixtures."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from robust_parsers.cli.client import Client, Reply, get_template_fields
from robust_parsers.cli.detection import detect_case_format
from robust_parsers.cli.inputs import Json, read_fixtures, read_text
from robust_parsers.cli.probes import WEATHER_TOOL, detect_template_format
from robust_parsers.cli.raw_output import read_raw_output
from robust_parsers.cli.terminal import (
    UserError,
    Verbatim,
    format_count,
    print_json,
    print_line,
    to_json,
)
from robust_parsers.fixtures import Case, parse_case, run_case

REVIEW_NOTICE = "expect is the parser's own result and needs review"
# The optional fields of a line that change how its output is parsed, and their defaults.
_CONTEXT_DEFAULTS = {
    "tool_choice": "auto",
    "prompt_suffix": "",
    "reasoning_parser": None,
    "chat_template_kwargs": None,
}


def record_fixtures(
    client: Client,
    conversations: Iterable[list[Json]],
    fields: Json,
    format: str | None,
    reasoning_parser: str | None,
) -> Iterator[Json]:
    """`fields` are those of each request, with its tools. With no `format`, detect it."""
    template_fields = get_template_fields(fields)
    # A server with no tool parser accepts only "none".
    is_auto = fields.get("tool_choice") != "none" and client.accepts_auto_tool_choice(
        [WEATHER_TOOL]
    )
    default_choice = "auto" if is_auto else "none"
    if client.ignores_tools(fields["tools"], default_choice, **template_fields):
        fix = "start the server with a template that shows tools"
        if not is_auto:
            fix += ", and without --exclude-tools-when-tool-choice-none"
        raise UserError(f"the tools do not reach the prompt: {fix}")
    template_format = None if format else detect_template_format(client, template_fields)
    lacks_reasoning_parser = False
    for messages in conversations:
        reply = client.request_token_ids(messages, **{"tool_choice": default_choice} | fields)
        case = replace(read_raw_output(client, reply, fields), reasoning_parser=reasoning_parser)
        name = format or detect_case_format(case, template_format) or template_format or "auto"
        lacks_reasoning_parser |= bool(reply.reasoning and not reasoning_parser)
        yield _build_fixture(replace(case, format=name), reply, client.model)
    if lacks_reasoning_parser:
        print_line(
            "The server has a reasoning parser: give its name as --reasoning-parser, here or to "
            "`compare`, to separate the reasoning from the content.",
            err=True,
        )


def _build_fixture(case: Case, reply: Reply, model: str) -> Json:
    context = {
        name: value
        for name, default in _CONTEXT_DEFAULTS.items()
        if (value := getattr(case, name)) != default
    }
    identity = [case.tools, case.output, *([context] if context else [])]
    digest = hashlib.sha256(to_json(identity).encode()).hexdigest()
    fixture: Json = {
        "id": f"{case.format}-{digest[:12]}",
        "format": case.format,
        "kind": "recorded",
        "tools": case.tools,
        "output": case.output,
        "finish_reason": case.finish_reason,
    } | context
    parsed = parse_case(case)
    if obstacle := _find_label_obstacle(case, reply, len(parsed.calls)):
        return fixture | {"origin": f"recorded from {model}; no expect, because {obstacle}"}
    calls = [
        {"name": call.name, "arguments": Verbatim(call.arguments_json)} for call in parsed.calls
    ]
    fixture["expect"] = {"content": parsed.content, "calls": calls}
    if case.reasoning_parser:
        fixture["expect"]["reasoning"] = parsed.reasoning
    if run_case(case, list(case.output)).spoiled:
        fixture["cut_while_streaming"] = True
    return fixture | {"origin": f"recorded from {model}; {REVIEW_NOTICE}"}


def _find_label_obstacle(case: Case, reply: Reply, call_count: int) -> str | None:
    """Return why the parser's result cannot be the label, judging by the server's own reply."""
    if case.is_forced and reply.calls and not call_count and case.finish_reason == "stop":
        return "the server's grammar forced a syntax that is not the format's"
    # The server's reasoning parser may know markers that the format does not declare.
    if reply.reasoning.strip() and (reply.calls or reply.content.strip()):
        _, reasoning, answer = case.output.partition(reply.reasoning.strip())
        answer_case = replace(case, output=answer, prompt_suffix="")
        if reasoning and call_count > len(parse_case(answer_case).calls):
            return "a call is inside what the server returned as reasoning"
    return None


def save_fixtures(fixtures: Iterable[Json], path: Path) -> None:
    """Append each new fixture as it arrives, so that a later error loses none of them."""
    has_cases = path.is_file() and str(path) != "-"
    seen_ids = {case.id for case in read_fixtures(path)} if has_cases else set()
    written_count = duplicate_count = 0
    try:
        if has_cases and b"\0" in path.read_bytes():
            raise UserError(f"{path} is not UTF-8, so nothing can be appended: save it as UTF-8")
        with click.open_file(path, "ab") as file:
            if has_cases and read_text(path)[-1:] not in ("", "\n"):
                file.write(b"\n")
            for fixture in fixtures:
                if fixture["id"] in seen_ids:
                    duplicate_count += 1
                    continue
                seen_ids.add(fixture["id"])
                print_json(fixture, file)
                written_count += 1
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    summary = (
        f"Wrote {format_count(written_count, 'fixture')}, "
        f"and skipped {format_count(duplicate_count, 'duplicate')}."
    )
    print_line(f"{summary} Each {REVIEW_NOTICE}.", err=True)
