import json

import pytest

from robust_parsers import FORMATS, render_calls
from robust_parsers.testing import replay_message
from tests.support.server_client import NAMED_CHOICE, WEATHER, render_hermes_call

MALFORMED = "One moment.\n<tool_call>{'name': 'get_weather', 'arguments': {'city': 'Évora'}}"
LONG_TRUNCATED = '<tool_call>{"name": "get_weather", "arguments": {"city": "' + "far away " * 50


@pytest.fixture
def record(run_cli, server, tools_file):
    def run(text, *flags):
        prompt = replay_message(text)
        return run_cli("record", server.url, "--tools", tools_file, "--prompt", prompt, *flags)

    return run


def test_the_raw_output_is_kept_and_its_label_is_flagged(record):
    result = record(MALFORMED + "<|im_start|>")
    fixture = json.loads(result.stdout)
    assert fixture["output"] == MALFORMED + "<|im_start|>"
    assert fixture["expect"]["calls"] == [{"name": "get_weather", "arguments": {"city": "Évora"}}]
    assert "the parser's own result and needs review" in fixture["origin"]
    assert "needs review" in result.stderr


def test_recordings_accumulate_without_duplicates_and_replay(run_cli, record, tmp_path):
    file = tmp_path / "cases.jsonl"
    assert (
        "Wrote 1 fixture, and skipped 1 duplicate"
        in record(MALFORMED, "-o", file, "--samples", 2).stderr
    )
    file.write_bytes(file.read_bytes().rstrip())
    for text in (MALFORMED, LONG_TRUNCATED, "No call\u2028here."):
        assert record(text, "-o", file).exit_code == 0
    assert run_cli("replay", file).stdout == "3 cases, 0 failed\n"


@pytest.mark.parametrize("content", [b"my notes\n", "\n".encode("utf-16")])
def test_a_file_that_is_not_a_fixture_file_is_unchanged(record, write_file, content):
    file = write_file(content)
    assert (record(MALFORMED, "-o", file).exit_code, file.read_bytes()) == (2, content)


def test_prompts_come_from_a_file_or_a_complete_request(run_cli, server, write_file, tools_file):
    def record_outputs(*flags):
        lines = run_cli("record", f"{server.url}/v1/", *flags).stdout.splitlines()
        return [json.loads(line)["output"] for line in lines]

    prompts = write_file(
        f"\ufeff{replay_message('One')}\r\n\r\n{replay_message('Two')}", "prompts.txt"
    )
    messages = [{"role": "user", "content": replay_message("Three")}]
    request = write_file({"messages": messages, "tools": json.loads(tools_file.read_bytes())})
    assert record_outputs("--tools", tools_file, "--prompts", prompts) == ["One", "Two"]
    assert record_outputs("--tools", request) == ["Three"]


def test_the_key_is_not_stored(record):
    assert "sk-private" not in record(MALFORMED, "--api-key", "sk-private").output


def test_a_prompt_is_needed(run_failing_cli, server, tools_file):
    assert "--prompt" in run_failing_cli("record", server.url, "--tools", tools_file)


@pytest.fixture
def record_request(run_cli, server, write_file):
    """Record a request with `fields`, check that the line replays, and return it."""

    def run(text, **fields):
        messages = [{"role": "user", "content": replay_message(text)}]
        request = write_file({"messages": messages, "tools": [WEATHER]} | fields)
        line = run_cli("record", server.url, "--tools", request).stdout
        assert run_cli("replay", "-", input=line).stdout == "1 case, 0 failed\n"
        return json.loads(line)

    return run


def get_cities(fixture):
    return [call["arguments"]["city"] for call in fixture["expect"]["calls"]]


@pytest.mark.parametrize("format", ["hermes", "qwen_xml", "mistral", "glm47", "kimi_k2"])
def test_the_format_is_detected_and_a_draft_is_not_expected(record_request, format):
    draft, call = (
        render_calls(FORMATS[format], [("get_weather", {"city": city})])
        for city in ("Draft", "Oslo")
    )
    fixture = record_request(f"<think>Maybe {draft} No.</think>{call}")
    assert (fixture["format"], get_cities(fixture)) == (format, ["Oslo"])


def test_an_output_with_no_call_takes_the_format_of_the_template(record_request):
    fixture = record_request("Hello.")
    assert (fixture["format"], fixture["finish_reason"]) == ("hermes", "stop")


def test_the_limit_and_the_stop_string_of_a_request_apply(record_request):
    text = render_hermes_call("Oslo")
    truncated = record_request(text, max_tokens=12, include_reasoning=False, stream=True)
    assert text.startswith(truncated["output"])
    assert (truncated["finish_reason"], get_cities(truncated)) == ("length", [])
    stopped = record_request(text, stop=["slo"])
    assert stopped["output"] == text[: text.index("slo")]
    assert (stopped["finish_reason"], get_cities(stopped)) == (None, [])


@pytest.mark.parametrize(
    ("tool_choice", "cities"), [("none", []), ("required", ["Oslo"]), (NAMED_CHOICE, ["Oslo"])]
)
def test_the_tool_choice_of_a_request_is_stored(record_request, tool_choice, cities):
    fixture = record_request(render_hermes_call("Oslo"), tool_choice=tool_choice)
    assert (fixture["tool_choice"], get_cities(fixture)) == (tool_choice, cities)
