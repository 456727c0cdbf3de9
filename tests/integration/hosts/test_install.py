"""Install as a user would, into empty environments outside the checkout: `make test-install`."""

import json
import os
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

UV = os.environ.get("UV", "uv")
MALFORMED = "<tool_call>{{'name': 'get_weather', 'arguments': {{'city': 'Faro',}}}}</tool_call>"
LIBRARY_SCRIPT = """
import importlib.util, json, sys
import robust_parsers
assert importlib.util.find_spec("vllm") is None
tools = json.load(open("tools.json"))
(call,) = robust_parsers.parse(sys.argv[1], tools).calls
print(call.arguments, robust_parsers.validate(call, tools), robust_parsers.extract_json("So: [1,]"))
"""
SERVE_SCRIPT = """
import sys, openai, json
from robust_parsers.testing import replay_message, serve
with serve(*sys.argv[2:]) as server:
    reply = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused").chat.completions.create(
        model=server.model,
        messages=[{"role": "user", "content": replay_message(sys.argv[1])}],
        tools=json.load(open("tools.json")),
    )
print(reply.choices[0].message.tool_calls[0].function.arguments)
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_without_vllm_and_then_serves_with_it(source, tmp_path, tools_file):
    environment = tmp_path / "env"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {
        "VIRTUAL_ENV": str(environment),
        "PATH": f"{environment / 'bin'}{os.pathsep}{env['PATH']}",
    }

    def run_shell(line, *arguments):
        command = ["sh", "-c", line, "sh", *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    shutil.copy(tools_file, tmp_path)
    subprocess.run([UV, "venv", "--quiet", environment], cwd=ROOT, check=True)
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run_shell('"$1" build --quiet --out-dir dist "$2"', UV, ROOT)
        (requirement,) = tmp_path.glob("dist/*.whl")
    run_shell('"$1" pip install --quiet "$2"', UV, requirement)

    report = run_shell('echo "$1" | robust-parsers parse --tools tools.json --json', MALFORMED)
    assert json.loads(report)["calls"][0]["arguments"] == {"city": "Faro"}
    assert "doubled_braces" in run_shell('echo "$1" | robust-parsers parse', MALFORMED)
    assert run_shell('robust-parsers replay "$1"', ROOT / "fixtures/hermes.jsonl").endswith(
        " 0 failed"
    )
    assert run_shell('python -c "$1" "$2"', LIBRARY_SCRIPT, MALFORMED) == "{'city': 'Faro'} [] [1]"
    for name in ("robust_hermes", "hermes.jinja"):
        assert Path(run_shell('robust-parsers path "$1"', name)).is_relative_to(
            environment.resolve()
        )

    run_shell('"$1" pip install --quiet "$2"', UV, f"vllm=={version('vllm')}")
    arguments = run_shell(
        'python -c "$1" "$2" --enable-auto-tool-choice --tool-call-parser robust_hermes'
        ' --tool-parser-plugin "$(robust-parsers path robust_hermes)"'
        ' --chat-template "$(robust-parsers path hermes.jinja)"',
        SERVE_SCRIPT,
        MALFORMED,
    )
    assert json.loads(arguments) == {"city": "Faro"}
    shutil.rmtree(environment)  # several gigabytes, which pytest would keep
