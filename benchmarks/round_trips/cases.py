"""Turn each sampled file into write, edit and shell calls, with each kind of syntax error."""

import hashlib
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

from benchmarks.round_trips.corpus import SourceFile
from benchmarks.round_trips.syntax_errors import WELL_FORMED, Arguments, ErrorKind, render_output

_PARAMETERS = {
    "write_file": ["path", "content"],
    "edit_file": ["path", "old_text", "new_text"],
    "run_shell": ["command"],
}
TOOLS = [
    {
        "name": name,
        "parameters": {
            "type": "object",
            "properties": {key: {"type": "string"} for key in keys},
            "required": keys,
        },
    }
    for name, keys in _PARAMETERS.items()
]
_MAX_CONTEXT_LINES = 5
_WELL_FORMED_FORMAT_COUNT = 10


class Case(NamedTuple):
    file: SourceFile
    kind: ErrorKind
    format_name: str
    tool_name: str
    arguments: Arguments
    output: str

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.format_name}:{self.output}".encode()).hexdigest()[:10]


def _build_calls(file: SourceFile, random: Random) -> dict[str, Arguments]:
    lines = file.text.split("\n")

    def sample_excerpt() -> str:
        anchor = random.choice(file.anchor_lines)
        start = max(0, anchor - random.randint(0, _MAX_CONTEXT_LINES))
        return "\n".join(lines[start : anchor + 1 + random.randint(0, _MAX_CONTEXT_LINES)])

    write = {"path": file.name, "content": file.text}
    return {
        # Some models write the path last, where a misread content value can absorb it.
        "write_file": write if random.random() < 0.75 else dict(reversed(write.items())),
        "edit_file": {
            "path": file.name,
            "old_text": sample_excerpt(),
            "new_text": sample_excerpt(),
        },
        "run_shell": {"command": lines[random.choice(file.anchor_lines)].strip()},
    }


def build_cases(
    file: SourceFile, seed: int, kinds: list[ErrorKind], format_names: list[str]
) -> Iterator[Case]:
    """Yield each call well-formed in a few random formats, and with each error in one.

    Formats share their value readers, so more files find more defects than more formats do.
    """
    for tool_name, arguments in _build_calls(file, Random(f"{seed}:{file.name}")).items():
        for kind in kinds:
            # One generator for each kind, so that selecting kinds does not change their cases.
            random = Random(f"{seed}:{file.name}:{tool_name}:{kind.name}")
            cases = (
                Case(file, kind, format_name, tool_name, arguments, output)
                for format_name in random.sample(format_names, len(format_names))
                if (output := render_output(kind, format_name, tool_name, arguments, random))
            )
            yield from islice(cases, _WELL_FORMED_FORMAT_COUNT if kind is WELL_FORMED else 1)
