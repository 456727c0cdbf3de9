"""`make test-hosts` runs this on vLLM 0.23, the last one that would lose buffered text."""

import subprocess
import sys

import pytest

from robust_parsers.paths import get_shipped_path

LOAD_SCRIPT = """
import sys
from vllm.tool_parsers import ToolParserManager
ToolParserManager.import_tool_parser(sys.argv[1])
"""


@pytest.mark.slow
def test_an_old_vllm_is_rejected():
    command = [sys.executable, "-I", "-c", LOAD_SCRIPT, get_shipped_path("robust_hermes")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "needs vLLM 0.24 or later" in result.stderr.splitlines()[-1]
