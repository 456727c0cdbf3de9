"""Sample text files of each category from the Python installation, /usr/share and this project."""

import hashlib
import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MAX_FILE_BYTES = 24_000
_MIN_FILE_BYTES = 100
_REPOSITORY = Path(__file__).parents[2]
_SKIPPED_DIRECTORIES = {"__pycache__", "site-packages", "dist-packages", "build"}

_SUFFIXES = {
    "source code": {".py", ".c", ".h", ".cpp", ".js", ".pl", ".java", ".sql", ".json", ".cmake"},
    "Markdown": {".md"},
    "XML": {".xml", ".pom", ".svg", ".html", ".xsl"},
    "shell": {".sh", ".bash", ".zsh"},
}
# Few machines have .tex or .bat files, so these categories are recognized by content.
_PATTERNS = {
    "LaTeX": re.compile(r"\\(?:frac\{|begin\{|mathbf\{|sum_|alpha\b)"),
    "Windows paths": re.compile(r":\\(?<=\b[A-Z]:\\)\\?[A-Za-z]{3,}[\\ ]"),
    "tool calls": re.compile(r"<(?:/?tool_call>|function=|parameter=|\|python_tag)|\[TOOL_CALLS\]"),
}
_PATTERN_SUFFIXES = {".py", ".md", ".rst", ".txt", ".tex", ".jinja", ".bat", ".ps1", ".cmake"}
CATEGORIES = (*_SUFFIXES, *_PATTERNS)


class SourceFile(NamedTuple):
    category: str
    name: str
    """The path relative to its search directory."""
    text: str
    anchor_lines: list[int]
    """The indices of the lines that are typical of `category`. Excerpts include one."""


def _get_search_directories() -> list[Path]:
    installation = [Path(sysconfig.get_path(key)) for key in ("stdlib", "purelib", "platlib")]
    return list(dict.fromkeys([*installation, Path("/usr/share"), _REPOSITORY]))


def _walk_files() -> Iterator[tuple[str, str]]:
    """Yield the relative name and the path of each file with a relevant suffix."""
    suffixes = tuple(_PATTERN_SUFFIXES.union(*_SUFFIXES.values()))
    for root in map(str, _get_search_directories()):
        for directory, children, file_names in os.walk(root):
            children[:] = [c for c in children if c[0] != "." and c not in _SKIPPED_DIRECTORIES]
            for file_name in file_names:
                if file_name.endswith(suffixes):
                    path = os.path.join(directory, file_name)
                    yield path[len(root) + 1 :], path


def _read_text(path: str) -> str:
    """Return "" for a file that is unreadable, not UTF-8, or outside the size limits."""
    try:
        if _MIN_FILE_BYTES <= os.path.getsize(path) <= MAX_FILE_BYTES:
            with open(path, encoding="utf-8", newline="") as file:
                return file.read()
    except (OSError, UnicodeDecodeError):
        pass
    return ""


def sample_files(seed: int, files_per_category: int) -> list[SourceFile]:
    # Ordering by hash keeps the rest of the sample stable when a file is added or removed.
    def hash_entry(entry: tuple[str, str]) -> tuple[bytes, str]:
        return hashlib.sha256(os.fsencode(f"{seed}:{entry[0]}")).digest(), entry[1]

    samples: dict[str, list[SourceFile]] = {category: [] for category in CATEGORIES}
    sampled_texts = {""}
    for name, path in sorted(_walk_files(), key=hash_entry):
        suffix = os.path.splitext(name)[1]
        # The rare categories come first, so that a common one does not take their files.
        categories = [
            category
            for category in reversed(CATEGORIES)
            if len(samples[category]) < files_per_category
            and suffix in _SUFFIXES.get(category, _PATTERN_SUFFIXES)
        ]
        if not categories or (text := _read_text(path)) in sampled_texts:
            continue
        for category in categories:
            pattern = _PATTERNS.get(category, re.compile(r"\S"))
            if pattern.search(text):
                anchors = [i for i, line in enumerate(text.split("\n")) if pattern.search(line)]
                samples[category].append(SourceFile(category, name, text, anchors))
                sampled_texts.add(text)
                break
    return [file for files in samples.values() for file in files]
