"""Let Mistral's tokenizer render a past assistant turn that has both text and calls.

We return the text around a call, and clients send it back. Before v7 the tokenizer refuses such a
message. So the turn is rendered without its text, and the text's tokens are then inserted before
`[TOOL_CALLS]`: where the model wrote them, and where later versions put them.
"""

from collections.abc import Callable
from itertools import groupby
from typing import Any

_FIRST_VERSION_WITH_TEXT_AND_CALLS = 7

Message = dict[str, Any]


def render_messages(
    render: Callable[[list[Message]], Any], messages: list[Message], tokenizer: Any
) -> Any:
    """Return the token ids of `messages`. `render` is the tokenizer's own way to get them."""
    messages = _merge_turns(messages)
    if tokenizer.version >= _FIRST_VERSION_WITH_TEXT_AND_CALLS:
        return render(messages)
    texts = []
    for index, message in enumerate(messages):
        if message.get("tool_calls") and _has_only_text(message):
            texts.append(_get_text(message))
            messages[index] = {**message, "content": None}
    token_ids = render(messages)
    if not any(texts):
        return token_ids
    marker_id = tokenizer.get_vocab()["[TOOL_CALLS]"]
    marker_indices = [index for index, token_id in enumerate(token_ids) if token_id == marker_id]
    # From the end, because v2 omits the turns with calls that precede the last user message.
    for index, text in zip(reversed(marker_indices), reversed(texts), strict=False):
        token_ids[index:index] = tokenizer.encode(text, add_special_tokens=False) if text else []
    return token_ids


def _merge_turns(messages: list[Message]) -> list[Message]:
    """Merge the adjacent assistant messages of each turn that has calls.

    Responses makes a message of each item, and every version refuses one that separates a call
    from its result.
    """
    merged = []
    for role, group in groupby(messages, key=lambda message: message.get("role")):
        turn = list(group)
        calls = [call for message in turn for call in message.get("tool_calls") or ()]
        if role == "assistant" and calls and len(turn) > 1 and all(map(_has_only_text, turn)):
            fields = {key: value for message in turn for key, value in message.items() if value}
            text = "".join(map(_get_text, turn))
            turn = [{**fields, "content": text or None, "tool_calls": calls}]
        merged += turn
    return merged


def _has_only_text(message: Message) -> bool:
    content = message.get("content") or ""
    return isinstance(content, str) or all(
        isinstance(part, dict) and "text" in part for part in content
    )


def _get_text(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
