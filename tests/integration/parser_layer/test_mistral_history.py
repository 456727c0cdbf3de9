"""A past turn with text and calls is rendered in every version as v7 renders it."""

import pytest

from tests.support.mistral_tokenizers import DATA_DIRECTORY, NEMO_FILE, load_mistral_tokenizer
from tests.support.parser_layer import import_host_module

USER = {"role": "user", "content": "Go."}


def build_call(index):
    function = {"name": "save", "arguments": "{}"}
    return {"id": f"call0000{index}", "type": "function", "function": function}


def build_reply(content, *indices):
    calls = {"tool_calls": [build_call(index) for index in indices]} if indices else {}
    return {"role": "assistant", "content": content, **calls}


def build_result(index):
    return {"role": "tool", "tool_call_id": build_call(index)["id"], "content": "Saved."}


@pytest.fixture(
    scope="module",
    params=[
        NEMO_FILE,
        DATA_DIRECTORY / "mistral_instruct_tokenizer_240323.model.v3",
        DATA_DIRECTORY / "mistral_instruct_tokenizer_241114.model.v7",
    ],
    ids=["tekken_v3", "sentencepiece_v3", "sentencepiece_v7"],
)
def render_prompt(request):
    """Return a function from messages to the prompt, with `|` for each `[TOOL_CALLS]`."""
    tokenizer = load_mistral_tokenizer(request.param)
    # Selects our parser. The cache of parser classes would skip that.
    import_host_module("parser").ParserManager.get_parser("robust_mistral", None, True)

    def render(*messages):
        token_ids = tokenizer.apply_chat_template([USER, *messages])
        pieces = [tokenizer.tokenizer.id_to_piece(token_id) for token_id in token_ids]
        return "".join(pieces).replace("▁", "").replace(" ", "").replace("[TOOL_CALLS]", "|")

    return render


def test_each_turns_text_precedes_its_calls(render_prompt):
    def build_messages(first, last):
        return [
            *(build_reply(first, 1), build_result(1)),
            *(build_reply(None, 2), build_result(2), build_reply("Saved."), USER),
            *(build_reply(last, 3), build_result(3)),
        ]

    start, first, second, third = render_prompt(*build_messages(None, "")).split("|")
    parts = [{"type": "text", "text": "Last."}]
    expected = f"{start}First.|{first}|{second}Last.|{third}"
    assert render_prompt(*build_messages("First.", parts)) == expected


def test_adjacent_assistant_messages_are_one_turn(render_prompt):
    results = build_result(1), build_result(2)
    items = build_reply("A"), build_reply(None, 1), build_reply("B", 2), build_reply("C")
    assert render_prompt(*items, *results) == render_prompt(build_reply("ABC", 1, 2), *results)


def test_the_requests_messages_are_not_modified(render_prompt):
    reply = build_reply("Text.", 1)
    render_prompt(reply, build_result(1))
    assert reply == build_reply("Text.", 1)
