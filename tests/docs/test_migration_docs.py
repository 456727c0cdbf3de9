"""Follow docs/migration.md from top to bottom: `make test-migration`.

The commands run as written, from a wheel installed outside the checkout. Only the port differs,
and `vllm serve` gets the flags of the replay executor. Each test continues from the one before.
"""

import json
import os
import re
import shutil
import subprocess
from importlib.metadata import version

import httpx
import pytest

from robust_parsers.testing import SMALL_MODEL, replay_message
from tests.integration.monitoring.outputs import CLEAN, MISTYPED, REPAIRED, UNREADABLE
from tests.support.paths import ROOT
from tests.support.prometheus import run_prometheus, wait_until

pytestmark = pytest.mark.slow

UV = os.environ.get("UV", "uv")
PAGE = (ROOT / "docs/migration.md").read_text(encoding="utf-8")
BLOCKS = {
    title: re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    for title, text in re.findall(r"^## \d\. (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.M)
}
TOOLS = json.loads((ROOT / "examples/tools.json").read_text())
OUTPUTS = [CLEAN, REPAIRED, MISTYPED, "It is sunny."]
VLLM_WRAPPER = """#!/usr/bin/env python
import json, sys
from robust_parsers.testing import serve
with serve(*sys.argv[3:], model=sys.argv[2]) as server:
    print(json.dumps([server.url, str(server.log_path)]), flush=True)
    sys.stdin.read()
"""


class Shell:
    """An operator's shell, with at most one server running."""

    def __init__(self, directory):
        self.directory = directory
        self.url = ""
        self._server = None
        self._env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self._env |= {
            "VIRTUAL_ENV": str(directory / "env"),
            "PATH": f"{directory / 'bin'}:{directory / 'env/bin'}:{os.environ['PATH']}",
            "MODEL": SMALL_MODEL,
            "COLUMNS": "200",
        }

    def run_commands(self, commands, **variables):
        command = ["sh", "-ec", commands.replace("http://127.0.0.1:8000", self.url)]
        result = subprocess.run(
            command, cwd=self.directory, env=self._env | variables, text=True, capture_output=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def restart_server(self, command):
        self.stop_server()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._server = subprocess.Popen(
            ["sh", "-ec", command], cwd=self.directory, env=self._env, **pipes
        )
        self.url, self._log_path = json.loads(self._server.stdout.readline())

    def stop_server(self):
        if self._server:
            self._server.communicate()
            self._server = None

    def read_log(self):
        with open(self._log_path, encoding="utf-8", errors="replace") as file:
            return file.read()

    def send_request(self, output, stream=False, headers=None):
        """Return the reply's id, and its choices without the random ids."""
        messages = [{"role": "user", "content": replay_message(output, pause=0.02)}]
        body = {"messages": messages, "tools": TOOLS, "stream": stream}
        url = f"{self.url}/v1/chat/completions"
        text = httpx.post(url, json=body, headers=headers, timeout=120).raise_for_status().text
        parts = list(map(json.loads, re.findall("^data: ({.*)", text, re.M) if stream else [text]))
        choices = [part["choices"][0] for part in parts]
        messages = [choice["delta" if stream else "message"] for choice in choices]
        functions = [call["function"] for item in messages for call in item.get("tool_calls") or ()]
        return parts[0]["id"], {
            "content": "".join(message.get("content") or "" for message in messages),
            "names": [function["name"] for function in functions if function.get("name")],
            "arguments": "".join(function.get("arguments") or "" for function in functions),
            "finish_reason": choices[-1]["finish_reason"],
        }

    def send_to_other_endpoints(self, output):
        """Return the bodies from /v1/responses and /v1/messages, streamed and not."""
        function, message = TOOLS[0]["function"], replay_message(output, pause=0.02)
        bodies = {
            "responses": {"input": message, "tools": [{"type": "function", **function}]},
            "messages": {
                "messages": [{"role": "user", "content": message}],
                "tools": [{"name": function["name"], "input_schema": function["parameters"]}],
                "max_tokens": 256,
            },
        }
        return [
            httpx.post(
                f"{self.url}/v1/{path}",
                json=body | {"model": SMALL_MODEL, "stream": stream},
                timeout=120,
            )
            .raise_for_status()
            .text
            for path, body in bodies.items()
            for stream in (False, True)
        ]

    def send_traffic(self):
        return [self.send_request(text, stream)[1] for text in OUTPUTS for stream in (False, True)]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    directory = tmp_path_factory.mktemp("migration")
    shell = Shell(directory)
    subprocess.run([UV, "venv", "--quiet", directory / "env"], cwd=ROOT, check=True)
    shell.run_commands(
        '"$UV" build --quiet --wheel --out-dir dist "$ROOT"\n'
        f'"$UV" pip install --quiet dist/*.whl vllm=={version("vllm")}',
        UV=UV,
        ROOT=str(ROOT),
    )
    (directory / "bin").mkdir()
    (directory / "bin/vllm").write_text(VLLM_WRAPPER)
    (directory / "bin/vllm").chmod(0o755)
    (directory / "tools.json").write_text(json.dumps(TOOLS))
    (directory / "prompts.txt").write_text("\n".join(map(replay_message, OUTPUTS)) + "\n")
    yield shell
    shell.stop_server()
    shutil.rmtree(directory / "env")  # several gigabytes, which pytest would keep


@pytest.fixture(scope="module")
def stock_replies(shell):
    """Start the server that the operator begins with, and return its replies."""
    shell.restart_server(BLOCKS["Roll back"][0])
    return shell.send_traffic()


def get_non_streaming_count(report, title):
    return int(re.search(rf"^\W*{title}\W+(\d+)\W+\d+\W*$", report, re.MULTILINE)[1])


def test_the_page_has_no_command_that_the_tests_omit():
    block_counts = {title: len(blocks) for title, blocks in BLOCKS.items()}
    assert block_counts == {"Compare": 1, "Shadow": 2, "Switch": 2, "Watch": 2, "Roll back": 1}


def test_compare(shell, stock_replies):
    report = shell.run_commands(BLOCKS["Compare"][0])
    titles = ("Same", "Only ours has calls", "Only stock has calls", "The values differ")
    assert [get_non_streaming_count(report, title) for title in titles] == [2, 1, 0, 1]


def test_shadow(shell, stock_replies):
    start_command, report_commands = BLOCKS["Shadow"]
    shell.restart_server(start_command)
    assert shell.send_traffic() == stock_replies
    capture_path = shell.directory / "captures/captures.jsonl"
    wait_until(lambda: capture_path.read_text().count("\n") == 4)
    assert "REPLAY" not in capture_path.read_text()
    report = shell.run_commands(report_commands)
    counts = {kind: float(count) for kind, count in re.findall(r'kind="(\w+)".*} (\S+)', report)}
    assert (counts["same"], counts["only_stock_has_calls"], sum(counts.values())) == (4, 0, 8)
    assert get_non_streaming_count(report, "Only ours has calls") == 2


def test_shadow_on_the_other_endpoints(shell):
    line_count = shell.read_log().count("differs from the stock parser's")
    bodies = shell.send_to_other_endpoints(REPAIRED)
    assert not any(re.search('"type": ?"(function_call|tool_use)"', body) for body in bodies)
    request_ids = re.findall("request '(.*)': the result differs", shell.read_log())[line_count:]
    assert len(request_ids) == len(bodies)
    for request_id, body in zip(request_ids, bodies, strict=True):
        assert f'"{request_id}"' in body


def test_switch(shell, stock_replies):
    start_command, check_command = BLOCKS["Switch"]
    shell.restart_server(start_command)
    shell.run_commands(check_command)
    _, reply = shell.send_request(REPAIRED)
    assert (reply["names"], json.loads(reply["arguments"])) == (["get_weather"], {"city": "Oslo"})
    assert stock_replies[2 * OUTPUTS.index(REPAIRED)]["names"] == []
    bodies = shell.send_to_other_endpoints(REPAIRED)
    assert all(re.search('"type": ?"(function_call|tool_use)"', body) for body in bodies)


def test_watch_with_prometheus(shell):
    shell.run_commands(BLOCKS["Watch"][0])
    assert json.loads((shell.directory / "dashboard.json").read_text())["panels"]
    with run_prometheus(shell.directory, shell.url, shell.directory / "alerts.yml") as prometheus:
        assert prometheus.list_active_alerts() == set()
        for _ in range(8):
            shell.send_request(UNREADABLE)
        assert wait_until(prometheus.list_active_alerts) == {"RobustParsersUnreadableCalls"}


@pytest.mark.parametrize("stream", [False, True], ids=["complete", "streaming"])
@pytest.mark.parametrize("has_header", [False, True], ids=["generated_id", "x_request_id"])
def test_watch_one_request(shell, stream, has_header):
    headers = {"X-Request-Id": f"trace-{stream}"} if has_header else None
    request_id, _ = shell.send_request(f"{REPAIRED}\n{UNREADABLE}", stream, headers)
    assert f"request '{request_id}': the call to 'get_weather'" in shell.read_log()
    wait_until(lambda: request_id in (shell.directory / "captures/captures.jsonl").read_text())
    report = shell.run_commands(BLOCKS["Watch"][1], REQUEST_ID=request_id)
    assert "single_quotes" in report and "unreadable" in report


def test_roll_back(shell, stock_replies):
    shell.restart_server(BLOCKS["Roll back"][0])
    assert shell.send_traffic() == stock_replies
    assert "robust_parsers" not in httpx.get(f"{shell.url}/metrics", timeout=60).text
