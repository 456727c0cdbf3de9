"""The exact-syntax fixtures through a real `vllm serve`, non-streaming and streamed."""

from robust_parsers.fixtures import load_cases
from tests.support.paths import FIXTURES
from tests.support.server_client import collect_failures


def test_hermes_cases(server, stream):
    cases = [case for case in load_cases(FIXTURES / "strict.jsonl") if case.format == "hermes"]
    assert collect_failures(server, cases, stream=stream) == {}
