"""Every server here is a real `vllm serve`, and all but the shared one are misconfigured."""

import json
import shutil
import socket

import pytest

from robust_parsers import FORMATS, render_calls
from robust_parsers.testing import parser_flags, replay_message, serve
from tests.support.mistral_tokenizers import NEMO_FILE
from tests.support.server_client import WEATHER, replay_output, save_tokenizer

KEY = "sk-private"
CLEAN = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Lisbon"}}\n</tool_call>'
NAME_LAST = '<tool_call>\n{"arguments": {"city": "Lisbon"}, "name": "get_weather"}\n</tool_call>'
MISTRAL = '[TOOL_CALLS]get_weather[ARGS]{"city": "Lisbon"}'
LISBON = ("get_weather", {"city": "Lisbon"})
QWEN_XML = render_calls(FORMATS["qwen_xml"], [LISBON])
TOOLS = "{% if tools %}{{ tools | tojson }}{% endif %}"
BAD_EXAMPLE = '{% raw %}```json\n{{"name": NAME, "arguments": ARGUMENTS}}\n```{% endraw %}'


def build_template(start, rejection_condition):
    return (
        f"{start}{{% for message in messages %}}"
        f"{{% if {rejection_condition} %}}"
        "{{ raise_exception('Not in this template') }}{% endif %}"
        "{{ message.content }}<|im_end|>{% endfor %}"
    )


@pytest.fixture
def run_doctor(run_cli):
    """Run the doctor on a server that replays `text`, and return each check by name."""

    def run(server, text, *flags):
        flags = ("--prompt", replay_message(text), "--json", *flags)
        result = run_cli("doctor", server.url, *flags, ROBUST_PARSERS_API_KEY=KEY)
        checks = {check.pop("check"): check for check in json.loads(result.stdout)["checks"]}
        assert result.exit_code == any(check["status"] == "fail" for check in checks.values())
        assert KEY not in result.output
        return checks

    return run


@pytest.fixture
def write_request(write_file):
    return lambda **fields: write_file({"messages": [], "tools": [WEATHER]} | fields)


@pytest.fixture
def run_record(run_cli, write_request):
    """Record a replay of `text`, check that the line replays, and return it."""

    def run(server, text, *flags, **fields):
        flags = ("--tools", write_request(**fields), "--prompt", replay_message(text), *flags)
        line = run_cli("record", server.url, *flags).stdout
        assert run_cli("replay", "-", input=line).exit_code == 0
        return json.loads(line)

    return run


def get_expected_calls(fixture):
    return [(call["name"], call["arguments"]) for call in fixture["expect"]["calls"]]


def assert_fails(check, found, fix):
    assert check["status"] == "fail"
    assert found in check["found"]
    assert fix in check["fix"]


@pytest.mark.parametrize("text", [CLEAN, f"One moment.\u2028{NAME_LAST} Back soon. {CLEAN}"])
def test_a_good_server_passes_every_check(run_doctor, server, text):
    assert [check["status"] for check in run_doctor(server, text).values()] == ["ok"] * 6


def test_a_model_that_makes_no_call_is_a_warning(run_cli, server):
    result = run_cli("doctor", server.url.removeprefix("http://") + "/v1/chat/completions")
    assert result.exit_code == 0
    assert 'the model wrote no call: "Done."' in result.stdout
    assert "Fix for parser:" in result.stdout


def test_a_truncated_reply_is_not_a_parser_failure(run_doctor, server):
    checks = run_doctor(server, CLEAN, "--max-tokens", 12)
    assert (checks["parser"]["status"], checks["streaming"]["status"]) == ("warn", "skip")


def test_a_slow_reply_does_not_prevent_the_other_checks(run_cli, server):
    prompt = replay_message("slow " * 200, pause=0.2)
    result = run_cli("doctor", server.url, "--prompt", prompt, "--timeout", 8, "--json")
    checks = {check["check"]: check for check in json.loads(result.stdout)["checks"]}
    assert "--max-tokens" in checks["parser"]["found"]
    assert (checks["streaming"]["status"], checks["template"]["status"]) == ("skip", "ok")


def test_the_parser_of_another_format(run_doctor, server):
    check = run_doctor(server, '<|python_tag|>get_weather.call(city="Lisbon")')["parser"]
    assert_fails(check, "as text", "--tool-call-parser robust_llama")


@pytest.mark.parametrize("format", ["glm47", "kimi_k2", "deepseek_v31", "gemma4"])
def test_the_parser_of_each_family_is_named(run_doctor, server, format):
    checks = run_doctor(server, render_calls(FORMATS[format], [LISBON]))
    assert_fails(checks["parser"], format, f"--tool-call-parser robust_{format} ")
    assert checks["template"]["status"] == "ok"


def test_another_format_that_the_parser_reads_passes(run_doctor, server):
    check = run_doctor(server, render_calls(FORMATS["minimax_m2"], [LISBON]))["parser"]
    assert (check["status"], "minimax_m2" in check["found"]) == ("ok", True)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("<action><use=get_weather><with=city>Lisbon</with></use></action>", "fail"),
        ("I have no `get_weather` tool, so <b>look outside</b>.", "warn"),
        (f"<think>{CLEAN}</think>It is sunny.", "warn"),
    ],
)
def test_unknown_markup_fails_and_prose_does_not(run_doctor, server, text, status):
    assert run_doctor(server, text)["parser"]["status"] == status


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
def test_a_request_that_its_own_limit_truncates_fails(run_doctor, server, write_request, field):
    request = write_request(**{field: 50})
    for text in ("Well. " * 20 + CLEAN, CLEAN * 2):
        check = run_doctor(server, text, "--tools", request)["parser"]
        assert_fails(check, "max_tokens of 50", "Raise max_tokens")
    checks = run_doctor(server, CLEAN * 2, "--tools", request, "--max-tokens", 200)
    assert checks["parser"]["status"] == "ok"


def test_the_tool_choice_of_a_request_is_sent(run_doctor, server, write_request):
    checks = run_doctor(server, CLEAN, "--tools", write_request(tool_choice="none"))
    assert (checks["tool choice"]["status"], checks["parser"]["status"]) == ("warn", "skip")


def test_a_system_prompt_with_a_bad_example(run_doctor, server, write_file, tools_file):
    messages = [{"role": "system", "content": 'Answer as {{"name": ...}}'}]
    request = write_file({"tools": json.loads(tools_file.read_bytes()), "messages": messages})
    check = run_doctor(server, CLEAN, "--tools", request)["template"]
    assert_fails(check, "doubled braces", "your system prompt")


def test_a_wrong_model_or_path_gets_one_line(run_failing_cli, server):
    assert server.model in run_failing_cli("doctor", server.url, "--model", "other")
    assert "404" in run_failing_cli("doctor", f"{server.url}/api")


def test_a_closed_or_silent_port_gets_one_line(run_failing_cli):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        assert "cannot reach" in run_failing_cli("doctor", url)
        listener.listen()
        assert "--timeout" in run_failing_cli("doctor", url, "--timeout", 1)


def test_a_proxy_in_the_environment_is_not_used(run_cli, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert run_cli("doctor", server.url, http_proxy=proxy, no_proxy="").exit_code == 0


def test_a_misplaced_or_invalid_key_is_not_printed(run_failing_cli, server):
    for arguments in (
        [server.url, "--api-key", f"{KEY}\nmore"],
        [server.url.replace("//", f"//me:{KEY}@")],
        [f"{server.url}?key={KEY}"],
    ):
        assert KEY not in run_failing_cli("doctor", *arguments)


@pytest.mark.slow
class TestStockParserBadTemplateShortContext:
    @pytest.fixture(scope="class")
    @staticmethod
    def misconfigured():
        flags = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
        flags += ["--chat-template", build_template(TOOLS + BAD_EXAMPLE, "message.role == 'tool'")]
        with serve(*flags, "--max-model-len", "1024", env={"VLLM_API_KEY": KEY}) as running:
            yield running

    @pytest.mark.parametrize(
        ("text", "parser"),
        [
            (CLEAN.replace('"', "'"), "robust_hermes"),
            (MISTRAL, "robust_mistral"),
            ('[get_weather(city="Lisbon")]', "robust_pythonic"),
        ],
    )
    def test_markup_in_the_content(self, run_doctor, misconfigured, text, parser):
        assert_fails(
            run_doctor(misconfigured, text)["parser"], "as text", f"--tool-call-parser {parser}"
        )

    def test_streamed_differs_from_non_streaming(self, run_doctor, misconfigured):
        checks = run_doctor(misconfigured, NAME_LAST)
        assert checks["parser"]["status"] == "ok"
        assert_fails(checks["streaming"], "different calls", "robust_hermes")

    def test_template_and_second_turn(self, run_doctor, misconfigured):
        checks = run_doctor(misconfigured, CLEAN)
        assert_fails(checks["template"], "a Markdown fence and doubled braces", "hermes.jinja")
        assert_fails(checks["second turn"], "Not in this template", "hermes.jinja")
        assert checks["context"]["status"] == "warn"

    @pytest.mark.parametrize(("words", "found"), [(700, "leaves only"), (2000, "do not fit")])
    def test_a_context_too_short_for_the_tools(
        self, run_doctor, misconfigured, write_file, words, found
    ):
        tools = write_file([{"name": "get_weather", "description": "rain " * words}])
        checks = run_doctor(misconfigured, CLEAN, "--tools", tools)
        assert_fails(checks["context"], found, "--max-model-len")
        assert checks["parser"]["status"] == "skip"

    def test_a_missing_or_wrong_key(self, run_failing_cli, misconfigured):
        assert "needs an API key" in run_failing_cli("doctor", misconfigured.url)
        line = run_failing_cli("doctor", misconfigured.url, "--api-key", "sk-stale")
        assert "rejected the API key" in line
        assert "sk-stale" not in line


@pytest.mark.slow
def test_a_plain_vllm_serve(run_doctor):
    # This model's own template ignores tools.
    with serve(template=None) as plain:
        checks = run_doctor(plain, CLEAN)
    assert_fails(checks["tool choice"], "is off", "--tool-call-parser robust_hermes")
    assert_fails(checks["template"], "never reach the prompt", "--chat-template")


@pytest.mark.slow
def test_a_reasoning_parser_that_keeps_the_call_and_one_call_per_turn(run_doctor, tmp_path):
    flags = save_tokenizer(tmp_path, ["<think>", "</think>"], special=False)
    flags += ["--reasoning-parser", "deepseek_r1"]
    flags += ["--chat-template", build_template(TOOLS, "message.tool_calls | length > 1")]
    with serve("--enable-auto-tool-choice", "--tool-call-parser", "hermes", *flags) as running:
        checks = run_doctor(running, CLEAN)
    assert_fails(checks["parser"], "inside the reasoning", "--reasoning-parser")
    assert_fails(checks["second turn"], "two parallel calls", "--chat-template")


@pytest.mark.slow
def test_hidden_results_and_tools_hidden_from_record(
    run_doctor, run_failing_cli, run_record, write_request
):
    users_only = "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}"
    flags = ["--chat-template", TOOLS + users_only, "--exclude-tools-when-tool-choice-none"]
    with serve(*parser_flags("robust_hermes"), *flags) as running:
        checks = run_doctor(running, CLEAN)
        assert run_record(running, CLEAN)["output"] == CLEAN
        request = write_request(tool_choice="none")
        line = run_failing_cli("record", running.url, "--tools", request, "--prompt", "Hi")
    assert checks["template"]["status"] == "ok"
    assert_fails(checks["second turn"], "never reaches the prompt", "--chat-template")
    assert "--exclude-tools-when-tool-choice-none" in line


def assert_compare_predicts_the_server(run_cli, server, fixture, *flags):
    """Check the stock side of a difference against the replies of a server with that parser."""
    report = json.loads(run_cli("compare", "-", "--json", *flags, input=json.dumps(fixture)).stdout)
    assert report["differences"]
    for difference in report["differences"]:
        stock, stream = difference["stock"], difference["mode"] == "streaming"
        reply = replay_output(server, fixture["output"], stream=stream, pause=0.02)
        assert [call["name"] for call in stock["calls"]] == reply.names
        assert [call["arguments"] for call in stock["calls"]] == reply.arguments
        assert (stock["content"], stock["reasoning"]) == (reply.content, reply.reasoning)


@pytest.mark.slow
class TestStockQwenCoderBehindAReasoningParser:
    """`record` and `compare` are tested here too, because each server is slow to start."""

    DRAFT = QWEN_XML.replace("Lisbon", "Draft")

    @pytest.fixture(scope="class")
    @staticmethod
    def qwen(tmp_path_factory):
        tokens = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
        flags = save_tokenizer(tmp_path_factory.mktemp("qwen"), tokens, special=False)
        template = build_template(TOOLS, "false") + "{{ '<think>\\n' if opens_reasoning }}"
        flags += ["--chat-template", template, "--reasoning-parser", "qwen3"]
        flags += ["--enable-auto-tool-choice", "--tool-call-parser", "qwen3_coder"]
        with serve(*flags) as running:
            yield running

    def test_a_good_call_passes(self, run_doctor, qwen):
        checks = run_doctor(qwen, f"<think>Easy.</think>{QWEN_XML}")
        assert [check["status"] for check in checks.values()] == ["ok"] * 6

    def test_a_draft_that_is_returned_fails(self, run_doctor, qwen):
        check = run_doctor(qwen, f"<think>Maybe {self.DRAFT} No.</think>{QWEN_XML}")["parser"]
        assert_fails(check, "drafted", "robust_qwen_xml")

    def test_a_call_in_another_format_fails(self, run_doctor, qwen):
        check = run_doctor(qwen, f"<think>Easy.</think>{CLEAN}")["parser"]
        assert_fails(check, "hermes format", "robust_hermes")

    @pytest.mark.parametrize(
        ("start", "opens_reasoning", "suffix"),
        [("<think>", False, None), ("", True, "<think>\n"), ("", False, "<think>")],
        ids=["by_the_model", "by_the_template", "by_the_reasoning_parser"],
    )
    def test_record_omits_a_draft_however_the_reasoning_starts(
        self, run_record, qwen, start, opens_reasoning, suffix
    ):
        text = f"{start}Maybe {self.DRAFT} No.</think>{QWEN_XML}"
        arguments = {"opens_reasoning": opens_reasoning}
        fixture = run_record(
            qwen, text, "--reasoning-parser", "qwen3", chat_template_kwargs=arguments
        )
        assert (fixture["output"], fixture["format"]) == (text, "qwen_xml")
        assert (fixture.get("prompt_suffix"), fixture["finish_reason"]) == (suffix, "stop")
        assert get_expected_calls(fixture) == [LISBON]
        assert "Draft" in fixture["expect"]["reasoning"]

    def test_compare_predicts_the_server(self, run_cli, run_record, qwen):
        fixture = run_record(qwen, f"<think>Maybe {self.DRAFT} No.</think>{QWEN_XML}")
        assert_compare_predicts_the_server(run_cli, qwen, fixture, "--reasoning-parser", "qwen3")


@pytest.mark.slow
def test_stock_mistral_on_its_own_tokenizer(run_cli, run_doctor, run_record, tmp_path):
    shutil.copy(NEMO_FILE, tmp_path / "tekken.json")
    flags = ["--tokenizer", str(tmp_path), "--tokenizer-mode", "mistral"]
    flags += ["--hf-overrides", json.dumps({"vocab_size": 131072})]
    flags += ["--enable-auto-tool-choice", "--tool-call-parser", "mistral"]
    valid = '[TOOL_CALLS][{"name": "get_weather", "arguments": {"city": "Lisbon"}}]'
    malformed = valid.replace('"', "'")
    with serve(*flags, template=None) as running:
        assert run_doctor(running, valid)["parser"]["status"] == "ok"
        assert_fails(run_doctor(running, malformed)["parser"], "mistral", "robust_mistral")
        for text in (valid, malformed):
            fixture = run_record(running, text)
            assert (fixture["output"], fixture["format"]) == (text, "mistral")
            assert get_expected_calls(fixture) == [LISBON]
        assert_compare_predicts_the_server(run_cli, running, fixture)
        assert_compare_predicts_the_server(run_cli, running, fixture, "--tokenizer", tmp_path)
        assert run_record(running, "Hello.")["format"] == "mistral"
