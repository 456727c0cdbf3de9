"""Lines with no `expect`, such as a server's captures."""

import json
import subprocess
import sys

import pytest

from tests.support.writers import build_tool

CALL = "<tool_call>{'name': 'get_weather', 'arguments': {'city': 'Faro'}}</tool_call>"


def build_capture(id="first", output=CALL, **fields):
    tools = [build_tool("get_weather", {"city": ""})]
    line = {"id": id, "parser": "robust_hermes", "tools": tools, "output": output}
    return json.dumps(line | {"capture": {"reason": "repaired"}} | fields) + "\n"


def test_parse_reads_captures_from_a_file_a_directory_or_a_pipe(run_cli, write_file, tmp_path):
    lines = build_capture() + build_capture("draft", f"{CALL}</think>No.", prompt_suffix="<think>")
    for source in (write_file(lines, "captures.jsonl"), tmp_path, "-"):
        printed = run_cli("parse", source, "--json", input=lines).stdout
        reports = map(json.loads, printed.splitlines())
        assert [(r["id"], len(r["calls"])) for r in reports] == [("first", 1), ("draft", 0)]


def test_parse_selects_a_case_by_its_id(run_cli, run_failing_cli):
    lines = build_capture() + build_capture("prose", "Hello.")
    result = run_cli("parse", "--id", "prose", input=lines)
    assert (result.exit_code, "Hello." in result.stdout, "Faro" in result.stdout) == (
        1,
        True,
        False,
    )
    assert "'other'" in run_failing_cli("parse", "--id", "other", input=lines)


def test_replay_says_that_it_had_no_label(run_cli):
    long_truncated = '<tool_call>{"name": "get_weather", "arguments": {"city": "' + "a" * 400
    lines = build_capture() + build_capture("long", long_truncated, finish_reason="repetition")
    result = run_cli("replay", "-", input=lines)
    assert result.exit_code == 0
    assert result.stdout.startswith('2 cases, 0 failed\nFor 2 cases with no "expect"')


@pytest.mark.parametrize("fields", [{"expect": []}, {"expect": {}}, {"parser": "robust_chatml"}])
def test_an_invalid_label_or_parser_is_rejected(run_failing_cli, fields):
    assert "line 1" in run_failing_cli("replay", "-", input=build_capture(**fields))


def test_compare_says_that_it_needs_vllm():
    # A None in `sys.modules` makes a package unimportable.
    code = "import sys; sys.modules['vllm'] = None; import robust_parsers.cli.main as m; m.main()"
    command = [sys.executable, "-c", code, "compare", "-"]
    result = subprocess.run(command, input=build_capture(), capture_output=True, text=True)
    assert result.returncode == 2
    assert "vLLM is not installed" in result.stderr
