"""Tell the format of an output by parsing it in each one."""

import re
from collections.abc import Callable
from dataclasses import replace

from robust_parsers.core.events import Reason, Repair
from robust_parsers.core.tools import read_tools
from robust_parsers.fixtures import Case, parse_case
from robust_parsers.formats.detection import detect_by_template
from robust_parsers.formats.registry import DISTINCT_FORMATS, FORMATS
from robust_parsers.library import Parsed

_NON_CALL_REASONS = (Reason.QUOTED, Reason.ILLUSTRATION, Reason.DEFINITION)
_TAG = re.compile(r"<[^<>\s][^<>\n]{0,80}>|\[[A-Z_]{4,}\]")


def detect_format(
    output: str, parse_as: Callable[[str], Parsed], preferred: str | None = None
) -> str | None:
    """Return the format that parses the most calls with the fewest repairs, or None if none does.

    A tie goes to `preferred`, and then to the format with the most markers in `output`.
    """
    scores, marked_format = {}, detect_by_template(DISTINCT_FORMATS, output)
    for format in DISTINCT_FORMATS:
        parsed = parse_as(format.name)
        if parsed.calls:
            # A format that reads only the JSON leaves another format's markers in the content.
            scores[format.name] = (
                -len(parsed.calls),
                sum(len(call.repairs) for call in parsed.calls),
                sum(Repair.OTHER_FORMAT in call.repairs for call in parsed.calls),
                len(_TAG.findall(parsed.content)),
                format.name != preferred,
                format != marked_format,
            )
    return min(scores, key=scores.__getitem__, default=None)


def detect_case_format(case: Case, template_format: str | None) -> str | None:
    """Return the format of the calls in `case`, or None if it has none.

    `template_format` is the format in which the model's chat template writes calls.
    """

    def parse_as(format: str) -> Parsed:
        return parse_case(replace(case, format=format))

    if template_format:
        # A malformed call, or JSON that a grammar forced, may be valid in an unrelated format.
        # So only another format's markers outweigh the template.
        parsed, own = parse_as(template_format), FORMATS[template_format]
        is_recognized = parsed.calls or any(refusal.marked for refusal in parsed.refusals)
        marked_format = detect_by_template([own, *DISTINCT_FORMATS], case.output)
        if is_recognized and marked_format in (None, own):
            return template_format if parsed.calls else None
    # A format that lacks the model's reasoning markers would read a draft as a call.
    call_limit = len(parse_as("auto").calls)

    def parse_within_limit(format: str) -> Parsed:
        parsed = parse_as(format)
        is_draft = len(parsed.calls) > call_limit and _has_quoted_call(parse_as("auto"))
        return Parsed() if is_draft else parsed

    return detect_format(case.output, parse_within_limit, template_format)


def has_unreadable_call(case: Case) -> bool:
    """Return whether an output with no parsed call has a broken one, or one in unknown markup."""
    parsed = parse_case(replace(case, format="auto", reasoning_parser="any"))
    if parsed.refusals:
        return any(r.marked and r.reason not in _NON_CALL_REASONS for r in parsed.refusals)
    names = "|".join(map(re.escape, read_tools(case.tools)))
    # In markup, punctuation precedes the name. In prose, a space or a backtick does.
    name_in_markup = rf"""(?:[>\]]\s*|[=:.]|[=:] ?["'])(?:{names})\b"""
    return bool(_TAG.search(parsed.content) and re.search(name_in_markup, parsed.content))


def list_leaked_tags(content: str, parsed: Parsed) -> list[str]:
    """Return the tags in a server's `content` that the output's own format removes."""
    return [tag for tag in _TAG.findall(content) if tag not in parsed.content]


def _has_quoted_call(parsed: Parsed) -> bool:
    return any(refusal.reason is Reason.QUOTED for refusal in parsed.refusals)
