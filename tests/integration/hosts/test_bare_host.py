"""NIM's way of loading: a read-only copy of the directory, an absolute path and nothing installed.

`make test-hosts` runs this in each host's environment, which lacks the package.
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support.paths import ROOT

PARSERS = ROOT / "parsers"
HOST = "aphrodite" if find_spec("aphrodite") else "vllm"
LOAD_SCRIPT = f"""
import importlib.util, pathlib, sys
from {HOST}.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from {HOST}.tool_parsers import ToolParserManager

assert importlib.util.find_spec("robust_parsers") is None, "the package is installed here"
request = ChatCompletionRequest(
    model="any", messages=[], tools=[{{"type": "function", "function": {{"name": "ping"}}}}]
)
for plugin in map(pathlib.Path, sys.argv[1:]):
    # A single API server runs the file twice.
    ToolParserManager.import_tool_parser(str(plugin))
    ToolParserManager.import_tool_parser(str(plugin))
    name = "robust_glm47" if plugin.stem == "robust_all" else plugin.stem
    parser = ToolParserManager.get_tool_parser(name)(None)
    reply = parser.extract_tool_calls("{{'name': 'ping', 'arguments': {{'n': 1,}}}}", request)
    print("read", plugin.stem, *(call.function.arguments for call in reply.tool_calls))
"""


@pytest.mark.slow
def test_each_plugin_loads_from_a_read_only_copy(tmp_path):
    copy = tmp_path / "mounted plugins"
    shutil.copytree(PARSERS, copy, ignore=shutil.ignore_patterns("__pycache__"))
    files = sorted(copy.rglob("*"))
    for path in [copy, *files]:
        path.chmod(0o555)
    plugins = sorted(copy.glob("robust_*.py"))

    command = [sys.executable, "-I", "-B", "-c", LOAD_SCRIPT, *plugins]
    result = subprocess.run(command, cwd="/", capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    results = [line for line in result.stdout.splitlines() if line.startswith("read ")]
    assert results == [f'read {plugin.stem} {{"n": 1}}' for plugin in plugins]
    # Permissions do not stop root, so also check that no file was added.
    assert sorted(copy.rglob("*")) == files
