"""Compile a format's patterns at start-up, so that no request waits for them."""

from functools import lru_cache
from itertools import product
from typing import Any

from ..core.grammar import compile_grammar
from ..core.options import Finish, ParseOptions
from ..core.parser import IncrementalParser, parse_complete
from ..core.tools import ToolIndex
from ..formats.rendering import render_calls
from ..formats.spec import Format, as_tuple, list_tokens

_ARGUMENTS: dict[str, Any] = {"text": "a b", "count": 1, "items": [{"key": None}]}
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
# Long enough for the pattern that follows prose too long for an unmarked call.
_PROSE = "Some `code`, and then: prose. " * 20 + "\n"


@lru_cache(maxsize=256)
def warm_up_format(format: Format) -> None:
    grammar, tools = compile_grammar(format), ToolIndex(lambda: {"sample": _SCHEMA})
    calls = render_calls(format, [("sample", _ARGUMENTS)] * 2)
    reasoning = "".join(
        f"{list_tokens(block.start)[0]}A draft.{list_tokens(block.end)[0]}"
        for block in as_tuple(format.reasoning)[:1]
    )
    options = ParseOptions(separates_reasoning=True)
    for prefix, step in product(("", reasoning + _PROSE), (3, len(calls))):
        text = prefix + calls
        parse_complete(text, grammar, tools, options, Finish.NORMAL)
        parser = IncrementalParser(grammar, tools, options)
        for offset in range(0, len(text), step):
            parser.feed(text[offset : offset + step])
        parser.finish("", Finish.NORMAL)
