"""Compile a `Format` to the tokens and patterns that the scanner and the readers use."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

from ..formats import common
from ..formats.spec import Delimiters, Format, JsonCall, Unmarked, as_tuple, list_tokens
from .buffer import EOF, WORD_CHARACTER, Lookahead, match_any
from .syntax import Syntax

# After these characters a bare name may start a call.
LINE_STARTS = "\n:"
# In quoted text, this is reported as a call that was not made.
QUOTED_CALL_START = '{"name"'

_TAG_NAME = rf"(?:{WORD_CHARACTER}|[:|\\-]){{1,40}}+(?: \w{{1,16}}+(?=>))?"
_WRAPPER_WORD = re.compile("|".join(common.WRAPPER_WORDS), re.IGNORECASE)
# For each character that may start more than prose: the context in which it cannot.
_PROSE_CONTEXTS = {
    "`": "",
    "[": "",
    "<": r"(?<!<(?=[\s!-,.;-@\[\]^`{}~]))",
    "~": r"(?<!~(?=[^~]))",
    "{": r"""(?<!\{(?=\{{4}|[^\s{"'/a-z]))""",
    ">": r"(?<![^\s>]>(?=[^>]))(?<![^\s>] >(?=[^>]))",
}
# How many characters of a token a trigger compares.
_TRIGGER_LENGTH = 4


def is_wrapper_tag(tag: str) -> bool:
    """Whether a model might put this undeclared tag around a call."""
    return _WRAPPER_WORD.search(tag.partition(" ")[0] if "=" in tag else tag) is not None


def compile_trigger(
    characters: Mapping[str, str] | str, tokens: Iterable[str] = ()
) -> re.Pattern[str]:
    """Match one of `characters`, or the start of one of `tokens` even if the chunk ends in it.

    A mapping gives each character a look-behind that excludes its harmless contexts. The pattern
    opens with one character class, which `re` searches for fastest.
    """
    contexts = (
        dict.fromkeys(characters + EOF, "")
        if isinstance(characters, str)
        else {**characters, EOF: ""}
    )
    rests: dict[str, set[str]] = {}
    for token in tokens:
        if token[0] not in contexts:
            rest = "".join(rf"(?:{re.escape(c)}|\Z)" for c in token[1:_TRIGGER_LENGTH])
            rests.setdefault(token[0], set()).add(rest)
    for first, patterns in rests.items():
        contexts[first] = f"(?<!{re.escape(first)}(?!{'|'.join(sorted(patterns))}))"
    return re.compile(f"[{re.escape(''.join(contexts))}]{''.join(contexts.values())}", re.ASCII)


def _map_ends(blocks: Iterable[Delimiters]) -> dict[str, tuple[str, ...]]:
    """Map each start token to the tokens that close it."""
    ends: dict[str, tuple[str, ...]] = {}
    for block in blocks:
        for start in list_tokens(block.start):
            ends[start] = ends.get(start, ()) + list_tokens(block.end)
    return ends


def _list_ends(ends_by_start: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(end for ends in ends_by_start.values() for end in ends))


class Grammar:
    """The format's own syntaxes are declared. Those of `formats.common` follow them."""

    def __init__(self, format: Format) -> None:
        declared = [Syntax(call, is_declared=True) for call in format.calls]
        self.common_syntaxes = [Syntax(call, is_declared=False) for call in common.COMMON_CALLS]
        self.syntaxes = declared + self.common_syntaxes
        self.unmarked_syntaxes = [
            s for s in declared if s.headers and s.declaration.unmarked is not Unmarked.NEVER
        ]
        self.has_line_start_calls = any(c.unmarked is Unmarked.AT_LINE_START for c in format.calls)
        self.has_fenced_calls = any(c.unmarked is Unmarked.IN_FENCE for c in format.calls)
        self.native_bodies = {type(syntax.arguments) for syntax in declared if syntax.is_native}
        self.unmarked_bodies = {type(s.arguments) for s in declared if s.needs_no_marker}
        self.has_unmarked_lists = any(s.needs_no_marker and s.declaration.in_list for s in declared)
        self.arguments_keys = {
            syntax.arguments.arguments_key
            for syntax in self.syntaxes
            if isinstance(syntax.arguments, JsonCall)
        }

        self.header_fields = {field for s in declared for h in s.headers for field in h.fields}

        self.sections = _map_ends(as_tuple(format.section))
        self.section_ends = _list_ends(self.sections)
        self.markers = self.sections | _map_ends(c.delimiters for c in format.calls if c.delimiters)
        """The tokens that announce a call, each with the tokens that close it."""
        self.ambiguous_markers = {
            start
            for syntax in declared
            if syntax.declaration.is_ambiguous
            for start in syntax.starts
        }
        self.header_markers = {
            syntax.headers[0].head
            for syntax in declared
            if syntax.headers and syntax.headers[0].head in syntax.header_tokens
        }
        """The starts of headers that announce a call even without their wrapper."""
        self.syntaxes_by_start = self._index_syntaxes(declared)
        self.footers = {footer for s in self.syntaxes for footer in s.footers if footer[0] != "`"}
        self.closers = {
            *self.footers,
            *common.CLOSING_TOKENS,
            *(end for syntax in self.syntaxes for end in syntax.ends),
            *self.section_ends,
        }
        self.end_tokens = {*common.END_TOKENS, *list_tokens(format.end_tokens)}
        self.text_headers = as_tuple(format.text_header)

        self.own_reasoning = _map_ends(as_tuple(format.reasoning))
        self.reasoning = _map_ends(common.REASONING_BLOCKS) | self.own_reasoning
        self.own_reasoning_ends = _list_ends(self.own_reasoning)
        self.reasoning_ends = _list_ends(self.reasoning)
        self.tool_results = _map_ends([*common.TOOL_RESULT_BLOCKS, *as_tuple(format.tool_result)])

        self.call_starts = {*self.markers, *self.header_markers}
        self.call_start_pattern = match_any(self.call_starts - self.ambiguous_markers)
        self.call_start = Lookahead(self.call_start_pattern)
        self.terminator_pattern = rf"(?:{match_any(self.closers | self.end_tokens)}|```[\s<{EOF}])"
        """What shows that the model has finished a call, whatever it left open."""

    def _index_syntaxes(self, declared: list[Syntax]) -> dict[str, list[Syntax]]:
        """List, for each marker and each header token, the syntaxes that may follow or start."""
        index: dict[str, list[Syntax]] = {}
        for syntax in self.syntaxes:
            for token in dict.fromkeys(syntax.header_tokens):
                index.setdefault(token, []).append(syntax)
        for marker in self.markers:
            index[marker] = [syntax for syntax in declared if marker in syntax.starts]
            if marker in self.sections:
                index[marker] += [s for s in declared if not s.declaration.is_ambiguous]
            if marker not in self.ambiguous_markers:
                index[marker] += self.common_syntaxes
        return index

    @cached_property
    def first_text_header(self) -> Lookahead | None:
        """Matches a text header at the start of the output, whose marker ended the prompt."""
        rests = [
            header.removeprefix(marker)
            for header in self.text_headers
            for marker in self.ambiguous_markers
            if header.startswith(marker)
        ]
        return Lookahead(rf"\n{{0,2}}{match_any(rests)}") if rests else None

    @cached_property
    def half_markers(self) -> dict[str, str]:
        """Map the markers that are tags, with one angle bracket lost, to the complete ones."""
        tags = [marker for marker in self.markers if re.fullmatch(r"<\w+>", marker)]
        return {half: tag for tag in tags for half in (tag[1:], tag[:-1])}

    @cached_property
    def _tokens_by_kind(self) -> dict[str, Iterable[str]]:
        return {
            "text_header": self.text_headers,
            "reasoning_start": self.reasoning,
            "marker": self.markers,
            "reasoning_end": self.reasoning_ends,
            "tool_result": self.tool_results,
            "header": self.syntaxes_by_start.keys() - self.markers.keys(),
            "closer": self.closers,
            "end_token": self.end_tokens,
        }

    @cached_property
    def token_pattern(self) -> Lookahead:
        """Matches one token of the text between calls. `lastgroup` is its kind."""
        patterns = {kind: match_any(tokens) for kind, tokens in self._tokens_by_kind.items()} | {
            "closing_tag": rf"</{_TAG_NAME} ?>",
            "control": r"<\|\w{1,32}+\|>|\[[A-Z]{2,16}+_[A-Z_]{1,16}+\]",
            "tag": rf'<{_TAG_NAME}(?: \w{{1,16}}+="[^"\n]{{0,64}}+"){{0,3}} ?>',
            "half_marker": match_any(self.half_markers),
            "ticks": "`{1,64}+|~{3,64}+",
            "bracket": r"\[",
        }
        return Lookahead("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items()))

    @cached_property
    def _literal_tokens(self) -> list[str]:
        return [token for tokens in self._tokens_by_kind.values() for token in tokens]

    @cached_property
    def token_characters(self) -> frozenset[str]:
        """The characters with which a token can start."""
        return frozenset(token[0] for token in [*self._literal_tokens, *self.half_markers, *"<[`~"])

    def compile_prose_trigger(self, characters: str) -> re.Pattern[str]:
        """Find one of `characters`, or where in prose something other than prose may start."""
        return compile_trigger(
            _PROSE_CONTEXTS | dict.fromkeys(characters, ""), self._literal_tokens
        )

    @cached_property
    def trigger_pattern(self) -> re.Pattern[str]:
        """For prose that is still short enough for an unmarked call to follow."""
        return self.compile_prose_trigger(LINE_STARTS * self.has_line_start_calls)

    @cached_property
    def far_trigger_pattern(self) -> re.Pattern[str]:
        """For longer prose, where only markers and the blocks that quote them matter."""
        contexts = _PROSE_CONTEXTS | {"{": r"""(?<!\{(?=[^\s{"'/]))"""}
        has_word_token = any(re.match(r"\[[a-z]", token) for token in self._literal_tokens)
        if not (self.has_unmarked_lists or has_word_token):
            contexts["["] = r"(?<!\[(?=[a-z]))"
        return compile_trigger(contexts, self._literal_tokens)

    @cached_property
    def recovery_trigger_pattern(self) -> re.Pattern[str]:
        """Finds where the rest of a failed call may end."""
        half_markers = [half for half in self.half_markers if half[0] == "<"]
        return compile_trigger("", [*self._literal_tokens, *half_markers, "</", "`", "\n"])

    @lru_cache(maxsize=256)  # noqa: B019 (grammars are cached for the life of the process)
    def compile_quoted_trigger(self, closers: tuple[str, ...]) -> re.Pattern[str]:
        """Find, in quoted text, a marker, the end of the reasoning or one of `closers`."""
        tokens = [*closers, *self.call_starts, *self.reasoning_ends, *self.text_headers]
        tokens.append(QUOTED_CALL_START)
        return compile_trigger("", tokens)


@lru_cache(maxsize=256)
def compile_grammar(format: Format) -> Grammar:
    return Grammar(format)
