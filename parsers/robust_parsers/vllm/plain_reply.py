"""Recognize a complete reply that is only prose, before the request is examined any further."""

from functools import lru_cache, partial
from typing import Any

from ..core.fast_path.prose import ProseTest
from ..core.grammar import Grammar, compile_grammar
from ..core.settings import Settings
from ..core.tools import ToolIndex
from ..formats.spec import Format
from . import host
from .prefill import get_prefill
from .special_tokens import ExposedTokens, get_exposed_tokens

# Most calls start with one of these, and should not pay for the test.
_CALL_CHARACTERS = "<[{"


@lru_cache(maxsize=64)
def _create_test(grammar: Grammar, exposed: ExposedTokens) -> ProseTest:
    """One search finds both the format's markers and the special tokens that must be removed."""
    return ProseTest(grammar, exposed.prefixes)


def is_plain_reply(
    text: str, request: Any, format: Format, tokenizer: Any, settings: Settings
) -> bool:
    if text[:1] in _CALL_CHARACTERS or request.tool_choice != "auto" or not request.tools:
        return False
    grammar = compile_grammar(format)
    test = _create_test(grammar, get_exposed_tokens(request, tokenizer, grammar))
    if test.find_token(text) >= 0 or get_prefill(request):
        return False
    tools = ToolIndex(partial(host.get_offered_tools, request))
    return test.has_plain_start(text, tools, settings.chatter or 0)
