"""robust_llama, loaded by relative path, where a small model answers what is not a replay."""

import contextlib

import openai
import pytest

from robust_parsers.testing import GENERATE, serve
from tests.support.paths import ROOT
from tests.support.server_client import (
    LIMA,
    NAMED_CHOICE,
    OSLO,
    WEATHER,
    collect_failures,
    each_forced_choice,
    get_cases,
    replay_output,
    request_choices,
    save_tokenizer,
)

pytestmark = pytest.mark.slow

CALL = '{"name": "get_weather", "parameters": {"city": "Oslo"}}'
TOKENS = ["<|python_tag|>", "<|eom_id|>", "<|start_header_id|>", "<|end_header_id|>"]


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("llama")
    flags = save_tokenizer(directory, TOKENS, special=True, end_of_sequence="<|eot_id|>")
    flags += ["--enable-auto-tool-choice", "--tool-call-parser", "robust_llama"]
    flags += ["--tool-parser-plugin", "parsers/robust_llama.py"]
    # Threads that wait for each other are slow on a busy machine.
    one_thread = {"OMP_NUM_THREADS": "1"}
    with (
        contextlib.chdir(ROOT),
        serve(*flags, template="llama.jinja", executor=GENERATE, env=one_thread) as running,
    ):
        yield running


def test_every_fixture(llama_server, stream):
    assert collect_failures(llama_server, get_cases("llama", "<|eot_id|>"), stream=stream) == {}


def test_a_marker_that_is_a_special_token_reaches_the_parser(llama_server, stream):
    # Only the marker makes a call of a tool that was not offered.
    output = '<|python_tag|>{"name": "other", "parameters": {}}<|eom_id|>'
    reply = replay_output(llama_server, output, stream=stream)
    assert (reply.content, reply.calls) == ("", [("other", {})])


@each_forced_choice
def test_a_forced_call_is_read(llama_server, stream, tool_choice):
    assert replay_output(llama_server, CALL, stream=stream, tool_choice=tool_choice).calls == [OSLO]


@each_forced_choice
def test_a_forced_choice_excludes_prose(llama_server, tool_choice):
    with pytest.raises(openai.InternalServerError):
        replay_output(llama_server, "I would rather not.", stream=False, tool_choice=tool_choice)


def test_a_model_is_constrained_to_a_named_call(llama_server):
    schema = WEATHER["parameters"] | {"properties": {"city": {"enum": ["Oslo", "Lima"]}}}
    options = {
        "tools": [WEATHER | {"parameters": schema, "strict": True}],
        "tool_choice": NAMED_CHOICE,
    }
    (reply,) = request_choices(
        llama_server, "Say hello.", stream=True, temperature=0, max_tokens=60, **options
    )
    assert reply.calls in ([OSLO], [LIMA])


def test_generation_follows_temperature_and_seed(llama_server):
    def generate_text(**options):
        (reply,) = request_choices(
            llama_server, "A story:", stream=False, tools=None, max_tokens=4, **options
        )
        return reply.content

    assert generate_text(temperature=1.5, seed=1) == generate_text(temperature=1.5, seed=1)
    assert generate_text(temperature=1.5, seed=2) != generate_text(temperature=0)
