"""A call while it is being read: what precedes it, its name, and its arguments so far."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ..errors import MalformedError
from ..events import Repair
from ..schema import ANY, Schema
from ..tools import MAX_NAME_LENGTH, ToolIndex
from ..values.escapes import escape_text
from ..values.output import ArgumentBuffer


class Marker(IntEnum):
    """How strongly the text before a body announces a call."""

    ABSENT = 0
    HINTED = 1  # a wrong tag or a fence's language suggests one
    INHERITED = 2  # the previous call's marker is still open
    EXPLICIT = 3


class CallPrefix(NamedTuple):
    """The markers, tags, fences and brackets before a call's header or body."""

    offset: int
    lookbehind: str
    has_no_preceding_prose: bool
    marker: Marker = Marker.ABSENT
    marker_token: str = ""
    end_tokens: tuple[str, ...] = ()
    """The tokens that close the marker, while it is open."""
    has_open_tag: bool = False
    is_adjacent: bool = False
    """Whether no white space follows the last token."""
    is_multiline: bool = False
    bracket_count: int = 0
    in_list: bool = False
    has_inner_fence: bool = False
    repairs: frozenset[Repair] = frozenset()

    @property
    def is_marked(self) -> bool:
        return self.marker >= Marker.INHERITED


class CallBuilder:
    def __init__(self, prefix: CallPrefix, tools: ToolIndex) -> None:
        self.prefix = prefix
        self.tools = tools
        self.name = ""
        self.is_offered = False
        self.schema: Schema = ANY
        self.keys: list[str] = []
        self.arguments = ArgumentBuffer()
        """The arguments as JSON, without the closing brace."""
        self.write = self.arguments.write
        self.repairs = set(prefix.repairs)
        self.has_all_arguments = False

    def set_name(self, written: str) -> None:
        name = self.tools.resolve_name(written)
        if name is None:
            if not written.strip() or len(written) > MAX_NAME_LENGTH or not written.isprintable():
                raise MalformedError("the name is empty, too long or not printable")
            self.name = written
            return
        if name != written:
            self.repairs.add(Repair.NAME)
        self.name, self.is_offered, self.schema = name, True, self.tools.get_schema(name)

    def add_repair(self, repair: Repair) -> None:
        self.repairs.add(repair)

    def add_repairs(self, repairs: Iterable[Repair]) -> None:
        self.repairs.update(repairs)

    def add_key(self, key: str) -> None:
        """Write a top-level key, after the opening brace has been written."""
        self.write(f'{", " if self.keys else ""}"{escape_text(key)}": ')
        self.keys.append(key)

    def close_arguments(self) -> None:
        self.has_all_arguments = True

    def replace_arguments(self, arguments: str, keys: list[str]) -> None:
        """Replace arguments, none of which has been sent, with the JSON object `arguments`."""
        self.arguments.discard_unsent()
        self.write(arguments[1:-1])
        self.keys[:] = keys

    def has_required_keys(self) -> bool:
        return self.schema.get_required_keys().issubset(self.keys)
