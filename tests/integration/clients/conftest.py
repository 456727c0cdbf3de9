import pytest


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for variable in "NVIDIA_USAGE_TELEMETRY_ENABLED", "LANGSMITH_TRACING", "LANGSMITH_TRACING_V2":
        monkeypatch.setenv(variable, "false")
