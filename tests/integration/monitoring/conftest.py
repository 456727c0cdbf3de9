import pytest

from robust_parsers.testing import SMALL_MODEL
from robust_parsers.vllm import driver, host
from robust_parsers.vllm.parser import _warn_of_delegation
from tests.integration.parser_layer.conftest import log_lines  # noqa: F401
from tests.support import parser_layer


def get_parser_class(name="robust_hermes", model_name=SMALL_MODEL, **options):
    """Ask for the parser as an endpoint does at start-up."""
    return host.ParserManager.get_parser(
        name, enable_auto_tools=True, model_name=model_name, **options
    )


@pytest.fixture
def set_variables(monkeypatch):
    """Set `ROBUST_PARSERS_*` variables, which apply to parser classes composed afterwards."""
    tool_class = host.ToolParserManager.get_tool_parser("robust_hermes")
    # Capture replaces this attribute for the life of the process.
    monkeypatch.setattr(tool_class, "reply_parser_class", tool_class.reply_parser_class)

    def set_variables(**variables):
        for suffix, value in variables.items():
            monkeypatch.setenv(f"ROBUST_PARSERS_{suffix}", str(value))
        driver.get_parser_class.cache_clear()

    yield set_variables
    _warn_of_delegation.cache_clear()  # other tests expect its warnings
    driver.get_parser_class.cache_clear()


@pytest.fixture(
    params=[parser_layer.parse_complete, parser_layer.parse_streaming],
    ids=["complete", "streaming"],
)
def parse_output(request):
    return request.param
