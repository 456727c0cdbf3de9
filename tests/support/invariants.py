"""Invariants for any input. The property tests and the fuzzer both assert these."""

import json
import re
from dataclasses import dataclass, field
from functools import cache

import partial_json_parser

from robust_parsers import Arguments, Call, CallStart, Refusal, Settings, Text, parse
from robust_parsers.core.grammar import compile_grammar
from robust_parsers.core.options import Finish, Mode, ParseOptions
from robust_parsers.core.parser import IncrementalParser, parse_complete
from robust_parsers.core.tools import ToolIndex, read_tools
from robust_parsers.formats.registry import get_format
from robust_parsers.formats.spec import as_tuple

SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class StreamResult:
    """The result that a client assembles from a stream."""

    content: str = ""
    calls: list = field(default_factory=list)
    spoiled: list = field(default_factory=list)  # names and arguments


def split_at(text, boundaries):
    ends = sorted({boundary % (len(text) + 1) for boundary in boundaries})
    return [text[a:b] for a, b in zip([0, *ends], [*ends, len(text)], strict=True)]


def list_events(chunks, tools, format, hold=256, uses_fast_paths=True, finish=Finish.UNKNOWN):
    mode = Mode.AUTO if tools else Mode.NO_CALLS
    options = ParseOptions(Settings(hold=hold), mode, uses_fast_paths=uses_fast_paths)
    index = ToolIndex(lambda: read_tools(tools))
    parser = IncrementalParser(compile_grammar(get_format(format)), index, options)
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.finish("", finish)


def list_complete_events(text, tools, format, finish, **options):
    """Return the events of a non-streaming parse. `options` are fields of `ParseOptions`."""
    grammar, index = compile_grammar(get_format(format)), ToolIndex(lambda: read_tools(tools))
    return parse_complete(text, grammar, index, ParseOptions(**options), finish)


def parse_streaming(chunks, tools, format, **options):
    streamed, name, sent = StreamResult(), None, ""
    for event in list_events(chunks, tools, format, **options):
        match event:
            case Arguments(text) if name is not None:
                sent += text
            case Call() if name is not None:
                assert (name, sent) == (event.name, event.arguments_json)
                streamed.calls.append(event)
                name, sent = None, ""
            case Refusal(spoiled=True) if name is not None:
                streamed.spoiled.append((name, sent))
                name, sent = None, ""
            case _ if name is not None:
                raise AssertionError(f"{event} was emitted inside an open call")
            case CallStart():
                name = event.name
            case Call():
                streamed.calls.append(event)
            case Text(text):
                streamed.content += text
            case _:
                assert isinstance(event, Refusal) and not event.spoiled
    assert name is None
    return streamed


@cache
def get_lenient_decoders():
    from langchain_core.utils.json import parse_partial_json

    return json.loads, partial_json_parser.loads, parse_partial_json


def is_executable(arguments):
    """Return whether any client's JSON decoder finds a value in invalidated `arguments`."""
    for decode in get_lenient_decoders():
        try:
            if any(v != {} for k, v in decode(arguments).items() if k != "_incomplete"):
                return True
        except (ValueError, AssertionError):
            continue
    return False


def assert_stream_matches(complete, streamed):
    assert streamed.calls == complete.calls
    assert streamed.spoiled or streamed.content == complete.content
    assert not any(is_executable(arguments) for _, arguments in streamed.spoiled)


@cache
def compile_text_header(format):
    """Match the tokens that are removed from the content by design."""
    format = get_format(format)
    headers = as_tuple(format.text_header)
    patterns = [re.escape(header) for header in headers]
    # The prompt may end in the marker that starts the first header.
    markers = [s.delimiters.start for s in format.calls if s.is_ambiguous]
    patterns += [
        r"\A\n{0,2}" + re.escape(header.removeprefix(marker))
        for header in headers
        for marker in markers
        if header.startswith(marker)
    ]
    return re.compile("|".join(patterns) or "(?!)")


def assert_text_is_preserved(text, format, complete):
    text = SURROGATE.sub("\ufffd", text)
    if not complete.calls and not compile_text_header(format).search(text):
        assert complete.content == text
    remaining = iter(text)
    assert all(char in remaining for char in "".join(complete.content.split()))


def assert_well_formed(complete):
    complete.content.encode()
    for call in complete.calls:
        assert isinstance(json.loads(call.arguments_json, parse_constant=int, parse_int=len), dict)
        json.dumps([call.name, call.arguments], ensure_ascii=False).encode()


def assert_invariants(text, tools, format, boundaries):
    complete = parse(text, tools, format)
    assert_well_formed(complete)
    assert_text_is_preserved(text, format, complete)
    chunks = split_at(text, boundaries)
    streamed = parse_streaming(chunks, tools, format, hold=0, uses_fast_paths=False)
    assert_stream_matches(complete, streamed)
