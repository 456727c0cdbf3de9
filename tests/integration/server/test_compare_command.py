"""`compare` on vLLM's real parsers. `test_doctor_command` checks it against stock servers."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from robust_parsers import FORMATS, render_calls
from robust_parsers.formats.registry import DISTINCT_FORMATS
from robust_parsers.testing import SMALL_MODEL
from tests.support.server_client import OSLO, WEATHER, render_hermes_call

CALL = render_hermes_call("Oslo")
MALFORMED = CALL.replace('"', "'")
DAYS = {"name": "get_weather", "parameters": {"properties": {"city": {"type": "integer"}}}}


def build_line(output, id="case", **fields):
    line = {"id": id, "format": "hermes", "tools": [WEATHER], "output": output}
    return json.dumps(line | fields) + "\n"


@pytest.fixture
def compare(run_cli):
    def run(lines, *flags, **env):
        result = run_cli("compare", "-", "--json", *flags, input=lines, **env)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def get_kinds(report, mode="non_streaming"):
    return {item["id"]: item["kind"] for item in report["differences"] if item["mode"] == mode}


@pytest.mark.parametrize("flags", [(), ("--tokenizer", SMALL_MODEL)], ids=["built_in", "model"])
def test_each_kind_is_counted(compare, flags):
    lines = [
        build_line(CALL, "same"),
        build_line(MALFORMED, "only_ours_has_calls"),
        build_line(f"<think>{CALL}</think>No.", "only_stock_has_calls"),
        build_line(render_hermes_call("3"), "values_differ", tools=[DAYS]),
        build_line(f"{CALL} Back soon.", "text_differs"),
    ]
    report = compare("".join(lines), *flags)
    assert list(report["counts"]["non_streaming"].values()) == [1] * 5
    assert sum(report["counts"]["streaming"].values()) == report["outputs"] == 5
    assert all(id == kind for id, kind in get_kinds(report).items())


def test_every_stock_parser_reads_a_valid_call_on_the_built_in_tokenizer(compare):
    lines = [build_line(render_calls(f, [OSLO]), f.name, format=f.name) for f in DISTINCT_FORMATS]
    report = compare("".join(lines))
    assert [case["id"] for case in report["skipped"]] == ["functionary"]
    assert get_kinds(report) == {}
    # The stock parsers of these formats are wrong only when streaming.
    assert set(get_kinds(report, "streaming")) <= {"phi4_mini_json", "xlam", "hunyuan_a13b"}


def test_the_start_and_the_end_of_the_turn_apply(compare):
    call = render_calls(FORMATS["qwen_xml"], [OSLO])
    fields = {"format": "qwen_xml", "reasoning_parser": "qwen3"}
    unclosed = call[: call.index("</parameter>")]
    lines = build_line(f"{call}</think>No.", "draft", prompt_suffix="<think>\n", **fields)
    lines += build_line(unclosed, "truncated", format="qwen_xml", finish_reason="length")
    sides = {item["id"]: item["ours"] for item in compare(lines)["differences"]}
    assert (sides["draft"]["reasoning"], sides["draft"]["calls"]) == (call, [])
    assert (sides["truncated"]["content"], sides["truncated"]["calls"]) == (unclosed, [])


def test_the_report_has_a_diff_and_escapes_model_text(run_cli, write_file, tmp_path):
    write_file(build_line(f"\x1b[2J\x9b[bold]{MALFORMED}", "\x1b]0;title\x07"), "a.jsonl")
    result = run_cli("compare", tmp_path)
    assert '+call: "get_weather"' in result.stdout
    assert "Compared hermes with robust_hermes on 1 output." in result.stdout
    assert "\\u001b[2J\\u009b[bold]" in result.stdout
    assert not any(text in result.output for text in ("\x1b[2J", "\x9b", "\x1b]0"))


def test_a_long_line_shows_where_it_differs(run_cli):
    output = f"{'far ' * 500}away.{CALL}Back soon."
    printed = run_cli("compare", "-", input=build_line(output)).stdout
    assert max(map(len, printed.splitlines())) < 300
    assert "far away. Back soon." in printed


def test_a_format_with_no_stock_parser_needs_its_name(compare, run_failing_cli):
    line = build_line(MALFORMED, format="auto")
    assert "--stock-parser" in run_failing_cli("compare", "-", input=line)
    assert get_kinds(compare(line, "--stock-parser", "hermes")) == {"case": "only_ours_has_calls"}


@pytest.mark.parametrize("option", ["--stock-parser", "--reasoning-parser", "--tokenizer"])
def test_a_wrong_option_gets_one_line(run_failing_cli, tmp_path, option):
    line = run_failing_cli("compare", "-", option, tmp_path, input=build_line(CALL))
    assert option.removeprefix("--").split("-")[0] in line


@pytest.mark.slow
def test_progress_on_a_terminal_in_the_environment_of_a_shadow_server(write_file, tmp_path):
    command = [Path(sys.executable).with_name("robust-parsers"), "compare", "--json"]
    command.append(write_file(build_line(MALFORMED)))
    captures = tmp_path / "captures"
    env = os.environ | {"ROBUST_PARSERS_SHADOW": "1", "ROBUST_PARSERS_CAPTURE_DIR": str(captures)}
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, open(terminal, "wb") as stderr:
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, env=env, check=True)
        progress = screen.read(65536).decode()
    assert "1/1" in progress
    assert "Oslo" not in progress
    assert get_kinds(json.loads(result.stdout)) == {"case": "only_ours_has_calls"}
    assert not captures.exists()
