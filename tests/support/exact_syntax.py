"""Generate well-formed calls whose values and preceding prose are made of parser syntax.

The exclusions are defined on the text alone and share no code with the parser. For a longer run,
set EXACT_SYNTAX_SEED and EXACT_SYNTAX_SCALE, which multiplies the number of examples.
"""

import os
import re
from functools import cache
from itertools import pairwise
from random import Random
from typing import NamedTuple

from benchmarks.declarations import (
    FORMAT_NAMES,
    ValueSyntax,
    build_pattern,
    get_canonical_syntax,
    get_reserved_token,
    get_value_syntax,
    list_delimiters,
    list_fragments,
    render_call,
    render_marked_call,
)
from benchmarks.round_trips.cases import TOOLS
from robust_parsers import FORMATS, TaggedArguments
from robust_parsers.formats import common
from robust_parsers.formats.spec import as_tuple

SEED = int(os.environ.get("EXACT_SYNTAX_SEED", "0"))
SCALE = int(os.environ.get("EXACT_SYNTAX_SCALE", "1"))

# fmt: off
_FRAGMENT_GROUPS = (
    ("<tool_call>", "</tool_call>", "<function=", "<function=run_shell>", "</function>",
     "<parameter=", "<parameter=path>", "</parameter>"),
    ("</param>", "<param>", "</parameters>", '<parameter name="path">', "</path>", "</content>",
     "<function>", "<function name=", "</invoke>", "<tool_calls>", "</tool_call", "<Response>"),
    ("[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "<|python_start|>", "<|python_end|>", ">>>",
     "<think>", "</think>", "<tool_response>", "</tool_response>"),
    ("`", "``", "```", "\n```\n", "\n```json\n", "\n```python\n", "\n~~~\n", "^~~~", "\n> "),
    ('"', "'", '"""', "“", "”", '", "', '"}', "{", "}", "[", "]", '{"name": "my-app,'),
    ("\\", "\\\\", "\\n", '\\"', "\\d", "\\b", "\\u00e9", "C:\\new"),
    (*common.END_TOKENS, "</s>"),
    ("\n", "\n", "\n\n", " ", "  ", "\t", "\r\n"),
    ("word", "It failed. ", "I will not stop. ", "Why? ", "null", "12", "é漢🙂", "# ", "// "),
)
# fmt: on
_QUOTED_CALLS = tuple(
    dict.fromkeys(render_call(name, "run_shell", {"command": "ls"}) for name in FORMAT_NAMES)
)
_BLOCK_QUOTE = re.compile(r"^[ \t]*>[^\n]*\Z", re.MULTILINE)
_FENCE_LINE = re.compile(r"```[^\n`]*\Z|```\w+\n(?s:(?!```).)*[^\n]\Z")
_OPEN_JSON_STRING = re.compile(
    "|".join(rf"(?:\{{|\[(?=\s*{q}))[^{q}]*{q}(?:[^{q}]*{q}[^{q}]*{q})*[^{q}]*\Z" for q in "\"'")
)


class Example(NamedTuple):
    output: str
    expected_calls: list


def is_quoting_prose(format_name, prose):
    """Whether a call that directly follows `prose` is quoted, or may be.

    It is in a block quote, an open block or an open JSON string, or on a line of fenced code.
    The call ends the output, so no code span, fence or pair of quotation marks can enclose it.
    """
    patterns = (_BLOCK_QUOTE, _FENCE_LINE, _OPEN_JSON_STRING, _compile_open_block(format_name))
    unescaped = re.sub(r'\\[\\"]', "x", prose)
    return any(pattern.search(text) for pattern in patterns for text in (prose, unescaped))


@cache
def _compile_open_block(format_name):
    format = FORMATS[format_name]
    blocks = [common.THINK, *common.TOOL_RESULT_BLOCKS]
    blocks += [*as_tuple(format.reasoning), *as_tuple(format.tool_result)]
    patterns = "|".join(f"{build_pattern(b.start)}(?!.*{build_pattern(b.end)})" for b in blocks)
    return re.compile(rf"^[ \t]*(?:{patterns})", re.MULTILINE | re.DOTALL)


def has_call_start(format_name, prose):
    """Whether `prose` has a marker, a name and the start of arguments, and so is itself a call."""
    return bool(_compile_call_start(format_name).search(prose))


@cache
def _compile_call_start(format_name):
    format = FORMATS[format_name]
    pairs = [*as_tuple(format.section), *(s.delimiters for s in format.calls if s.delimiters)]
    marker = build_pattern(*(pair.start for pair in pairs))
    headers = [header for syntax in format.calls for header in as_tuple(syntax.header)]
    # A header is also read without the token that ends it.
    headers += [re.sub(r"(?<=\})(?:<[^<>]+)?>\s*\Z", "", h) for h in headers]
    tag_header = build_pattern(
        *(h for h in headers if h.strip() != "{name}"), common.FUNCTION_TAG_CALL.header[0]
    )
    tagged = [s.arguments for s in format.calls if isinstance(s.arguments, TaggedArguments)]
    arguments_start = build_pattern(
        ("{", '""', '"{', "<param"),
        get_reserved_token(format_name),
        *(body.start for body in tagged),
    )
    call_end = build_pattern(("</", "<|"), format.end_tokens, *(pair.end for pair in pairs))
    return re.compile(
        rf"(?:{tag_header}|{marker}\s*(?:\w[^\s<]*|{build_pattern(*headers)}))"
        rf"\s*(?:```\w*\s*)*(?:{arguments_start}|{call_end}|\Z)"
        rf"|{marker}\s*{tag_header}"
        rf'|{marker}[\s\[{{]*\{{"name"'
        rf"|run_shell\s*{build_pattern(*(body.start for body in tagged))}"
    )


def is_ambiguous_value(format_name, value):
    """Whether `value` has the one ambiguity that remains in a format that escapes nothing.

    It holds the format's reserved token, or tags of its own format that do not pair up and that
    stand where the template puts tags. The same text then also reads as a call that lacks a tag,
    or has one too many. So does a value with an end tag and the beginning of a start tag. A
    complete quoted call is data, and is not ambiguous.
    """
    if reserved_token := get_reserved_token(format_name):
        return reserved_token in value
    if get_value_syntax(format_name) is not ValueSyntax.TAGS:
        return False
    complete_call, unpaired_tag, tag_head, end_tag = _compile_tag_patterns(format_name)
    rest = complete_call.sub("call", value)
    return bool(unpaired_tag.search(rest) or (tag_head.search(rest) and end_tag.search(value)))


@cache
def _compile_tag_patterns(format_name):
    syntax = get_canonical_syntax(format_name)
    body, delimiters = syntax.arguments, list_delimiters(syntax.delimiters)
    start, end = build_pattern(body.start), build_pattern(body.end)
    header = build_pattern(as_tuple(syntax.header)[0])
    if not syntax.footer:
        header = build_pattern(delimiters[0]) + header
    footer = build_pattern(syntax.footer or delimiters[1])
    heads = [t.partition("{")[0] for t in (*as_tuple(body.start), as_tuple(syntax.header)[0])]
    # Where the template puts each tag on a line of its own, a tag inside a line is data.
    line_start, line_end = ("^", r"\r?$") if body.trim_newline else ("", "")
    return (
        re.compile(rf"{header}\s*(?:{start}[^<]*{end}\s*)+{footer}"),
        re.compile(
            rf"{line_start}{end}\s*(?:{start}|{footer}|\Z)"
            rf"|(?:{line_start}|{end}){start}|{start}{line_end}"
            rf"|{line_start}{header}\s*(?:<|\Z)",
            re.MULTILINE,
        ),
        re.compile(build_pattern(*(head for head in heads if head))),
        re.compile(end),
    )


@cache
def _list_prose_groups(format_name):
    # Listed twice, so that the format's own tokens often meet each other.
    own_fragments = tuple(list_fragments(format_name, "run_shell", "path"))
    return (*_FRAGMENT_GROUPS, own_fragments, own_fragments)


@cache
def _list_value_groups(format_name):
    """Add complete calls and their halves, which in prose would be calls."""
    own_call = render_marked_call(format_name, "run_shell", {"command": "pwd"})
    own_calls = (own_call, *(f"\n{half}\n" for half in own_call.split("pwd")))
    return (*_list_prose_groups(format_name), _QUOTED_CALLS, own_calls)


def _generate_text(random, groups, is_excluded):
    while True:
        text = "".join(random.choice(random.choice(groups)) for _ in range(random.randint(0, 7)))
        if not is_excluded(text):
            return text


def _generate_value(random, format_name):
    value = _generate_text(
        random, _list_value_groups(format_name), lambda text: is_ambiguous_value(format_name, text)
    )
    # Past 256 characters the arguments stream, which is another code path.
    return "A line of plain text.\n" * 13 + value if random.random() < 0.15 else value


def opens_code_span(format_name, prose, call):
    """Whether backticks directly before a tagged call pair with one in a value on the same line."""
    is_tagged = get_value_syntax(format_name) is ValueSyntax.TAGS
    return is_tagged and prose.endswith("`") and "`" in call.partition("\n")[0]


def _generate_prose(random, format_name, call):
    separator = random.choice(["", " ", "\n", "\n\n"])
    prose = _generate_text(
        random,
        _list_prose_groups(format_name),
        lambda text: (
            is_quoting_prose(format_name, text + separator)
            or opens_code_span(format_name, text + separator, call)
            or has_call_start(format_name, text)
        ),
    )
    return prose + separator


def generate_examples(format_name, example_count):
    random = Random(f"{SEED}:{format_name}")
    for _ in range(example_count * SCALE):
        tool = random.choice(TOOLS)
        keys = tool["parameters"]["required"]
        arguments = {
            k: _generate_value(random, format_name) for k in random.sample(keys, len(keys))
        }
        if random.random() < 0.7:
            # After prose, only a marked call is read unconditionally.
            call = render_marked_call(format_name, tool["name"], arguments)
            output = _generate_prose(random, format_name, call) + call
        else:
            output = render_call(format_name, tool["name"], arguments)
        yield Example(output, [(tool["name"], arguments)])


def split_randomly(text):
    """Split `text` into chunks. The same text always gives the same chunks."""
    random = Random(text)
    split_probability = random.choice([1, 0.3, 0.05])
    offsets = [i for i in range(1, len(text)) if random.random() < split_probability]
    return [text[start:end] for start, end in pairwise([0, *offsets, len(text)])]


def describe_failures(failures):
    """Describe the shortest of `failures`, which are pairs of an example and the actual calls."""
    lines = [f"{len(failures)} examples failed with EXACT_SYNTAX_SEED={SEED}. The shortest:"]
    for example, calls in sorted(failures, key=lambda failure: len(failure[0].output))[:5]:
        lines.append(f"output: {example.output!r}")
        lines.append(f"  expected: {example.expected_calls!r}\n  actual:   {calls!r}")
    return "\n".join(lines)
