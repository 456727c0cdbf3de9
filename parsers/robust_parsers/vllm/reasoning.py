"""Learn what a stock reasoning parser does, so that the core can do it in its place.

The parser is run on short probes, once for each set of template arguments. So nothing here depends
on its name or on the host's version.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from ..core.events import Reasoning, Text
from ..core.grammar import Grammar, compile_grammar
from ..formats.spec import Delimiters, Format
from .filters import (
    ContentFallbackFilter,
    ContentPrefixFilter,
    EventFilter,
    LeadingNewlineFilter,
    PrefixFilter,
    TrailingWhitespaceFilter,
)
from .warm_up import warm_up_format

_THOUGHT, _ANSWER = "alpha", "omega"
# Gemma 4 names the channel after its start marker.
_LABEL = "thought\n"
_ANSWER_TAGS = ("response", "answer")
_FRAMING_TERMINALS = ("TEXT", "MSG", "CONTENT")
_NEWLINES = "\n" * 8
_THINKING_ON = {"thinking": True, "enable_thinking": True}
_MAX_ARGUMENT_LENGTH = 64


@dataclass(frozen=True, eq=False)
class ReasoningProfile:
    stock_parser: Any
    """Shared between requests, so only for methods that keep no state."""
    grammar: Grammar
    is_engine_based: bool
    separates_reasoning: bool = False
    """False if thinking is switched off, or if the parser leaves the reasoning in the content."""
    assumes_reasoning: bool = False
    """Whether an output that has no marker is reasoning."""
    accepts_missing_start: bool = False
    """Whether the text before a lone end marker is reasoning."""
    label: str = ""
    content_prefix: str = ""
    strips_trailing_whitespace: bool = False
    stripped_newline_counts: tuple[int, int] = (0, 0)
    """How many newlines are removed from the start of the reasoning, and of the content."""
    has_content_fallback: bool = False
    start_id: int | None = None
    end_id: int | None = None
    call_start_ids: frozenset[int] = frozenset()
    boundary_ids: frozenset[int] = frozenset()
    """The tokens after which the host would invoke the tool parser."""
    counts_tokens: bool = False
    counts_without_start: bool = False
    uncounted_ids: frozenset[int] = frozenset()

    def create_filters(self, is_streaming: bool) -> list[EventFilter]:
        filters: list[EventFilter] = []
        if self.label:
            filters.append(PrefixFilter(Reasoning, self.label))
        reasoning_count, content_count = self.stripped_newline_counts
        if reasoning_count:
            filters.append(LeadingNewlineFilter(Reasoning, reasoning_count))
        if content_count:
            filters.append(LeadingNewlineFilter(Text, content_count))
        if self.strips_trailing_whitespace:
            filters.append(TrailingWhitespaceFilter())
        if self.has_content_fallback:
            filters.append(ContentFallbackFilter(is_streaming))
        if self.content_prefix:
            filters.append(ContentPrefixFilter(self.content_prefix))
        return filters


def get_reasoning_profile(
    parser_class: type, format: Format, tokenizer: Any, parser_arguments: dict[str, Any]
) -> ReasoningProfile | None:
    """Return None for a parser that does not split the output at two markers."""
    template_arguments = parser_arguments.get("chat_template_kwargs") or {}
    key = tuple([(name, _summarize(value)) for name, value in template_arguments.items()])
    return _build_profile(parser_class, format, tokenizer, key)


def _summarize(value: Any) -> Any:
    """Reduce a template argument to a small, hashable value. Parsers read only switches."""
    if value is None or (type(value) is str and len(value) <= _MAX_ARGUMENT_LENGTH):
        return value
    return bool(value)


@lru_cache(maxsize=256)
def _build_profile(
    parser_class: type, format: Format, tokenizer: Any, key: tuple[tuple[str, Any], ...]
) -> ReasoningProfile | None:
    # An error here is the stock parser's own, and stops the server as it would without us.
    parser = parser_class(tokenizer, chat_template_kwargs=dict(key))
    try:
        return _probe_parser(parser, format, tokenizer, dict(key))
    except Exception:
        return None


def _probe_parser(
    parser: Any, format: Format, tokenizer: Any, template_arguments: dict[str, Any]
) -> ReasoningProfile | None:
    def extract_reasoning(text: str, arguments: dict[str, Any] | None = None) -> tuple[str, str]:
        request = SimpleNamespace(chat_template_kwargs=arguments, tools=None, tool_choice="none")
        reasoning, content = parser.extract_reasoning(text, request)
        return reasoning or "", content or ""

    is_engine_based = parser.engine_based_streaming
    grammar = compile_grammar(format)
    unmarked_reasoning, unmarked_content = extract_reasoning(_THOUGHT)
    prefix = unmarked_content.removesuffix(_THOUGHT)
    if prefix in grammar.own_reasoning:
        return ReasoningProfile(
            parser, grammar, is_engine_based, assumes_reasoning=True, content_prefix=prefix
        )
    # With thinking switched off, some parsers report no markers.
    markers = _get_markers(parser) or _get_markers(
        type(parser)(tokenizer, chat_template_kwargs=dict(_THINKING_ON))
    )
    if markers is None:
        return None
    start, end = markers
    grammar = _compile_with_markers(format, start, end)
    output = f"{start}{_THOUGHT}{end}{_ANSWER}"
    if extract_reasoning(output) == ("", output) and unmarked_content == _THOUGHT:
        return ReasoningProfile(parser, grammar, is_engine_based)
    # A parser whose prompt always opens the block may not remove a start marker.
    if extract_reasoning(output) not in [(_THOUGHT, _ANSWER), (start + _THOUGHT, _ANSWER)]:
        return None
    for answer in _list_framed_answers(parser, markers):
        if extract_reasoning(f"{start}{_THOUGHT}{end}{answer}")[1] != answer:
            return None

    vocabulary = parser.vocab
    start_id, end_id = vocabulary.get(start), vocabulary.get(end)
    call_start_ids = frozenset(vocabulary[t] for t in grammar.call_starts if t in vocabulary)
    word_id = tokenizer.encode(_THOUGHT, add_special_tokens=False)[0]
    eos_id = tokenizer.eos_token_id

    def count_tokens(*token_ids: int | None) -> int:
        return 1 if None in token_ids else int(parser.count_reasoning_tokens(list(token_ids)))

    reasoning_count, content_count = (
        len(_NEWLINES) - text.count("\n")
        for text in extract_reasoning(f"{start}{_NEWLINES}{_THOUGHT}{end}{_NEWLINES}{_ANSWER}")
    )
    boundary_ids = {end_id, *(call_start_ids if is_engine_based else ())}
    return ReasoningProfile(
        parser,
        grammar,
        is_engine_based,
        separates_reasoning=True,
        assumes_reasoning=unmarked_reasoning == _THOUGHT,
        accepts_missing_start=extract_reasoning(f"{_THOUGHT}{end}{_ANSWER}") == (_THOUGHT, _ANSWER),
        label=_LABEL if extract_reasoning(f"{start}{_LABEL}{_THOUGHT}{end}")[0] == _THOUGHT else "",
        strips_trailing_whitespace=extract_reasoning(f"{start}{_THOUGHT}\n{end}{_ANSWER}")[0]
        == _THOUGHT,
        has_content_fallback=extract_reasoning(f"{start}{_THOUGHT}", template_arguments)[1]
        == _THOUGHT,
        stripped_newline_counts=(reasoning_count, content_count),
        start_id=start_id,
        end_id=end_id,
        call_start_ids=call_start_ids,
        boundary_ids=frozenset(boundary_ids - {None}),
        counts_tokens=count_tokens(start_id, word_id, end_id) > 0,
        counts_without_start=count_tokens(word_id, end_id) > 0 or not unmarked_reasoning,
        uncounted_ids=frozenset([eos_id] if count_tokens(start_id, word_id, eos_id) == 1 else []),
    )


def _get_markers(parser: Any) -> tuple[str, str] | None:
    start, end = parser.reasoning_start_str, parser.reasoning_end_str
    return (start, end) if start and end else None


def _list_framed_answers(parser: Any, markers: tuple[str, str]) -> list[str]:
    """Return answers from which a parser that also frames the content would remove tokens."""
    config = getattr(getattr(parser, "_parser_engine", None), "parser_engine_config", None)
    terminals = getattr(config, "terminals", {})
    return [f"<{tag}>{_ANSWER}</{tag}>" for tag in _ANSWER_TAGS] + [
        f"{token}{_ANSWER}"
        for name, token in terminals.items()
        if name.startswith(_FRAMING_TERMINALS) and type(token) is str and token not in markers
    ]


@lru_cache(maxsize=64)
def _compile_with_markers(format: Format, start: str, end: str) -> Grammar:
    markers = Delimiters(start, end)
    if format.reasoning != markers:
        format = replace(format, reasoning=markers)
    warm_up_format(format)
    return compile_grammar(format)
