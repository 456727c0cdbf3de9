"""Read raw code, which has no closer: only the end of the turn or the next call ends it."""

import re
from functools import lru_cache

from ..buffer import EOF, Lookahead, Reader, match_any
from ..errors import TruncatedError
from ..grammar import Grammar
from ..options import Finish
from ..templates import NAME
from ..values.escapes import escape_text
from .base import CallReader


@lru_cache(maxsize=256)
def _compile_patterns(grammar: Grammar, tool: str) -> tuple[re.Pattern[str], Lookahead]:
    tokens = [*grammar.end_tokens, *grammar.text_headers]
    first_characters = "".join({token[0] for token in [*tokens, *grammar.ambiguous_markers]})
    next_call = rf"{match_any(grammar.ambiguous_markers)}(?:{re.escape(tool)}\n|{NAME}\n\{{)"
    return (
        re.compile(f"[^{re.escape(first_characters)}{EOF}]*"),
        Lookahead(f"{match_any(tokens)}|{next_call}"),
    )


class RawCodeReader(CallReader):
    def _read_body(self) -> Reader[None]:
        buffer, call = self.buffer, self.call
        plain_code, code_end = _compile_patterns(self.grammar, call.name)
        self.closing_text = ">"
        call.write("{")
        call.add_key(next(iter(call.schema.list_declared_keys()), "code"))
        call.write('"')
        while True:
            start = buffer.position
            buffer.position = plain_code.match(buffer.text, start).end()  # type: ignore[union-attr]
            call.write(escape_text(buffer.text[start : buffer.position]))
            if buffer.position == len(buffer.text):
                yield
            elif buffer.text[buffer.position] == EOF:
                if buffer.finish is not Finish.NORMAL:
                    raise TruncatedError
                break
            elif (yield from buffer.peek_match(code_end)):
                break
            else:
                call.write(escape_text(buffer.text[buffer.position]))
                buffer.position += 1
        call.write('"')
