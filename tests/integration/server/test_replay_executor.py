"""`robust_parsers.testing` itself: the server outputs exactly the requested text."""

import socket
import subprocess
import sys

import pytest

from robust_parsers.testing import FINAL_ANSWER, replay_message, serve
from robust_parsers.testing.script import Script, find_script
from tests.support.server_client import (
    build_chat_request,
    get_client,
    replay_output,
    request_choices,
)

# What follows a user's message, then an assistant's turn with a tool's result, in each family.
TURNS = {
    "hermes": (
        "<|im_end|>\n<|im_start|>assistant\n",
        "{}<|im_end|>\n<|im_start|>tool\nRESULT<|im_end|>\n<|im_start|>assistant\n",
    ),
    "llama": (
        "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n",
        "{}<|eom_id|><|start_header_id|>ipython<|end_header_id|>\n\nRESULT<|eot_id|>",
    ),
    "mistral": ("[/INST]", "[TOOL_CALLS][]</s>[TOOL_RESULTS]RESULT[/TOOL_RESULTS]"),
    "unknown": ("<stop>bot:", "{}<stop>tool: RESULT<stop>bot:"),
}


@pytest.mark.parametrize("family", TURNS)
def test_only_an_unanswered_request_is_replayed(family):
    opening, answer = TURNS[family]
    prompt = replay_message("first é", pause=0.5) + opening
    again = answer.replace("RESULT", replay_message("second", pause=0))
    assert find_script(prompt, "<stop>") == Script("first é", 0.5)
    assert find_script(prompt + answer, "<stop>") is None
    assert find_script(prompt + again, "<stop>") == Script("second", 0)


@pytest.mark.parametrize("pause", [-1, 10, float("nan")])
def test_a_bad_pause_is_rejected(pause):
    with pytest.raises(ValueError, match="pause"):
        replay_message("text", pause=pause)


def test_importing_needs_no_vllm():
    code = "import sys, robust_parsers.testing; sys.exit('vllm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_port_in_use_is_rejected():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(OSError, match=str(port)), serve(port=port):
            pass


@pytest.mark.parametrize("text", ["", "Tromsø 東京 😀", '{"a": "\\n"}\r\n\t REPLAY:0:61:'])
def test_text_comes_back_unchanged(server, stream, text):
    assert replay_output(server, text, stream=stream, tools=None).content == text


def test_a_plain_message_gets_the_final_answer(server):
    (reply,) = request_choices(server, "Hello", stream=False)
    assert reply.content == FINAL_ANSWER


def test_logprobs_cover_each_token(server):
    request = build_chat_request(server, replay_message("one two"), logprobs=True, top_logprobs=20)
    (choice,) = get_client(server).chat.completions.create(**request).choices
    assert [entry.token for entry in choice.logprobs.content] == ["one", " two", "<|im_end|>"]
