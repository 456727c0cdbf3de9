import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import ROOT

COMMAND = Path(sys.executable).with_name("robust-parsers")
SCHEMA = {"type": "object", "properties": {"days": {"type": "integer"}}}
FUNCTION = {"name": "get_weather", "description": "Météo", "parameters": SCHEMA}
OPENAI = {"type": "function", "function": FUNCTION}
MCP = {"name": "get_weather", "inputSchema": SCHEMA}
# Parsing this needs the tool's name, and type coercion needs the schema.
UNMARKED = '{"name": "get_weather",\n"arguments": {"days": "3", "city": "Évora\nSul"}}'
ARGUMENTS = {"days": 3, "city": "Évora\nSul"}


def render_marked_call(arguments):
    return f'<tool_call>{{"name": "get_weather", "arguments": {arguments}}}</tool_call>'


def test_the_report_has_calls_repairs_problems_refusals_and_text(run_cli, tools_file):
    result = run_cli("parse", ROOT / "examples/output.txt", "--tools", tools_file, "--json")
    report = json.loads(result.stdout)
    (call,) = report["calls"]
    (refusal,) = report["refusals"]
    assert result.exit_code == 0
    assert call["arguments"] == {"city": "Lisbon", "days": 10}
    assert call["repairs"] == ["doubled_braces", "single_quotes", "types"]
    assert [problem["property"] for problem in call["problems"]] == ["days"]
    assert (refusal["reason"], refusal["line"], refusal["column"]) == ("cut", 5, 1)
    assert report["content"].startswith("Let me look.")


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('<|python_tag|>get_weather.call(city="Faro")', "--format llama"),
        ('all\nOne moment.>>>get_weather\n{"city": "Faro"}', "--format functionary"),
        ("", "empty"),
        ('<tool_call>{"name": "get_weather", "arguments": {"ci', "max_tokens"),
    ],
)
def test_no_call_gives_status_1_and_a_hint(run_cli, tools_file, text, hint):
    result = run_cli("parse", "--tools", tools_file, input=text)
    assert result.exit_code == 1
    assert hint in result.stdout


def test_without_tools_only_marked_calls_are_read(run_cli):
    assert run_cli("parse", input=render_marked_call("{}")).exit_code == 0
    assert "Without --tools" in run_cli("parse", input=UNMARKED).stdout


@pytest.mark.parametrize(
    "document",
    [
        [OPENAI],
        [FUNCTION],
        [OPENAI | {"type": "Function"}],
        [{"type": "function", **FUNCTION}],
        [{"name": "get_weather", "input_schema": SCHEMA}],
        OPENAI,
        FUNCTION,
        {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": [OPENAI]},
        {"functions": [FUNCTION]},
        {"tools": None, "functions": [FUNCTION]},
        {"tools": [{"type": "web_search"}, OPENAI]},
        {"tools": [MCP]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
    ],
)
def test_each_shape_of_tools_file_is_accepted(run_cli, write_file, document):
    result = run_cli("parse", "--tools", write_file(document), "--json", input=UNMARKED)
    assert json.loads(result.stdout)["calls"][0]["arguments"] == ARGUMENTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(run_cli, write_file, encoding):
    def write_windows_file(text, name):
        return write_file(text.replace("\n", "\r\n").encode(encoding), name)

    tools = write_windows_file(json.dumps([OPENAI], indent=2, ensure_ascii=False), "tools.json")
    report = json.loads(
        run_cli("parse", write_windows_file(UNMARKED, "out"), "--tools", tools, "--json").stdout
    )
    assert (report["calls"][0]["arguments"], report["content"]) == (ARGUMENTS, "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ('[\n{"name": "a"},,]', "line 2"),
        ("[" * 100_000, "recursion"),
        ("[]", "no tools"),
        ('{"model": "m"}', "no tools"),
        ('["get_weather"]', "tool 1"),
        ('[{"name": "a"}, {"description": "b"}]', "tool 2"),
        ('[{"name": "a", "parameters": "{}"}]', "schema of a"),
        ('{"tools": [{"name": "a"}], "messages": "Hi"}', '"messages"'),
        ('[{"name": "météo"}]'.encode("cp1252"), "save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_tools_file_gets_one_line(run_failing_cli, write_file, content, cause):
    line = run_failing_cli("parse", "--tools", write_file(content), input="")
    assert "input.json" in line
    assert cause in line


def test_a_missing_file_or_a_directory_gets_one_line(run_failing_cli, tmp_path):
    assert "No such file" in run_failing_cli("parse", tmp_path / "absent.txt")
    assert "no case" in run_failing_cli("parse", tmp_path)


def test_the_servers_settings_apply(run_cli, run_failing_cli):
    assert (
        run_cli("parse", input=render_marked_call("{'a': 1}"), ROBUST_PARSERS_STRICT="1").exit_code
        == 1
    )
    assert "ROBUST_PARSERS_HOLD" in run_failing_cli("parse", input="", ROBUST_PARSERS_HOLD="soon")


def test_an_unusable_schema_skips_only_the_validation(run_cli, write_file):
    tools = write_file([{"name": "get_weather", "parameters": {"type": "dict"}}])
    result = run_cli("parse", "--tools", tools, input=render_marked_call("{}"))
    assert result.exit_code == 0
    assert "Not validated" in result.stdout


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_control_characters_in_model_text_are_escaped(run_cli, flags):
    text = "\x1b]0;title\x07 \x9b2J \u202e [bold]x[/bold] [/nothing] :smile:"
    printed = run_cli("parse", *flags, input=text + render_marked_call(f'{{"a": "{text}"}}')).stdout
    assert not set(printed) & set("\x1b\x07\x9b\u202e")
    assert printed.count("[bold]x[/bold] [/nothing] :smile:") == 2


def test_json_keeps_numbers_and_text_exactly(run_cli):
    arguments = '{"a": 1e999,\r\n\t"b": 0.12345678901234567890123, "c": " \\n \u2028"}'
    printed = run_cli("parse", "--json", input=render_marked_call(arguments)).stdout
    actual = json.loads(printed, parse_float=str)["calls"][0]["arguments"]
    assert actual == json.loads(arguments, parse_float=str)


def test_a_terminal_that_lacks_a_character_shows_its_escape():
    env = {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output(
        [COMMAND, "parse"], input=render_marked_call('{"a": "東"}').encode(), env=env
    )
    assert b"\\u6771" in printed


def test_start_up_imports_no_slow_module():
    code = "import sys, robust_parsers.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"vllm", "torch", "httpx", "rich", "jsonschema"}.isdisjoint(loaded)


def test_path_names_plugins_and_templates(run_cli, run_failing_cli):
    assert run_cli("path", "robust_hermes").stdout == f"{ROOT / 'parsers/robust_hermes.py'}\n"
    assert run_cli("path", "hermes.jinja").stdout == f"{ROOT / 'templates/hermes.jinja'}\n"
    assert "robust_hermes" in run_failing_cli("path", "../README.md")
