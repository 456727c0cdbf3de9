"""Run a real Prometheus on loopback. The variable `PROMETHEUS` names its executable."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

_TIMEOUT_SECONDS = 90


def wait_until(get_value):
    """Return the first true result of `get_value`."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if value := get_value():
                return value
        time.sleep(0.25)
    raise TimeoutError(f"the condition was still false after {_TIMEOUT_SECONDS} seconds")


class Prometheus:
    def __init__(self, url):
        self._url = url

    def get_data(self, path, **parameters):
        response = httpx.get(f"{self._url}/api/v1/{path}", params=parameters, timeout=30)
        assert response.status_code not in (400, 422), response.text
        return response.raise_for_status().json()["data"]

    def query_values(self, expression):
        results = self.get_data("query", query=expression)["result"]
        return [float(result["value"][1]) for result in results]

    def list_rules(self):
        return [rule for group in self.get_data("rules")["groups"] for rule in group["rules"]]

    def list_active_alerts(self):
        """Return the names of the alerts that are pending or firing."""
        return {rule["name"] for rule in self.list_rules() if rule["state"] != "inactive"}

    def wait_for_evaluation(self):
        """Wait until every rule has been evaluated on a scrape that started after this call."""
        start_time = time.time()
        wait_until(lambda: self.query_values(f"timestamp(up == 1) > {start_time}"))
        for _ in range(2):  # the first evaluation may have started before that scrape
            times = {rule["lastEvaluation"] for rule in self.list_rules()}
            wait_until(
                lambda times=times: times.isdisjoint(
                    rule["lastEvaluation"] for rule in self.list_rules()
                )
            )


@contextmanager
def run_prometheus(directory, target_url, rule_file):
    """Scrape `target_url` and evaluate `rule_file` every two seconds, with data in `directory`."""
    target = target_url.removeprefix("http://")
    configuration = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [str(rule_file)],
        "scrape_configs": [{"job_name": "vllm", "static_configs": [{"targets": [target]}]}],
    }
    (directory / "prometheus.yml").write_text(json.dumps(configuration))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [
        os.environ.get("PROMETHEUS", "prometheus"),
        f"--config.file={directory / 'prometheus.yml'}",
        f"--storage.tsdb.path={directory / 'data'}",
        f"--web.listen-address={address}",
        "--log.level=warn",
    ]
    with subprocess.Popen(command) as process:
        try:
            prometheus = Prometheus(f"http://{address}")
            prometheus.wait_for_evaluation()
            yield prometheus
        finally:
            process.terminate()
