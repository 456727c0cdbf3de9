"""The patterns of one syntax with tagged arguments, all derived from its declared tags.

In `<calls><call=N><argument=K>V</argument></call></calls>` the tags are called marker, header,
start tag, end tag, footer and closer.
"""

import re
from functools import lru_cache

from ...formats.spec import TaggedArguments, as_tuple, list_tokens
from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, NEVER, Lookahead, match_any
from ..grammar import Grammar
from ..syntax import Syntax
from ..templates import Template, remove_groups

INCOMPLETE_TAG = Lookahead(rf"(?:<[^<>\n{EOF}]{{0,160}}+)?{EOF}")
_STRAY_LINE = rf"[^\n{EOF}]{{1,160}}"


class TagPatterns:
    def __init__(self, syntax: Syntax, grammar: Grammar) -> None:
        arguments = syntax.arguments
        assert isinstance(arguments, TaggedArguments)
        templates = [Template(text) for text in as_tuple(arguments.start)]
        self.trims_newline = arguments.trim_newline
        self.has_type_attribute = "is_string" in templates[0].fields
        self.has_tags_after_key = bool(templates[0].trailing_tags)
        self.start_heads = [template.head for template in templates]
        self.has_footer = bool(syntax.footers)
        self.end_tag = list_tokens(arguments.end)[0]
        self._syntax = syntax
        self._closers = [*syntax.ends, *grammar.section_ends]
        self._footers = [
            footer
            for other in grammar.syntaxes
            if isinstance(other.arguments, TaggedArguments)
            and list_tokens(other.arguments.end)[0] in list_tokens(arguments.end)
            for footer in other.footers
        ]
        """Models mix up the footers of syntaxes that share an end tag."""
        self._header_tokens = syntax.header_tokens[:1]
        self.call_ends = syntax.footers or syntax.ends
        self.own_closer = Lookahead(match_any(syntax.footers or self._closers))
        """The tag that ends the arguments."""
        self._compile_start_tags(templates)
        self._compile_wrong_end_tags([*list_tokens(arguments.end), *templates[0].trailing_tags[:1]])
        self._compile_continuations(grammar)
        self._compile_searches(templates, grammar)

    def _compile_start_tags(self, templates: list[Template]) -> None:
        lenient = [template.build_lenient_pattern() for template in templates]
        self.starts = [Lookahead(p) for p in (templates[0].build_exact_pattern(), *lenient)]
        """The exact start tag, and then its lenient spellings."""
        self.any_start = Lookahead(f"(?:{remove_groups('|'.join(lenient))})")
        self.next_start = Lookahead(WS + lenient[0])
        after_key = WS.join(map(re.escape, templates[0].trailing_tags)) or NEVER
        key = f"(?P<key>{templates[0].key_pattern})"
        self.unopened_start = Lookahead(
            f"{WS}(?:{match_any(self._syntax.starts)}?{key})?{after_key}"
        )
        """A start tag whose part before the key is lost, or is the call's marker."""

    def _compile_wrong_end_tags(self, spellings: list[str]) -> None:
        word = (re.findall(r"\w+", self.end_tag) or [self.end_tag])[-1]
        stem = re.escape(word[:5]).replace("_", "[-_ ]?")
        self.misspelled_opener = Lookahead(rf"<[^<>/\s{EOF}]{{0,16}}{stem}\w{{0,40}}+>")
        """A misspelling of the tag between a key and its value."""
        self.surplus_end = Lookahead(
            rf"(?:{match_any(spellings)}|<{re.escape(word)}/?>"
            rf"|</ ?[^<>\s{EOF}]{{0,16}} ?{stem}[\w=]{{0,40}}+[ /]?>?)"
        )
        """The end tag, or a misspelling that keeps the start of its word."""
        self.trailing_tag = re.compile(
            rf"(?:(?P<misspelled>{self.surplus_end.pattern})"
            r"|</(?P<other>[^<>\s]{1,40}(?: \w{1,40})?)>"
            rf"|/{re.escape(word)}>)\s{{0,32}}\Z"
        )
        """A tag at the end of a value that may stand for the missing end tag."""

    def _compile_continuations(self, grammar: Grammar) -> None:
        any_start, own_closer = self.any_start.pattern, self.own_closer.pattern
        closers, next_header = match_any(self._closers), match_any(self._header_tokens)
        exact_start = remove_groups(self.starts[0].pattern)
        after_footer = f"{WS}(?:{closers}|{next_header})" if self.has_footer else ""
        exact_closer = match_any(self.call_ends)
        self.exact_continuations = {
            False: Lookahead(f"{WS}(?:{exact_start}|{exact_closer})"),
            True: Lookahead(f"{WS}(?:{exact_start}|{exact_closer}{after_footer})"),
        }
        """What follows an end tag in a well-formed call, by whether the call has a wrapper."""

        unfinished = "|".join(
            rf"{re.escape(tag[:-1])}[\s/<{EOF}]"
            rf"|{match_any(tag[:length] for length in range(3, len(tag)))}{EOF}"
            for tag in self.call_ends
        )
        wrong_closer = rf"{unfinished or NEVER}|(?P<garbled></\w{{1,64}}+>){WS}{closers}"
        self.other_ending = Lookahead(f"{grammar.terminator_pattern}|{wrong_closer}")
        self.next_call = Lookahead(f"(?:{grammar.call_start_pattern}|{next_header})")
        self.stray_line = Lookahead(rf"({_STRAY_LINE})\n{WS}(?:{any_start}|{own_closer})")
        self.continuation = Lookahead(
            rf"{WS}(?:{any_start}|{self.surplus_end.pattern}|{self.next_call.pattern}"
            rf"|{INCOMPLETE_TAG.pattern}|{match_any(grammar.closers | grammar.end_tokens)}"
            rf"|{wrong_closer})|\r?\n{self.stray_line.pattern}"
        )
        """What may follow an end tag in a call that needs a repair."""
        self.call_ending = Lookahead(
            rf"(?:{WS}(?P<footer>{match_any(self._footers)}))?"
            rf"(?:{WS}(?P<closer>{closers})){{0,4}}"
            rf"(?:{WS}(?:(?P<eof>(?:{match_any(grammar.end_tokens)}{WS})?{EOF})"
            rf"|(?P<next_call>{self.next_call.pattern}))|(?P<newline>\r?\n))?"
        )

    def _compile_searches(self, templates: list[Template], grammar: Grammar) -> None:
        syntax = self._syntax
        marker = "" if self._header_tokens else match_any(syntax.starts) + WS
        self.quoted_call = Lookahead(
            rf"{marker}{syntax.headers[0].build_exact_pattern()}{WS}"
            rf"(?:{self.any_start.pattern}|{re.escape(self.end_tag)}|{self.own_closer.pattern}|\{{)"
        )
        tags_by_kind = {
            "closer": self._closers,
            "footer": self._footers,
            "marker": [*syntax.starts, *grammar.sections],
            "header": self._header_tokens,
            "start": self.start_heads,
            "end": [self.end_tag],
        }
        self.kinds = {tag: kind for kind, tags in tags_by_kind.items() for tag in tags}
        """The kind of each tag that can decide where a value ends."""
        self.find_tag = re.compile(match_any(self.kinds)).search
        first = f"[{re.escape(''.join({'<', *(tag[0] for tag in self.kinds)}))}]"
        self.find_undecided_tail = re.compile(
            rf"{first}(?:[^\s<>][^<>\n]{{0,60}}+>?\s{{0,32}}+(?:{first}[^<>\n]{{0,60}}+)?)?\Z"
        ).search
        """Finds text at the end of a chunk that may be a wrong end tag or the start of a tag."""


compile_tag_patterns = lru_cache(maxsize=1024)(TagPatterns)
