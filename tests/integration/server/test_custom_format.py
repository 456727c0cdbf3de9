"""The plugin file of docs/architecture.md, saved outside the package and served by `vllm serve`."""

import re

import pytest

from robust_parsers.testing import serve
from tests.support.paths import ROOT
from tests.support.server_client import OSLO, get_counters, replay_output

SECTION = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("## Adding a format")[1]
PLUGIN, CALL = (
    re.search(rf"```{language}\n(.*?)\n```", SECTION, re.DOTALL)[1]
    for language in ("python", "xml")
)


@pytest.fixture(scope="module")
def acme_server(tmp_path_factory):
    plugin = tmp_path_factory.mktemp("acme") / "acme_plugin.py"
    plugin.write_text(PLUGIN, encoding="utf-8")
    flags = ["--tool-parser-plugin", str(plugin), "--tool-call-parser", "robust_acme"]
    with serve("--enable-auto-tool-choice", *flags) as running:
        yield running


def test_a_long_call_is_streamed_in_fragments(acme_server):
    city = "Oslo " * 200 + "Lima"
    reply = replay_output(acme_server, CALL.replace("Oslo", city), stream=True)
    assert reply.calls == [("get_weather", {"city": city})]
    assert sum(bool(delta.tool_calls) for delta in reply.deltas) > 5


def test_calls_and_repairs_are_counted(acme_server, stream):
    counters = get_counters(acme_server)
    for output in (CALL, CALL.replace("</with>", "")):
        reply = replay_output(acme_server, output, stream=stream)
        assert (reply.calls, reply.content, reply.finish_reason) == ([OSLO], "", "tool_calls")
    assert get_counters(acme_server) - counters == {
        ("calls", "acme", "clean"): 1,
        ("calls", "acme", "repaired"): 1,
        ("repairs", "acme", "tags"): 1,
    }
