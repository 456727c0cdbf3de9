"""Derive from the request and the prompt how the core parses one reply, in either mode."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.events import Event, Text
from ..core.fast_path.output import parse_valid_output
from ..core.grammar import Grammar, compile_grammar
from ..core.options import Finish, Mode, ParseOptions
from ..core.parser import IncrementalParser
from ..core.settings import Settings
from ..core.tools import ToolIndex
from ..formats.spec import Format
from . import requests
from .allowed_tools import AllowedToolIndex
from .assumed_reasoning import AssumedReasoningParser
from .filters import EventFilter, PrefixFilter
from .prefill import find_open_call, get_prefill, match_prompt
from .prompt import Opening, classify_opening
from .reasoning import ReasoningProfile

_NO_TOOLS = ToolIndex(dict)


class ParsePlan(NamedTuple):
    grammar: Grammar
    tools: ToolIndex
    options: ParseOptions
    profile: ReasoningProfile | None
    opening: Opening
    open_call: str
    """The start of a call in the prefill, which is parsed before the output."""

    @property
    def must_verify_reasoning(self) -> bool:
        return self.opening is Opening.ASSUMED and self.options.mode is not Mode.NO_CALLS

    def create_parser(self) -> IncrementalParser | AssumedReasoningParser:
        if self.profile and self.must_verify_reasoning:
            # Such a stock parser ends its reasoning at a call marker.
            trusts_first_call = self.profile.is_engine_based
            return AssumedReasoningParser(self.grammar, self.tools, self.options, trusts_first_call)
        return IncrementalParser(self.grammar, self.tools, self.options)

    def parse_valid(self, text: str) -> list[Event] | None:
        """The fast path. It accepts only reasoning that ends, so it verifies an assumed one."""
        return parse_valid_output(self.open_call + text, self.grammar, self.tools, self.options)

    def scan_complete(self, text: str, finish: Finish) -> list[Event]:
        options = self.options._replace(settings=self.options.settings.disable_streaming())
        return self._replace(options=options).create_parser().finish(self.open_call + text, finish)

    def create_filters(self, is_streaming: bool) -> list[EventFilter]:
        filters = self.profile.create_filters(is_streaming) if self.profile else []
        if self.open_call:
            # If the call fails, the client has this text already.
            filters.insert(0, PrefixFilter(Text, self.open_call))
        return filters


def create_plan(
    format: Format,
    settings: Settings,
    profile: ReasoningProfile | None,
    tokenizer: Any,
    request: Any,
    has_tools: bool,
    prompt_token_ids: Sequence[int] | None,
    output: str,
) -> ParsePlan:
    """`output` is as much of the output as is known."""
    grammar = profile.grammar if profile else compile_grammar(format)
    prefill = get_prefill(request)
    opening = classify_opening(prompt_token_ids, tokenizer, grammar, profile, prefill, output)
    tools = requests.index_tools(request) if has_tools else _NO_TOOLS
    options = ParseOptions(
        settings,
        requests.select_mode(request, format, tokenizer) if has_tools else Mode.NO_CALLS,
        opening.is_open,
        profile is not None and profile.separates_reasoning,
        type(tools) is AllowedToolIndex,
        False,  # no metric counts such a refusal
    )
    open_call = ""
    if prefill and has_tools and opening is not Opening.OPEN:
        closed_options = options._replace(starts_in_reasoning=False)
        open_call = find_open_call(prefill, grammar, tools, closed_options)
        if open_call and prompt_token_ids:
            open_call = match_prompt(open_call, prompt_token_ids, tokenizer)
        if open_call:
            options, opening = closed_options, Opening.CLOSED
    return ParsePlan(grammar, tools, options, profile, opening, open_call)
