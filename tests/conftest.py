import json
import os

import pytest
from click.testing import CliRunner

from robust_parsers.cli.main import main
from robust_parsers.testing import parser_flags, serve
from tests.support.paths import ROOT

# vLLM picks its device once, on the first import by any test.
os.environ.update(VLLM_TARGET_DEVICE="cpu", CUDA_VISIBLE_DEVICES="")


@pytest.fixture(scope="session")
def server():
    """One replaying `vllm serve` with robust_hermes, shared because each start is slow."""
    with serve(*parser_flags("robust_hermes"), "--enable-scale-out") as running:
        yield running


@pytest.fixture
def run_cli():
    """Run the command. A traceback fails the test."""

    def run(*arguments, input=None, **env):
        runner = CliRunner(env={"COLUMNS": "200"} | env)
        arguments = [str(argument) for argument in arguments]
        return runner.invoke(main, arguments, input, catch_exceptions=False, color=True)

    return run


@pytest.fixture
def run_failing_cli(run_cli):
    """Run a command that must fail with a one-line error, and return that line."""

    def run(*arguments, **options):
        result = run_cli(*arguments, **options)
        assert (result.exit_code, result.stdout) == (2, "")
        (line,) = result.stderr.splitlines()
        return line

    return run


@pytest.fixture
def write_file(tmp_path):
    """Write bytes, text or a JSON value to a file."""

    def write(content, name="input.json"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, ensure_ascii=False)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def tools_file():
    return ROOT / "examples/tools.json"
