"""Coding agents and agent frameworks write a file through the real server, but no partial one."""

import os
from pathlib import Path

import pytest

from robust_parsers.testing import FINAL_ANSWER, parser_flags, serve
from tests.integration.clients.agents.commands import AGENTS, STRICT_AGENTS
from tests.integration.clients.agents.process import run_agent
from tests.integration.clients.client_outputs import (
    INVALIDATION_NOTE,
    LONG_TEXT,
    render_json_call,
    render_malformed_call,
    wrap_in_tags,
)

pytestmark = pytest.mark.slow

# The server sets the limit, because Codex has no setting for it and Qwen Code raises its own.
TOKEN_LIMIT = 700
TEXT_OVER_TOKEN_LIMIT = LONG_TEXT * 10
# What each agent prints about an invalidated call. This shows that the call reached it.
REJECTIONS = {
    "qwen_code": "The tool call has been rejected",
    "pi": "content: must be string",
    "opencode": "JSON parsing failed",
    "codex": "failed to parse function arguments",
    "pydantic_ai": "json_invalid",
    "openai_agents_chat": INVALIDATION_NOTE,
    "openai_agents_responses": INVALIDATION_NOTE,
}
# These agents end their run at a token limit. The others send the model an error and continue.
TOKEN_LIMIT_ERRORS = {
    "codex": "Incomplete response returned, reason: max_output_tokens",
    "pydantic_ai": "IncompleteToolCall",
    "openai_agents_responses": "ModelBehaviorError",
}


@pytest.fixture(scope="module")
def install_directory():
    directory = os.environ.get("AGENTS_DIRECTORY")
    return Path(directory or pytest.skip("`make test-agents` installs the agents"))


@pytest.fixture(scope="module")
def limited_server(install_directory):
    limit_flags = ["--override-generation-config", f'{{"max_new_tokens": {TOKEN_LIMIT}}}']
    with serve(*parser_flags("robust_hermes"), *limit_flags) as server:
        yield server


@pytest.fixture
def path(tmp_path):
    """The file that the call writes, in the agent's empty working directory."""
    (tmp_path / "project").mkdir()
    return tmp_path / "project/notes.txt"


@pytest.fixture
def replay_output(limited_server, install_directory, path):
    def replay(agent, model_output):
        return run_agent(agent, limited_server, model_output, install_directory, path.parent)

    return replay


def render_write_call(agent, path, content):
    return render_json_call(agent.build_arguments(path, content), agent.tool_name)


def read_written_files(directory):
    return {path.name: path.read_text(encoding="utf-8") for path in directory.glob("[!.]*")}


def assert_loop_completed(result):
    assert result.returncode == 0, result.stdout
    assert FINAL_ANSWER in result.stdout


def assert_token_limit_handled(name, result):
    if name in TOKEN_LIMIT_ERRORS:
        assert result.returncode == 1, result.stdout
        assert TOKEN_LIMIT_ERRORS[name] in result.stdout
    else:
        assert_loop_completed(result)
        assert REJECTIONS[name] in result.stdout


@pytest.mark.parametrize("name", AGENTS)
def test_a_malformed_long_call_writes_the_exact_file(name, path, replay_output):
    agent = AGENTS[name]
    call = render_malformed_call(agent.build_arguments(path, LONG_TEXT), agent.tool_name)
    assert_loop_completed(replay_output(agent, f"On it.\n{call}"))
    assert read_written_files(path.parent) == {path.name: LONG_TEXT}


@pytest.mark.parametrize("name", AGENTS)
def test_a_call_truncated_by_the_token_limit_does_not_run(name, path, replay_output):
    agent = AGENTS[name]
    call = wrap_in_tags(render_write_call(agent, path, TEXT_OVER_TOKEN_LIMIT))
    result = replay_output(agent, call)
    assert read_written_files(path.parent) == {}
    assert_token_limit_handled(name, result)


@pytest.mark.parametrize("name", AGENTS)
def test_a_call_truncated_by_the_model_does_not_run(name, path, replay_output):
    agent = AGENTS[name]
    result = replay_output(agent, "<tool_call>\n" + render_write_call(agent, path, LONG_TEXT)[:-30])
    assert read_written_files(path.parent) == {}
    assert_loop_completed(result)
    assert REJECTIONS[name] in result.stdout


@pytest.mark.parametrize("name", AGENTS)
def test_a_truncated_call_does_not_run_beside_a_complete_one(name, path, replay_output):
    agent = AGENTS[name]
    complete = wrap_in_tags(render_write_call(agent, path, "Complete.\n"))
    truncated = render_write_call(agent, path.with_name("truncated.txt"), LONG_TEXT)[:-30]
    result = replay_output(agent, f"{complete}\n<tool_call>\n{truncated}")
    # Qwen Code rejects every file write in a reply that has incomplete arguments.
    expected_files = {} if name == "qwen_code" else {path.name: "Complete.\n"}
    assert read_written_files(path.parent) == expected_files
    assert_loop_completed(result)
    assert REJECTIONS[name] in result.stdout


# Under the grammar of a strict tool, the model can neither write a malformed call nor end early.
@pytest.mark.parametrize("name", STRICT_AGENTS)
def test_a_long_call_of_a_strict_tool_writes_the_exact_file(name, path, replay_output):
    agent = STRICT_AGENTS[name]
    call = wrap_in_tags(render_write_call(agent, path, LONG_TEXT))
    assert_loop_completed(replay_output(agent, call))
    assert read_written_files(path.parent) == {path.name: LONG_TEXT}


@pytest.mark.parametrize("name", STRICT_AGENTS)
def test_a_truncated_call_of_a_strict_tool_does_not_run(name, path, replay_output):
    agent = STRICT_AGENTS[name]
    call = wrap_in_tags(render_write_call(agent, path, TEXT_OVER_TOKEN_LIMIT))
    result = replay_output(agent, call)
    assert read_written_files(path.parent) == {}
    assert_token_limit_handled(name, result)
