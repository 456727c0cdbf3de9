"""The model outputs in the client tests, and the calls that each one must give."""

import json
from dataclasses import dataclass

PATH = "/srv/app/notes.txt"
LONG_TEXT = 'A "quoted" line, größer than the last.\n' * 12
SHORT = {"path": PATH, "text": "hi"}
LONG = {"path": PATH, "text": LONG_TEXT}
OTHER = {"path": "other.txt", "text": "大阪"}
INVALIDATION_NOTE = "This call was truncated and was not run. Send it again."


@dataclass(frozen=True)
class Output:
    text: str
    calls: list[dict]
    prose: str = ""
    max_tokens: int = 2000
    last_chunk_length: int = 0
    """At least this many of the last characters reach the parser in one engine step."""


def render_json_call(arguments, name="write_file"):
    return json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)


def wrap_in_tags(text):
    return f"<tool_call>\n{text}\n</tool_call>"


def render_malformed_call(arguments, name="write_file"):
    """Nested tags, doubled braces and a trailing comma."""
    return wrap_in_tags(
        wrap_in_tags(render_json_call(arguments, name).replace("{", "{{").replace("}}", ",}}}}"))
    )


_WITHOUT_CLOSERS = "<tool_call>\n" + render_json_call(LONG).removesuffix("}}")
COMPLETE = {
    "short": Output(render_malformed_call(SHORT), [SHORT]),
    "parallel": Output(
        f"On it.\n{render_malformed_call(SHORT)}\n{wrap_in_tags(render_json_call(OTHER))}",
        [SHORT, OTHER],
        "On it.",
    ),
    "long": Output(render_malformed_call(LONG), [LONG]),
    "long-unclosed-tag": Output(f"<tool_call>\n{render_json_call(LONG)}", [LONG]),
    # The model ended its turn, and only closers are missing.
    "long-without-closers": Output(_WITHOUT_CLOSERS, [LONG]),
    "long-then-text": Output(f"{render_malformed_call(LONG)}\nSaved <to", [LONG], "Saved <to"),
    "long-then-text-in-one-step": Output(
        f"{render_malformed_call(LONG)}\nSaved.", [LONG], "Saved.", last_chunk_length=90
    ),
    "long-text-call-in-one-step": Output(
        f"{render_malformed_call(LONG)}\nNext:\n{wrap_in_tags(render_json_call(OTHER))}\nSaved.",
        [LONG, OTHER],
        "Next: Saved.",
        last_chunk_length=200,
    ),
}

_UNREADABLE = wrap_in_tags(
    render_json_call(LONG).removesuffix("}}") + ', "mode": open(path).mode}}'
)
# The calls here are the valid ones in the same output. The invalid call must never run.
INVALID = {
    "short-truncated-by-limit": Output(wrap_in_tags(render_json_call(SHORT)), [], max_tokens=35),
    "short-truncated-by-end": Output(
        "<tool_call>\n" + render_json_call(SHORT).removesuffix('i"}}'), []
    ),
    "long-truncated-by-limit": Output(wrap_in_tags(render_json_call(LONG)), [], max_tokens=170),
    "long-truncated-in-a-string": Output("<tool_call>\n" + render_json_call(LONG)[:-30], []),
    # The token limit falls in the white space after the last value.
    "long-truncated-after-a-value": Output(_WITHOUT_CLOSERS + " \t" * 300, [], max_tokens=300),
    "long-truncated-in-one-step": Output(
        "<tool_call>\n" + render_json_call(LONG)[:-30], [], last_chunk_length=90
    ),
    "long-unreadable": Output(f"{_UNREADABLE}\nSaved.", [], "Saved."),
    "long-unreadable-in-one-step": Output(
        f"{_UNREADABLE}\nSaved.", [], "Saved.", last_chunk_length=90
    ),
    "long-unreadable-then-call": Output(
        f"{_UNREADABLE}\n{wrap_in_tags(render_json_call(OTHER))}", [OTHER]
    ),
    "call-then-long-truncated": Output(
        f"{wrap_in_tags(render_json_call(OTHER))}\n<tool_call>\n{render_json_call(LONG)[:-30]}",
        [OTHER],
    ),
}
