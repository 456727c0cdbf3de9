"""In a string that was not escaped, find the valid escapes that are meant literally."""

import re

from ..buffer import EOF
from ..errors import MalformedError

# Stands for an escaped backslash, at the same length, while the other backslashes are examined.
MASK = EOF * 2
AMBIGUOUS_BACKSLASHES = "the backslashes in a string have more than one interpretation"

_DRIVE = r"(?<![\w\\][A-Z]:\\)(?<=[A-Z]:\\)"
# Escapes that are rare in an escaped string, and common as the start of something literal.
MAY_BE_LITERAL = re.compile(rf"\\(?:[abfv0-7]|{_DRIVE})")

_NEVER_MEANT = re.compile(r"\\[abfv1-7/]")
_CONTROL_OR_WORD = re.compile(r"\\(?:b|f(?=[a-z]))")
# LaTeX commands. A tab that indents a line, or a carriage return before a newline, is an escape.
_COMMAND = re.compile(
    r"\\(?:r(?=[a-z])|(?<!\\[nt]\\)(?<![\n\t]\\)t(?=[a-z])"
    r"|n(?=(?:ew(?:command|line|page|theorem|environment)|abla|oindent|onumber|otin|eq)(?![a-z])))"
)
# `\\d` shows that some backslashes were escaped. `\\n` may as well be a line continuation.
_ESCAPED_BACKSLASH = re.compile(rf"""{MASK}[^nrt\s\\"'{EOF}]""")
# The same for `\n` before the closing quote of a literal in code.
_AMBIGUOUS = re.compile(rf"""{MASK}|\\n\\?["'][\s.,;)\]]""")
_SEGMENT = r"[\w.$%~*@+(){}-]++"
_PATH = re.compile(
    rf"(?<![\w.$%~*@+(){{}}\\-])(?:(?P<drive>[A-Za-z]:)|{_SEGMENT})"
    rf"(?:\\{_SEGMENT}(?:(?: [A-Z(\d][\w.()-]*+){{1,3}}(?=\\))?)++"
)
_PATH_END = re.compile(
    r"(?<=\.(?:txt|exe|log|dll|csv|bat|ini))\\[rn]|\\[rnt](?![a-z\d_.]|[A-Z]\w*\.\w+\Z)"
)
_EXTENSION = re.compile(r"\w\.[A-Za-z]\w{0,4}\Z")
_DRIVE_START = re.compile(r"[A-Za-z]:\\")
_PATH_SEPARATOR = re.compile(r"""\\(?!["'])""")


def find_literal_backslashes(
    text: str, invalid: re.Pattern[str], has_inner_quotes: bool
) -> list[int]:
    """Return, in order, the indexes of the valid escapes in `text` that keep their backslash."""
    invalid_count = len(invalid.findall(text))
    if not invalid_count:
        is_unescaped = (has_inner_quotes or "\n" in text) and MASK not in text
        return [match.start() for match in _CONTROL_OR_WORD.finditer(text)] if is_unescaped else []
    indexes = {match.start() for match in _NEVER_MEANT.finditer(text)}
    # Where most backslashes were escaped, an invalid escape is only a slip.
    if 2 * len(_ESCAPED_BACKSLASH.findall(text)) < invalid_count:
        if not _is_single_path(text) and _AMBIGUOUS.search(text):
            raise MalformedError(AMBIGUOUS_BACKSLASHES)
        indexes.update(match.start() for match in _COMMAND.finditer(text))
    for start, end in _find_paths(text, invalid):
        indexes.update(match.start() for match in _PATH_SEPARATOR.finditer(text, start, end))
    return sorted(index for index in indexes if not invalid.match(text, index))


def _is_single_path(text: str) -> bool:
    return bool(_DRIVE_START.match(text)) and not _PATH_END.search(text)


def _find_paths(text: str, invalid: re.Pattern[str]) -> list[tuple[int, int]]:
    """Find the Windows paths. `x:\\nreturn` is not one, so a path needs more than its shape."""
    if _is_single_path(text):
        return [(0, len(text))]
    spans = []
    for match in _PATH.finditer(text):
        path_end = _PATH_END.search(match[0])
        path = match[0][: path_end.start()] if path_end else match[0]
        if drive := match["drive"]:
            is_path = drive.isupper() or invalid.search(path)
        else:
            is_path = invalid.search(path) and (_EXTENSION.search(path) or path == text)
        if is_path:
            spans.append((match.start(), match.start() + len(path)))
    return spans
