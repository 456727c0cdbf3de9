"""The shipped rules and dashboard on a real Prometheus: `make test-monitoring`.

The tests share two API servers in shadow mode, and each adds to the traffic of those before it.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from robust_parsers.fixtures import load_cases
from robust_parsers.paths import get_shipped_path
from robust_parsers.testing import SMALL_MODEL, serve
from tests.integration.monitoring import outputs
from tests.support.prometheus import run_prometheus, wait_until
from tests.support.server_client import count_tokens, replay_output

pytestmark = pytest.mark.slow

MODEL_NAME = "served-name"
REQUEST_COUNT = 8
DASHBOARD = json.loads(get_shipped_path("dashboard.json").read_text())


@pytest.fixture(scope="module")
def capture_path(tmp_path_factory):
    return tmp_path_factory.mktemp("captures") / "captures.jsonl"


@pytest.fixture(scope="module")
def server(capture_path):
    plugin = str(Path(__file__).with_name("seeded_bug_plugin.py"))
    flags = ["--enable-auto-tool-choice", "--tool-parser-plugin", plugin]
    flags += ["--tool-call-parser", "robust_hermes", "--api-server-count", "2"]
    flags += ["--served-model-name", MODEL_NAME, SMALL_MODEL]
    env = {"ROBUST_PARSERS_SHADOW": "1", "ROBUST_PARSERS_CAPTURE_DIR": str(capture_path.parent)}
    with serve(*flags, env=env) as running:
        yield running


@pytest.fixture(scope="module")
def prometheus(server, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prometheus")
    with run_prometheus(directory, server.url, get_shipped_path("alerts.yml")) as running:
        yield running


def send_requests(server, output, stream=False, **options):
    def send_request(_):
        return replay_output(server, output, stream=stream, tools=[outputs.WEATHER], **options)

    with ThreadPoolExecutor(REQUEST_COUNT) as pool:
        return list(pool.map(send_request, range(REQUEST_COUNT)))


def test_series_exist_before_any_request_under_the_model_name_of_the_host(prometheus):
    selector = f'{{model_name="{MODEL_NAME}"}}'
    assert prometheus.query_values(f"robust_parsers_calls_total{selector}") == [0] * 6
    assert prometheus.query_values(f"vllm:num_requests_running{selector}") == [0]


def test_clean_and_repaired_calls_raise_no_alert(server, prometheus, capture_path):
    send_requests(server, outputs.CLEAN)
    send_requests(server, outputs.REPAIRED, stream=True)
    prometheus.wait_for_evaluation()
    assert {rule["health"] for rule in prometheus.list_rules()} == {"ok"}
    assert prometheus.list_active_alerts() == set()
    assert [case.output for case in load_cases(capture_path)] == [outputs.REPAIRED] * REQUEST_COUNT


def test_queries_without_model_name_still_work(prometheus):
    for query in (
        'robust_parsers_calls_total{format="hermes", outcome="repaired"}',
        'robust_parsers_repairs_total{format="hermes", kind="single_quotes"}',
    ):
        assert prometheus.query_values(query) == [REQUEST_COUNT]


@pytest.mark.parametrize(
    ("alert", "output", "options"),
    [
        ("CutCalls", outputs.LONG_AND_CUT, {}),
        ("InvalidatedCalls", outputs.LONG_AND_CUT, {"stream": True}),
        ("UnreadableCalls", outputs.UNREADABLE, {}),
        ("UnknownTools", outputs.UNKNOWN_TOOL, {}),
        ("ShadowMissesCalls", outputs.QUOTED, {}),
        ("Errors", outputs.CLEAN, {"extra_body": {"request_id": "seeded-bug"}}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_each_fault_activates_its_alert(server, prometheus, alert, output, options):
    assert f"RobustParsers{alert}" not in prometheus.list_active_alerts()
    if output == outputs.LONG_AND_CUT:
        options = options | {"max_tokens": count_tokens(server, output)}
    send_requests(server, output, **options)
    assert wait_until(lambda: f"RobustParsers{alert}" in prometheus.list_active_alerts())


def test_a_capture_failure_activates_its_alert_and_fails_no_request(
    server, prometheus, capture_path
):
    assert "RobustParsersCaptureFailing" not in prometheus.list_active_alerts()
    capture_path.unlink()
    capture_path.mkdir()
    replies = send_requests(server, outputs.REPAIRED)
    assert {reply.content for reply in replies} == {outputs.REPAIRED}
    assert wait_until(lambda: "RobustParsersCaptureFailing" in prometheus.list_active_alerts())


def test_every_rule_was_activated_and_its_summary_expands(prometheus):
    for rule in prometheus.list_rules():
        (alert,) = rule["alerts"]
        assert re.fullmatch(rf"{MODEL_NAME}: [\w.% ]+", alert["annotations"]["summary"])


def test_the_dashboard_variable_lists_the_model(prometheus):
    (variable,) = (item for item in DASHBOARD["templating"]["list"] if item["type"] == "query")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert prometheus.get_data(f"label/{label}/values", **{"match[]": metric}) == [MODEL_NAME]


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_each_panel_shows_the_traffic_of_the_selected_model(prometheus, panel):
    (target,) = panel["targets"]
    query = target["expr"].replace("$__rate_interval", "15m")
    results = prometheus.get_data("query", query=query.replace("$model_name", MODEL_NAME))["result"]
    assert any(float(result["value"][1]) > 0 for result in results)
    assert all(list(result["metric"]) == [target["legendFormat"][2:-2]] for result in results)
    assert prometheus.query_values(query.replace("$model_name", "another-model")) == []
