"""Check that a repaired call has not left the rest of itself behind as text."""

import re
from functools import lru_cache

from ..buffer import BOUNDED_WHITESPACE as WS
from ..buffer import EOF, InputBuffer, Lookahead, Reader
from ..errors import MalformedError
from ..grammar import Grammar, compile_trigger
from ..options import Finish
from ..templates import NAME

_LEFT_BEHIND = "a quote that was not escaped leaves part of it behind"
_SURPLUS_CLOSERS = re.compile(r"[\s}\])]*")
_LINE_END = Lookahead(rf"[ \t]{{0,64}}+[\r\n<>`{{}}\[\],;{EOF}]")


@lru_cache(maxsize=256)
def _compile_patterns(
    grammar: Grammar, brackets: str
) -> tuple[Lookahead, Lookahead, re.Pattern[str]]:
    terminator, call_start = grammar.terminator_pattern, grammar.call_start_pattern
    wrappers = rf"(?:[\s}}\])>`,;]{{1,64}}+|{terminator}){{0,6}}"
    next_call = rf"""{call_start}|\[?\{{{{1,2}}{WS}["'](?:name|type|id)["']|\[?{NAME}\("""
    return (
        Lookahead(rf"{wrappers}(?:{EOF}|{next_call})"),
        Lookahead(rf"[\s}}\])]{{0,64}}+(?:{EOF}|{terminator}|{call_start})"),
        compile_trigger("", [*brackets, *grammar.call_starts]),
    )


def check_remainder(
    buffer: InputBuffer, grammar: Grammar, brackets: str, has_inner_quotes: bool
) -> Reader[None]:
    """Raise if the text after the cursor ends in a closing bracket that nothing in it opened."""
    certain_end, ending, trigger = _compile_patterns(grammar, brackets)
    if (yield from buffer.peek_match(certain_end)):
        return
    if has_inner_quotes and not (yield from buffer.peek_match(_LINE_END)):
        raise MalformedError(_LEFT_BEHIND)
    if not buffer.can_rewind():
        return
    start, depth = buffer.offset, 0
    buffer.announce_rewind()
    # The call's own surplus closers are no evidence.
    yield from buffer.consume_run(_SURPLUS_CLOSERS)
    while (character := (yield from buffer.consume_until(trigger))) != EOF:
        if character not in brackets and (yield from buffer.peek_match(grammar.call_start)):
            break
        buffer.position += 1
        depth += (character == brackets[0]) - (character == brackets[1])
        if depth < 0 and character == brackets[1] and (yield from buffer.peek_match(ending)):
            raise MalformedError(_LEFT_BEHIND)
    if character == EOF and has_inner_quotes and buffer.finish is Finish.TRUNCATED:
        raise MalformedError(_LEFT_BEHIND)
    buffer.rewind(start)
