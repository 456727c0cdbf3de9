"""Terminal output. Control characters from a model, a file or a server are always escaped."""

import difflib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

import click

# Control characters except tab and newline, bidi controls, line separators and lone surrogates.
_CONTROL_CHARACTERS = re.compile(
    r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red", "skip": "dim"}
_DIFF_COLORS = {"-": "red", "+": "green"}
_T = TypeVar("_T")


class UserError(click.ClickException):
    """An error that the user can fix. The command prints it on one line and exits."""

    exit_code = 2

    def format_message(self) -> str:
        return escape_controls(" ".join(self.message.split()))


class Verbatim(str):
    """JSON text that `to_json` copies, since decoding and encoding it can change numbers."""


def escape_controls(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def to_json(value: object) -> str:
    """Serialize `value` as JSON on one line."""
    if isinstance(value, Verbatim):
        # Valid JSON has these only between its tokens.
        return escape_controls(re.sub(r"[\r\n\t]\s*", "", value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(key)}: {to_json(value[key])}" for key in value) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    return escape_controls(json.dumps(value, ensure_ascii=False))


def print_json(value: object, file: IO[Any] | None = None) -> None:
    """Print `value` as JSON in UTF-8, regardless of the terminal's encoding."""
    click.echo(to_json(value).encode(), file)


def print_line(text: str = "", *, color: str | None = None, err: bool = False) -> None:
    click.echo(click.style(escape_controls(text), fg=color, reset=bool(color)), err=err)


def print_progress(text: str) -> None:
    """Print a progress message if standard error is a terminal."""
    if sys.stderr.isatty():
        print_line(text, err=True)


def track_progress(items: Sequence[_T], label: str) -> Iterator[_T]:
    """Yield `items`, with a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    with click.progressbar(items, label=label, show_pos=True, file=sys.stderr) as bar:
        yield from bar


def build_diff(before: list[str], after: list[str], names: tuple[str, str]) -> list[str]:
    return list(difflib.unified_diff(before, after, *names, lineterm=""))


def print_diff(lines: Iterable[str]) -> None:
    for line in lines:
        print_line(f"  {line}", color=_DIFF_COLORS.get(line[:1]))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table and a blank line, or nothing if there are no rows."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        # rich interprets markup in a plain string, but not in a Text.
        table.add_row(*(Text(escape_controls(cell), _STYLES.get(cell, "")) for cell in row))
    if table.row_count:
        Console().print(table, "")
