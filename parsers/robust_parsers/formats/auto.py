"""The union of several formats, for a server whose model is not known."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from ..core.syntax import Syntax
from .spec import CallId, CallSyntax, Format, JsonArguments, Unmarked, as_tuple

_T = TypeVar("_T")


def merge_formats(name: str, formats: list[Format]) -> Format:
    calls = _deduplicate(_restrict_unmarked(call) for f in formats for call in f.calls)
    return Format(
        name,
        tuple(c for c in calls if c.is_native or replace(c, is_native=True) not in calls),
        section=_deduplicate(item for f in formats for item in as_tuple(f.section)),
        reasoning=_deduplicate(item for f in formats for item in as_tuple(f.reasoning)),
        tool_result=_deduplicate(item for f in formats for item in as_tuple(f.tool_result)),
        end_tokens=_deduplicate(item for f in formats for item in as_tuple(f.end_tokens)),
        text_header=_deduplicate(item for f in formats for item in as_tuple(f.text_header)),
        # The strictest style, so that most templates accept the id in a later turn.
        call_id=CallId.SHORT,
    )


def prefer_family(merged: Format, family: Format) -> Format:
    """Return `merged` with the syntax of `family` first, and with its other settings."""
    union = merge_formats(merged.name, [family, merged])
    return replace(
        union,
        calls=_deduplicate([*family.calls, *merged.calls]),
        reasoning=family.reasoning,
        call_id=family.call_id,
        structural_tag=family.structural_tag,
    )


def _restrict_unmarked(call: CallSyntax) -> CallSyntax:
    """With the family unknown, a bare name starts a call only before JSON that opens the reply."""
    is_allowed = call.unmarked is not Unmarked.NEVER and isinstance(call.arguments, JsonArguments)
    has_marker = Syntax(call, is_declared=True).has_marker
    unmarked = Unmarked.AT_START if is_allowed else Unmarked.NEVER
    return replace(call, unmarked=unmarked, is_native=call.is_native and has_marker)


def _deduplicate(items: Iterable[_T]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(items))
