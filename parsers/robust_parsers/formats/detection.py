"""Tell a model's family from its chat template or its added tokens, by the declarations alone."""

from collections.abc import Collection, Iterable

from .rendering import render_calls
from .spec import (
    FIELD,
    CallSyntax,
    Delimiters,
    ElementArguments,
    Format,
    JsonArguments,
    Spellings,
    TaggedArguments,
    as_tuple,
    list_tokens,
)

SAMPLE_CALL = ("get_weather", {"city": "Oslo"})
# Shorter literals, such as `">`, occur in any template.
_MIN_LITERAL_LENGTH = 4


def detect_by_template(formats: Iterable[Format], template: str) -> Format | None:
    """Return the format with the most syntax in `template`, or the first of several that tie.

    `template` is a chat template's source, its rendering of `SAMPLE_CALL`, or both.
    """

    def compute_score(format: Format) -> tuple[int, bool]:
        lengths = [
            sum(map(len, literals))
            for literals in _list_signatures(format)
            if all(literal in template for literal in literals)
        ]
        # Only white space separates some formats.
        is_exact = bool(lengths) and render_calls(format, [SAMPLE_CALL]) in template
        return max(lengths, default=0), is_exact

    best = max(formats, key=compute_score)
    return best if compute_score(best)[0] else None


def detect_by_tokens(formats: Iterable[Format], added_tokens: Collection[str]) -> Format | None:
    """Return the format that uses the most of `added_tokens`, or None if several tie."""
    tokens = [token for token in added_tokens if len(token.strip()) >= _MIN_LITERAL_LENGTH]
    counts = {}
    for format in formats:
        literals = next(iter(_list_signatures(format)), None)
        if literals and any(token in literals[0] for token in tokens):
            text = "\n".join([*literals, *_split_literals(_list_pair(format.reasoning))])
            counts[format] = sum(token in text for token in tokens)
    best = [format for format, count in counts.items() if count == max(counts.values())]
    return best[0] if len(best) == 1 else None


def _list_signatures(format: Format) -> list[list[str]]:
    """Return the literals of each native syntax that has any, the opening marker first."""
    signatures = [
        _split_literals([*_list_pair(format.section), *_list_call_spellings(call)])
        for call in format.calls
        if call.is_native and not call.is_ambiguous
    ]
    return [literals for literals in signatures if literals]


def _list_call_spellings(call: CallSyntax) -> list[Spellings | None]:
    spellings = [*_list_pair(call.delimiters), call.header, call.footer]
    match call.arguments:
        case TaggedArguments(start=start, end=end):
            spellings += [start, end]
        case JsonArguments(string_delimiter=token) | ElementArguments(prefix=token):
            spellings.append(token)
    return spellings


def _list_pair(blocks: Delimiters | tuple[Delimiters, ...] | None) -> list[Spellings | None]:
    return [token for block in as_tuple(blocks)[:1] for token in (block.start, block.end)]


def _split_literals(spellings: Iterable[Spellings | None]) -> list[str]:
    """Return the text around the fields and line breaks of each canonical spelling."""
    parts = [
        part.strip()
        for spelling in spellings
        for token in list_tokens(spelling)[:1]
        for part in FIELD.sub("\n", token).split("\n")
    ]
    # A word, such as Kimi's `functions.`, may come from the call's id or from prose.
    return [p for p in parts if len(p) >= _MIN_LITERAL_LENGTH and not p.strip(".").isalpha()]
