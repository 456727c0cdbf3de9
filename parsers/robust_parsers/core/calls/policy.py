"""Judge a call: first by the text before it, and again once it has been read."""

import json
import re
from typing import NamedTuple

from ..errors import MalformedError, ParseError
from ..events import Reason
from ..options import Mode, ParseOptions
from .builder import CallBuilder, CallPrefix
from .definitions import is_definition
from .sentences import explain_preceding_prose

MAX_CALL_LENGTH = 16 * 1024 * 1024
UNLIMITED = 1 << 60

CODE_BEFORE = re.compile(r"[=(] ?\Z")


class Accept(NamedTuple):
    """It is a call whatever follows."""


class Defer(NamedTuple):
    """It is a call unless the text after it shows otherwise."""

    max_trailing_prose: int
    reason: Reason = Reason.ILLUSTRATION
    detail: str = "too much prose follows it"
    follows_prose: bool = False
    """Whether it is an unmarked call after prose, which has the strictest conditions."""
    needs_normal_end: bool = False
    """Whether it is in a block that might have closed if the output had not been truncated."""
    may_be_in_value: bool = False
    """Whether it follows a call whose quotes were broken, so that its end is not known."""


class Reject(NamedTuple):
    """It is no call whatever it holds."""

    reason: Reason
    detail: str


Verdict = Accept | Defer | Reject
ACCEPT = Accept()
AFTER_LONG_PROSE = Reject(Reason.ILLUSTRATION, "too much prose precedes it")
AFTER_BROKEN_VALUE = Defer(
    UNLIMITED,
    Reason.QUOTED,
    "it may be inside a value of an earlier call",
    may_be_in_value=True,
)


def judge_unmarked_call(
    prefix: CallPrefix, prose: str, prose_length: int, options: ParseOptions, is_native: bool
) -> Verdict:
    """`prose` ends the text since the last call. `is_native` means that no marker is missing."""
    chatter = options.settings.chatter
    if options.mode is Mode.ANSWER:
        return Reject(Reason.ILLUSTRATION, "the request asks for a response format")
    if options.mode is Mode.FORCED and is_native:
        return ACCEPT
    if chatter is None and (prose_length or not is_native):
        return Reject(Reason.ILLUSTRATION, "unmarked calls are turned off")
    if not prose_length:
        return ACCEPT
    if chatter is None or prose_length > chatter:
        return AFTER_LONG_PROSE
    if CODE_BEFORE.search(prefix.lookbehind):
        return Reject(Reason.QUOTED, "it is part of a line of code")
    if detail := explain_preceding_prose(prose):
        return Reject(Reason.ILLUSTRATION, detail)
    return Defer(chatter, follows_prose=True)


def is_invalidation_key(call: CallBuilder, key: str) -> bool:
    """Whether repeating `key` with the value `{}` makes the arguments break the schema."""
    return key in call.schema.get_required_keys() and call.schema.get_member(key).excludes_objects


def check_call(call: CallBuilder, arguments: str, verdict: Verdict, options: ParseOptions) -> None:
    """Raise `ParseError` unless `call`, read to its end as `arguments`, is a call."""
    if is_definition(arguments, call.keys, call.schema):
        raise ParseError(Reason.DEFINITION, "its arguments are a schema")
    if not call.prefix.is_marked and not call.is_offered:
        raise ParseError(Reason.UNKNOWN_TOOL, "it has no marker and names no offered tool")
    if options.requires_offered_tool and not call.is_offered:
        raise ParseError(Reason.UNKNOWN_TOOL, "the request does not allow its tool")
    if isinstance(verdict, Reject):
        raise ParseError(*verdict)
    if isinstance(verdict, Defer) and verdict.follows_prose and not call.has_required_keys():
        raise ParseError(Reason.ILLUSTRATION, "it follows prose and lacks a required argument")
    if call.repairs and _is_restarted(call, arguments):
        raise MalformedError("its arguments are another call")
    if options.settings.strict and call.repairs:
        raise ParseError(Reason.NEEDS_REPAIR, "it needs: " + ", ".join(sorted(call.repairs)))


def _is_restarted(call: CallBuilder, arguments: str) -> bool:
    """Whether the model began the call again where its arguments belong."""
    if "name" not in call.keys or call.schema.declares_key("name"):
        return False
    members = json.loads(arguments, parse_int=len)
    has_arguments = any(isinstance(value, dict) for value in members.values())
    return (
        has_arguments and isinstance(members["name"], str) and members["name"] in call.tools.tools
    )
