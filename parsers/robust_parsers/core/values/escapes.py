"""Convert the inside of a quoted string to that of a JSON string, changing no more than needed."""

import re
import unicodedata
from json.decoder import scanstring  # type: ignore[attr-defined]
from json.encoder import encode_basestring

from ..buffer import EOF
from ..errors import MalformedError
from ..events import Repair
from .backslashes import AMBIGUOUS_BACKSLASHES, MASK, MAY_BE_LITERAL, find_literal_backslashes
from .output import PIECES_PER_BLOCK, Write

# A string up to this long is decoded only once it is complete, when all its escapes are known.
_MAX_BUFFERED_LENGTH = 256

_HEX = "[0-9a-fA-F]"
_CHARACTER_NAME = r"N\{[\w -]{1,88}\}"
_INVALID_IN_JSON = re.compile(rf"""\\(?!["/bfnrt']|u{_HEX}{{4}})""")
_INVALID_IN_PYTHON = re.compile(
    rf"""\\(?!["abfnrtv'0-7\n]|u{_HEX}{{4}}|x{_HEX}{{2}}|U00(?:0{_HEX}|10){_HEX}{{4}}"""
    rf"|{_CHARACTER_NAME})"
)
_ONLY_IN_PYTHON = re.compile(
    rf"\\(?:(x{_HEX}{{2}}|U{_HEX}{{8}})|([0-7]{{1,3}})|({_CHARACTER_NAME})|[av\n])"
)
_SIMPLE_ESCAPES = {"\\a": "\\u0007", "\\v": "\\u000b", "\\\n": ""}
# A high surrogate stays with the escape after it, since the two are one character.
_INCOMPLETE_ESCAPE = re.compile(
    r"\\(?:u[dD][89abAB]\w\w\\)?(?:[uxU0-7]\w{0,7}|N(?:\{[\w -]{0,88})?)\Z", re.ASCII
)
_UNICODE_START = re.compile(r"\\u")  # twice as fast as `in` among many backslashes
_UNICODE = re.compile(rf"(?:\\u(?!00[0-7]){_HEX}{{4}})+")
# Text that needs no conversion, and has no escape that `MAY_BE_LITERAL` matches in any context.
_match_verbatim = re.compile(
    rf"""(?:[^\\"\x00-\x1f{EOF}]++|(?<![A-Z]:)(?<=..)\\["nrt])*+"""
).fullmatch
_CONTROL = re.compile("[\x00-\x1f]")


def escape_text(text: str) -> str:
    """Escape text in which a backslash has no special meaning."""
    return encode_basestring(text)[1:-1]


def decode_string(json_string: str) -> str:
    text: str = scanstring(json_string, 1)[0]
    return text


def unescape_unicode(valid_json: str) -> str:
    """Write non-ASCII characters as themselves."""
    if not _UNICODE_START.search(valid_json):
        return valid_json
    masked = valid_json.replace("\\\\", EOF)
    return _UNICODE.sub(_decode_utf16, masked).replace(EOF, "\\\\")


class StringDecoder:
    """Writes one string as JSON. `add` takes pieces that do not end in an unpaired backslash.

    An invalid escape shows that the string was not escaped, which changes the meaning of earlier
    escapes. So `flush` stops at the first escape that such evidence is likely to change.
    """

    def __init__(self, write: Write, repairs: set[Repair], is_python: bool) -> None:
        self._write = write
        self._repairs = repairs
        self._is_python = is_python
        self._invalid = _INVALID_IN_PYTHON if is_python else _INVALID_IN_JSON
        self._written: list[str] = []  # here and in `_pending`, `MASK` is an escaped backslash
        self._pending: list[str] = []
        self._block_count = 0  # the joined pieces at the start of `_pending`
        self._length = 0
        self._is_blocked = False

    def add(self, piece: str) -> None:
        pending = self._pending
        pending.append(piece.replace("\\\\", MASK))
        if len(pending) > self._block_count + PIECES_PER_BLOCK:
            pending[self._block_count :] = ["".join(pending[self._block_count :])]
            self._block_count += 1
        self._length += len(piece)

    def is_unescaped_path(self) -> bool:
        """Whether the string so far, which starts with a drive, is short and was not escaped."""
        if self._length > _MAX_BUFFERED_LENGTH:
            return False
        return self._invalid.search("".join(self._written + self._pending)) is not None

    def flush(self) -> None:
        if self._is_blocked:
            return
        text, rest = "".join(self._pending), ""
        is_verbatim = self._length > _MAX_BUFFERED_LENGTH and _match_verbatim(text)
        if not is_verbatim and ("\\" in text or MASK in text):
            if self._length <= _MAX_BUFFERED_LENGTH:
                return
            context = "".join(self._written[-3:])[-3:]
            if MAY_BE_LITERAL.search(context + text, len(context)):
                self._is_blocked = True
                return
            if incomplete := _INCOMPLETE_ESCAPE.search(text, len(text) - 96):
                text, rest = text[: incomplete.start()], incomplete[0]
        self._pending, self._block_count = [rest], 0
        if text:
            self._written.append(text)
            self._write(text if is_verbatim else self._convert(text))

    def close(self, has_inner_quotes: bool) -> None:
        pending = "".join(self._pending)
        text = "".join([*self._written, pending])
        if "\\" in text:
            indexes = find_literal_backslashes(text, self._invalid, has_inner_quotes)
            if indexes:
                pending = self._mask_backslashes(text, indexes)[len(text) - len(pending) :]
        self._pending.clear()
        self._write(self._convert(pending))

    def abort(self) -> None:
        """Write the rest of a string that has no end, so that chunking does not show."""
        self._write(self._convert("".join(self._pending)))

    def _mask_backslashes(self, text: str, indexes: list[int]) -> str:
        # This depends on offsets alone, and not on how much a stream happens to have flushed.
        blocker = MAY_BE_LITERAL.search(text)
        flushable_length = blocker.start() if blocker else len(text)
        if flushable_length > _MAX_BUFFERED_LENGTH and indexes[0] < flushable_length:
            raise MalformedError(AMBIGUOUS_BACKSLASHES)
        self._repairs.add(Repair.ESCAPES)
        bounds = zip([-1, *indexes], [*indexes, len(text)], strict=True)
        return MASK.join(text[start + 1 : end] for start, end in bounds)

    def _convert(self, text: str) -> str:
        if "\\" in text:
            text, invalid_count = self._invalid.subn(MASK, text)
            if invalid_count or (not self._is_python and "\\'" in text):
                self._repairs.add(Repair.ESCAPES)
            if self._is_python:
                text = _ONLY_IN_PYTHON.sub(_convert_python_escape, text)
            text = text.replace("\\'", "'")
            if "\\u" in text:
                text = _UNICODE.sub(_decode_utf16, text)
        if '"' in text:
            text = text.replace('\\"', '"').replace('"', '\\"')
        text = text.replace(EOF, "\\")
        # `isprintable` and `replace` are several times as fast as the pattern.
        if not text.isprintable() and _CONTROL.search(text):
            self._repairs.add(Repair.RAW_NEWLINES)
            text = text.replace("\n", "\\n").replace("\t", "\\t")
            return text if text.isprintable() else _CONTROL.sub(_escape_match, text)
        return text


def _decode_utf16(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace")


def _escape_match(character: re.Match[str]) -> str:
    return escape_text(character[0])


def _convert_python_escape(escape: re.Match[str]) -> str:
    hexadecimal, octal, name = escape.groups()
    if hexadecimal or octal:
        code = int(hexadecimal[1:], 16) if hexadecimal else int(octal, 8)
        return chr(code) if code > 0xFFFF else f"\\u{code:04x}"
    if not name:
        return _SIMPLE_ESCAPES[escape[0]]
    try:
        return unicodedata.lookup(name[2:-1]).replace("\\", MASK)
    except KeyError:
        return MASK + name
