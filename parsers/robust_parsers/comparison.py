"""Classify how our result for one output differs from the stock parser's."""

import json
import os
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple

from .core.values.valid_json import reject_constant


class Result(NamedTuple):
    """What a client receives for one output."""

    content: str
    calls: tuple[tuple[str, str], ...]
    """The name and the arguments, as JSON text, of each call."""
    reasoning: str = ""


class ResultBuilder:
    """Merges deltas as a client does. It copies their strings, since the host modifies deltas."""

    def __init__(self) -> None:
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[int, tuple[list[str], list[str]]] = {}

    def add_delta(self, delta: Any) -> None:
        if delta is None:
            return
        if delta.content:
            self._content.append(delta.content)
        if delta.reasoning:
            self._reasoning.append(delta.reasoning)
        for call in delta.tool_calls or ():
            name, arguments = self._calls.setdefault(call.index, ([], []))
            if call.function:
                name.append(call.function.name or "")
                arguments.append(call.function.arguments or "")

    def build_result(self) -> Result:
        calls = tuple(("".join(name), "".join(parts)) for name, parts in self._calls.values())
        return Result("".join(self._content), calls, "".join(self._reasoning))


def convert_result(reasoning: str | None, content: str | None, calls: Any) -> Result:
    """Take what the host's `Parser.parse` returns."""
    named_arguments = tuple((call.name, call.arguments) for call in calls or ())
    return Result(content or "", named_arguments, reasoning or "")


class Difference(StrEnum):
    SAME = "same"
    ONLY_OURS_HAS_CALLS = "only_ours_has_calls"
    ONLY_STOCK_HAS_CALLS = "only_stock_has_calls"
    VALUES_DIFFER = "values_differ"
    """Both have calls, and their count, order, names or arguments differ."""
    TEXT_DIFFERS = "text_differs"
    """The calls are equal, and the content or the reasoning differs."""


def classify_difference(ours: Result, stock: Result) -> Difference:
    """Return the first difference that applies, in the order of `Difference`."""
    if bool(ours.calls) != bool(stock.calls):
        return Difference.ONLY_OURS_HAS_CALLS if ours.calls else Difference.ONLY_STOCK_HAS_CALLS
    if len(ours.calls) != len(stock.calls) or not all(map(_is_same_call, ours.calls, stock.calls)):
        return Difference.VALUES_DIFFER
    texts = ((ours.content, stock.content), (ours.reasoning, stock.reasoning))
    if any(our_text.strip() != stock_text.strip() for our_text, stock_text in texts):
        return Difference.TEXT_DIFFERS
    return Difference.SAME


def _is_same_call(first: tuple[str, str], second: tuple[str, str]) -> bool:
    if first == second:
        return True
    try:
        return first[0] == second[0] and _decode_value(first[1]) == _decode_value(second[1])
    except (ValueError, ArithmeticError, RecursionError):  # invalid JSON is compared as text
        return False


def _decode_value(text: str) -> object:
    """Tag each number with its type, because Python's 1, 1.0 and True are equal."""
    return json.loads(
        text,
        parse_int=lambda digits: (int, Decimal(digits)),
        parse_float=lambda digits: (float, Decimal(digits)),
        parse_constant=reject_constant,
    )


def get_common_prefix_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)
