import json

import pytest

from tests.support.writers import build_tool


def build_case(id="faro", city="Faro", **fields):
    fixture = {
        "id": id,
        "format": "hermes",
        "tools": [build_tool("get_weather", {"city": ""})],
        "output": "<tool_call>{'name': 'get_weather', 'arguments': {'city': 'Faro'}}</tool_call>",
        "expect": {"content": "", "calls": [{"name": "get_weather", "arguments": {"city": city}}]},
    }
    return json.dumps(fixture | fields, ensure_ascii=False) + "\n"


def test_a_failure_gets_a_diff_and_status_1(run_cli, write_file):
    result = run_cli("replay", write_file(build_case() + build_case("wrong", city="Porto")))
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.exit_code == 1
    assert "input.json: wrong (whole)" in lines[0]
    assert any('- "city": "Porto"' in line for line in lines)
    assert any('+ "city": "Faro"' in line for line in lines)
    assert lines[-1] == "2 cases, 1 failed"


def test_a_directory_expands_to_its_files(run_cli, write_file, tmp_path):
    write_file(build_case(), "a.jsonl")
    write_file(build_case("again"), "b.jsonl")
    result = run_cli("replay", tmp_path, "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {"cases": 2, "unlabelled": 0, "failures": []}


def test_a_case_is_streamed_too(run_cli, write_file):
    output = '<tool_call>{"name": "get_weather", "arguments": {"city": "' + "a" * 400
    truncated = build_case(output=output, expect={"content": output, "calls": []})
    (failure,) = json.loads(run_cli("replay", write_file(truncated), "--json").stdout)["failures"]
    assert failure["mode"] == "by character"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(run_cli, write_file, encoding):
    text = (build_case("évora") + build_case() + "\n").replace("\n", "\r\n")
    assert run_cli("replay", write_file(text.encode(encoding))).stdout == "2 cases, 0 failed\n"


def test_control_characters_in_a_diff_are_escaped(run_cli, write_file):
    printed = run_cli("replay", write_file(build_case("\x1b[2J", output="\x9b2J\x1b[2J"))).stdout
    assert "\x1b[2J" not in printed
    assert "\x9b" not in printed


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        (build_case() + "{oops\n", ["input.json", "2"]),
        (build_case(format="chatml"), ["input.json", "format"]),
        (build_case(output=None), ["input.json", "output"]),
        (build_case("évora").encode("cp1252"), ["input.json", "UTF-8"]),
        ("", ["no case"]),
        (f"[{build_case()}]", ["JSON array", "jq"]),
        ("# cases\n" + build_case(), ["line 1", "'# cases'"]),
        (build_case(expect={"calls": [{"arguments": {}}]}), ["expect.calls", "name"]),
    ],
    ids=["json", "format", "output", "encoding", "empty", "array", "comment", "call"],
)
def test_a_bad_file_gets_one_line(run_failing_cli, write_file, content, causes):
    line = run_failing_cli("replay", write_file(content))
    assert all(cause in line for cause in causes)


def test_a_missing_file_gets_one_line(run_failing_cli, tmp_path):
    assert "No such file" in run_failing_cli("replay", tmp_path / "absent.jsonl")
