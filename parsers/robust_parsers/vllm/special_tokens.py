"""Find the special tokens that are in the text only because `skip_special_tokens` was cleared."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

from ..core.grammar import Grammar
from ..core.token_search import TokenSearch

# The host adjusts a request and parses its reply with different parser instances.
_exposing_requests: WeakValueDictionary[int, Any] = WeakValueDictionary()


class ExposedTokens:
    """The tokens that the client must not see."""

    def __init__(self, texts_by_id: dict[int, str]) -> None:
        self.ids = frozenset(texts_by_id)
        self._texts_by_id = texts_by_id
        # Searching the text is several times as fast as searching its token ids.
        self.prefixes = frozenset(text[:3] for text in texts_by_id.values())
        self.find_prefix = TokenSearch(self.prefixes).find

    def find_texts(self, token_ids: Sequence[int]) -> set[str]:
        return {self._texts_by_id[id] for id in self.ids.intersection(token_ids)}


NO_TOKENS = ExposedTokens({})


def track_exposure(request: Any, adjust_request: Callable[[Any], Any]) -> Any:
    """Adjust `request`, and record whether that, and not the client, exposed special tokens."""
    skipped_special_tokens = request.skip_special_tokens is not False
    request = adjust_request(request)
    if skipped_special_tokens and request.skip_special_tokens is False:
        _exposing_requests[id(request)] = request
    return request


def get_exposed_tokens(request: Any, tokenizer: Any, grammar: Grammar) -> ExposedTokens:
    if request.skip_special_tokens is not False or id(request) not in _exposing_requests:
        return NO_TOKENS
    return _find_foreign_tokens(tokenizer, grammar)


@lru_cache(maxsize=64)
def _find_foreign_tokens(tokenizer: Any, grammar: Grammar) -> ExposedTokens:
    """Return the special tokens that are no part of the format's calls or reasoning."""
    tokens = dict(zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=False))
    for id, token in getattr(tokenizer, "added_tokens_decoder", {}).items():
        if token.special:
            tokens[id] = token.content
    declarations = [syntax.declaration for syntax in grammar.syntaxes if syntax.is_declared]
    declared_text = repr([declarations, grammar.markers, grammar.own_reasoning])
    return ExposedTokens({id: text for id, text in tokens.items() if text not in declared_text})
