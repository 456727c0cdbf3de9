"""The commands and their options. Each imports what it needs when it runs, to start quickly."""

import io
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

import click

from robust_parsers import FORMATS
from robust_parsers.cli.inputs import (
    Json,
    ToolsFile,
    read_fixture_paths,
    read_settings,
    read_text,
    read_tools_file,
)
from robust_parsers.cli.terminal import UserError, print_json
from robust_parsers.paths import get_shipped_path

_FILE = click.Path(path_type=Path, readable=False)
_POSITIVE = click.IntRange(min=1)

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_max_tokens_option = click.option(
    "--max-tokens",
    type=_POSITIVE,
    help="The token limit of a reply.  [default: the request's, else 2048]",
)


def _format_option(default: str) -> Callable[[Any], Any]:
    return click.option(
        "--format",
        type=click.Choice(list(FORMATS)),
        metavar="NAME",
        help=f"The model's call syntax, such as hermes, qwen_xml or mistral.  [default: {default}]",
    )


def _tools_option(required: bool = False) -> Callable[[Any], Any]:
    return click.option(
        "--tools",
        type=_FILE,
        metavar="FILE",
        required=required,
        callback=lambda context, option, path: read_tools_file(path) if path else None,
        help="JSON: a list of tools, a complete chat request or an MCP listing.",
    )


def _server_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("url"),
        click.option("--model", help="Needed if the server has several."),
        click.option(
            "--api-key", envvar="ROBUST_PARSERS_API_KEY", show_envvar=True, help="The server's key."
        ),
        click.option("--timeout", type=_POSITIVE, default=300, help="Seconds for each request."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _print_and_exit(
    report: Json, print_report: Callable[[Json], None], as_json: bool, is_success: bool
) -> NoReturn:
    (print_json if as_json else print_report)(report)
    sys.exit(0 if is_success else 1)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="robust-parsers")
def main() -> None:
    """Find out why tool calls fail.

    An invalid file or an unreachable server ends any command with exit status 2.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command()
@click.argument("file", type=_FILE, default="-")
@_tools_option()
@_format_option("the case's, else hermes")
@click.option("--id", "case_id", help="Show only this case of a fixture file.")
@_json_option
def parse(
    file: Path, tools: ToolsFile | None, format: str | None, case_id: str | None, as_json: bool
) -> None:
    """Show the calls and repairs in a model's raw output.

    Reads FILE, or standard input: one raw output, or lines of fixtures or captures. A directory
    means every .jsonl file under it. Exits with 1 if there is no call.
    """
    from robust_parsers.cli.explain import explain_case, explain_output, find_cases, print_report

    settings, offered = read_settings(), tools.tools if tools else None
    text = "" if file.is_dir() else read_text(file)
    cases = [c for _, c in read_fixture_paths([file])] if file.is_dir() else find_cases(file, text)
    if cases is None and case_id is None:
        reports = [explain_output(text, offered, format or "hermes", settings)]
    else:
        reports = [
            explain_case(
                replace(case, format=format or case.format, tools=offered or case.tools), settings
            )
            for case in cases or []
            if case_id in (None, case.id)
        ]
    if not reports:
        raise UserError(f"{file} has no case" + (f" with the id {case_id!r}" if case_id else ""))
    for report in reports:
        (print_json if as_json else print_report)(report)
    sys.exit(0 if any(report["calls"] for report in reports) else 1)


@main.command()
@click.argument("files", type=_FILE, nargs=-1, required=True)
@click.option(
    "--stock-parser", metavar="NAME", help="vLLM's tool parser.  [default: that of each format]"
)
@click.option("--reasoning-parser", metavar="NAME", help="For the lines that name none.")
@click.option(
    "--tokenizer", metavar="MODEL", help="A model's name or directory.  [default: built in]"
)
@click.option("--examples", type=click.IntRange(min=0), default=2, help="Diffs of each kind.")
@_json_option
def compare(files: tuple[Path, ...], examples: int, as_json: bool, **options: str | None) -> None:
    """Compare vLLM's stock parser with ours on saved outputs.

    FILES are fixtures or captures, and a directory means every .jsonl file under it. Needs vLLM,
    but no GPU and no server.
    """
    from robust_parsers.cli.compare import compare_cases, print_report

    read_settings()
    report = compare_cases(read_fixture_paths(files), **options)
    if as_json:
        print_json(report)
    else:
        print_report(report, examples)


@main.command()
@click.argument("fixtures", type=_FILE, nargs=-1, required=True)
@_json_option
def replay(fixtures: tuple[Path, ...], as_json: bool) -> None:
    """Check fixture files, with and without streaming.

    A directory means every .jsonl file under it. Exits with 1 if a case fails.
    """
    from robust_parsers.cli.replay import print_report, replay_fixtures

    report = replay_fixtures(fixtures)
    _print_and_exit(report, print_report, as_json, is_success=not report["failures"])


@main.command()
@_server_options
@_tools_option(required=True)
@click.option("--prompt", multiple=True, help="A user's message. May be repeated.")
@click.option("--prompts", type=_FILE, metavar="FILE", help="One user message per line.")
@click.option("--samples", type=_POSITIVE, default=1, help="Replies to each prompt.")
@click.option("--temperature", type=click.FloatRange(min=0), help="Otherwise the server's own.")
@_max_tokens_option
@_format_option("detected")
@click.option("--reasoning-parser", metavar="NAME", help="The server's, to store in each line.")
@click.option(
    "-o", "--output", type=_FILE, metavar="FILE", default="-", help="The file to append to."
)
def record(
    tools: ToolsFile,
    prompt: tuple[str, ...],
    prompts: Path | None,
    samples: int,
    temperature: float | None,
    max_tokens: int | None,
    format: str | None,
    reasoning_parser: str | None,
    output: Path,
    **server: Any,
) -> None:
    """Capture raw outputs from the server at URL as fixtures.

    With no prompt, sends the messages of the request in --tools.
    """
    from robust_parsers.cli.client import DEFAULT_MAX_TOKENS, Client
    from robust_parsers.cli.record import record_fixtures, save_fixtures

    lines = read_text(prompts).split("\n") if prompts else []
    conversations = tools.build_conversations([*prompt, *filter(str.strip, lines)])
    if not conversations:
        raise UserError("no prompt: give --prompt, --prompts or a complete request in --tools")
    fields = tools.fields | {"tools": tools.tools}
    fields["max_tokens"] = max_tokens or fields.get("max_tokens", DEFAULT_MAX_TOKENS)
    if temperature is not None:
        fields["temperature"] = temperature
    client, conversations = Client(**server), conversations * samples
    save_fixtures(record_fixtures(client, conversations, fields, format, reasoning_parser), output)


@main.command()
@_server_options
@_tools_option()
@click.option("--prompt", help="A user's message that should lead to a call.")
@_max_tokens_option
@_json_option
def doctor(
    tools: ToolsFile | None,
    prompt: str | None,
    max_tokens: int | None,
    as_json: bool,
    **server: Any,
) -> None:
    """Check the server at URL and give the fix for each failure.

    Asks for the weather, unless given your tools and prompt. Exits with 1 if a check fails.
    """
    from robust_parsers.cli.client import Client
    from robust_parsers.cli.doctor import Doctor, print_report
    from robust_parsers.cli.probes import QUESTION, WEATHER_TOOL

    tools = tools or ToolsFile([WEATHER_TOOL], [QUESTION])
    conversations = tools.build_conversations([prompt] if prompt else [])
    if not conversations:
        raise UserError("give a --prompt that should lead to a call of one of these tools")
    findings = Doctor(Client(**server), conversations[0], tools, max_tokens).run_checks()
    checks = [{"check": check} | asdict(finding) for check, finding in findings]
    is_success = all(check["status"] != "fail" for check in checks)
    _print_and_exit({"checks": checks}, print_report, as_json, is_success)


@main.command()
@click.argument("name")
def path(name: str) -> None:
    """Print the absolute path of a plugin file or template.

    NAME is a plugin such as robust_hermes, or a template such as hermes.jinja.
    """
    try:
        click.echo(bytes(get_shipped_path(name)))
    except ValueError as error:
        raise UserError(str(error)) from None
