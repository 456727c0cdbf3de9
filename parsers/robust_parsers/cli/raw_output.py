"""Recover from a reply's token ids what the model wrote, and how its turn began and ended."""

import re
from dataclasses import replace

from robust_parsers.cli.client import Client, Reply, ServerResponseError
from robust_parsers.cli.inputs import Json
from robust_parsers.core.buffer import match_any
from robust_parsers.core.grammar import compile_grammar
from robust_parsers.fixtures import Case
from robust_parsers.formats.registry import AUTO

# Enough tokens for an empty reasoning block whose markers are not tokens themselves.
_PROMPT_TAIL_LENGTH = 24
_GRAMMAR = compile_grammar(AUTO)
_ENDS_BY_START = _GRAMMAR.own_reasoning
_MARKERS = [*_ENDS_BY_START, *_GRAMMAR.own_reasoning_ends]
_TRAILING_MARKERS = re.compile(rf"(?:(?:{match_any(_MARKERS)})\s*)+\Z")


def read_raw_output(client: Client, reply: Reply, fields: Json) -> Case:
    """Return the text that the server's parsers received, for a request with `fields`."""
    if not reply.token_ids:
        raise ServerResponseError(
            f"{client.url} ignores return_token_ids, so the raw output cannot be read: "
            "give the URL of vLLM itself, not of a gateway"
        )
    case = build_case(_decode_output(client, reply), reply, fields)
    return replace(case, prompt_suffix=_find_prompt_suffix(client, reply, case.output))


def build_case(output: str, reply: Reply, fields: Json) -> Case:
    """Return an unlabelled case, whose format is `auto` until it is detected."""
    functions = [tool["function"] for tool in fields["tools"]]
    template_arguments = dict(fields.get("chat_template_kwargs") or {})
    if "reasoning_effort" in fields:  # vLLM passes it to the template and the reasoning parser
        template_arguments.setdefault("enable_thinking", fields["reasoning_effort"] != "none")
        template_arguments["reasoning_effort"] = fields["reasoning_effort"]
    line = {
        "id": "",
        "format": "auto",
        "tools": [{key: function[key] for key in ("name", "parameters")} for function in functions],
        "output": output,
        "tool_choice": fields.get("tool_choice"),
        "finish_reason": _get_finish_reason(reply),
        "chat_template_kwargs": template_arguments or None,
    }
    try:
        return Case.from_json(line)
    except ValueError as error:
        raise ServerResponseError(f"the server's reply is not valid: {error}") from None


def _get_finish_reason(reply: Reply) -> str | None:
    if isinstance(reply.stop_reason, str):
        return None  # a stop string may have ended the output inside a call
    return "stop" if reply.finish_reason == "tool_calls" else reply.finish_reason


def _decode_output(client: Client, reply: Reply) -> str:
    """Decode the output without the end token or the stop string, as the engine does."""
    if isinstance(reply.stop_reason, str):
        return client.detokenize(reply.token_ids).partition(reply.stop_reason)[0]
    token_ids = reply.token_ids[:-1] if _get_finish_reason(reply) == "stop" else reply.token_ids
    return client.detokenize(token_ids) if token_ids else ""


def _find_prompt_suffix(client: Client, reply: Reply, output: str) -> str:
    """Return the reasoning markers that end the prompt, and never any of its other text."""
    tail_ids = reply.prompt_token_ids[-_PROMPT_TAIL_LENGTH:]
    if tail_ids and (match := _TRAILING_MARKERS.search(client.detokenize(tail_ids))):
        return match[0]
    reasoning = reply.reasoning.strip()
    if not reasoning or not output.lstrip().startswith(reasoning):
        return ""
    # The reasoning has no start marker, so the server's reasoning parser assumed one.
    remainder = output.lstrip().removeprefix(reasoning)
    for start, ends in _ENDS_BY_START.items():
        if any(end in remainder for end in ends):
            return start
    return next(iter(_ENDS_BY_START)) if reply.finish_reason == "length" else ""
