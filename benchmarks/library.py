"""Call the library directly, without vLLM."""

from collections.abc import Iterable, Iterator
from typing import Any

import robust_parsers


def parse_complete(text: str, tools: list[dict[str, Any]], format: str) -> Iterator[Any]:
    parsed = robust_parsers.parse(text, tools, format)
    yield from parsed.calls
    yield from parsed.refusals


def parse_streaming(
    chunks: Iterable[str], tools: list[dict[str, Any]], format: str
) -> Iterator[Any]:
    parser = robust_parsers.StreamParser(tools, format)
    for chunk in chunks:
        yield from parser.feed(chunk)
    yield from parser.finish()
