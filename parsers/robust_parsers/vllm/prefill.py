"""Find the call that a prefill, the assistant message that the model continues, leaves open."""

from collections.abc import Sequence
from typing import Any

from ..core.events import Call, Reason, Refusal, Text
from ..core.grammar import Grammar
from ..core.options import Finish, ParseOptions
from ..core.parser import IncrementalParser
from ..core.tools import ToolIndex
from . import host


def get_prefill(request: Any) -> str:
    if type(request) is not host.ResponsesRequest:
        is_continued = request.continue_final_message and request.messages
        return _get_text(request.messages[-1]) if is_continued else ""
    is_continued = host.should_continue_final_message
    return _get_text(request.input[-1]) if is_continued and is_continued(request.input) else ""


def get_field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, dict) else getattr(item, name, None)


def _get_text(message: Any) -> str:
    content = get_field(message, "content") if get_field(message, "role") == "assistant" else ""
    if isinstance(content, list):
        return "".join(get_field(part, "text") or "" for part in content)
    return content if isinstance(content, str) else ""


def find_open_call(prefill: str, grammar: Grammar, tools: ToolIndex, options: ParseOptions) -> str:
    """Return the end of `prefill` from the start of an unfinished call, or an empty string."""
    # Without batching, `finish` emits exactly the text that may still become a call.
    options = options._replace(settings=options.settings.disable_streaming(), uses_fast_paths=False)
    parser = IncrementalParser(grammar, tools, options)
    parser.feed(prefill)
    text = ""
    reasons: set[Reason] = set()
    for event in parser.finish("", Finish.TRUNCATED):
        if type(event) is Call:
            text, reasons = "", set()
        elif type(event) is Text:
            text += event.text
        elif type(event) is Refusal:
            reasons.add(event.reason)
    text = text.lstrip()
    is_open = reasons == {Reason.CUT} if reasons else text.startswith(tuple(grammar.call_starts))
    return text if is_open and prefill.endswith(text) else ""


def match_prompt(text: str, prompt_token_ids: Sequence[int], tokenizer: Any) -> str:
    """Return `text` as the prompt ends with it. A template may trim or rewrite a message."""
    token_ids = list(prompt_token_ids[-len(text.encode(errors="replace")) :])
    tail = tokenizer.decode(token_ids, skip_special_tokens=False)
    return next((form for form in (text, text.rstrip()) if tail.endswith(form)), "")
