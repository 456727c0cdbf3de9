"""Start and stop the official `vllm serve` on loopback, with no GPU and no telemetry."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from robust_parsers.paths import get_shipped_path

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLAY = "robust_parsers.testing.replay.ReplayExecutor"
GENERATE = "robust_parsers.testing.generate.GeneratingExecutor"

_HOST = "127.0.0.1"
_ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_HOST_IP": _HOST,
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1",
    "PYTHONUNBUFFERED": "1",
}
# A replay has no model to limit its length. This fits a request for 128 KiB and its reply.
_MAX_REPLAY_TOKENS = 1 << 19
_STARTUP_TIMEOUT_SECONDS = 900
_SHUTDOWN_TIMEOUT_SECONDS = 20


class StartupError(RuntimeError):
    """The server did not start. The message ends with its log."""


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    """The root, such as `http://127.0.0.1:8000`. OpenAI clients need `/v1` added."""
    model: str
    pid: int
    log_path: Path

    def log(self) -> str:
        return self.log_path.read_text(encoding="utf-8", errors="replace")


def parser_flags(name: str) -> list[str]:
    """Return the `vllm serve` flags that enable one of the plugins, such as `robust_hermes`."""
    plugin = str(get_shipped_path(name))
    return ["--enable-auto-tool-choice", "--tool-parser-plugin", plugin, "--tool-call-parser", name]


@contextmanager
def serve(
    *flags: str,
    env: Mapping[str, str] | None = None,
    model: str = SMALL_MODEL,
    executor: str = REPLAY,
    template: str | None = "hermes.jinja",
    port: int = 0,
) -> Iterator[Server]:
    """Run `vllm serve MODEL FLAGS` for the duration of a `with` block.

    `flags` and `env` override the defaults. `template` names a shipped chat template; None
    leaves the model's own. Port 0 takes a free one. A replay downloads no weights.
    """
    port = _check_port(port)
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model]
    command += ["--host", _HOST, "--port", str(port), "--distributed-executor-backend", executor]
    # With no KV cache, the entire conversation has to fit in one step.
    command += ["--max-num-batched-tokens", str(_MAX_REPLAY_TOKENS)]
    if executor == REPLAY:
        command += ["--max-model-len", str(_MAX_REPLAY_TOKENS)]
    if template and "--chat-template" not in flags:
        command += ["--chat-template", str(get_shipped_path(template))]
    with tempfile.NamedTemporaryFile(prefix="vllm-", suffix=".log") as log:
        process = subprocess.Popen(
            [*command, *flags],
            env={**os.environ, **_ENVIRONMENT, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            server = Server(f"http://{_HOST}:{port}", model, process.pid, Path(log.name))
            if failure := _wait_until_healthy(process, port):
                raise StartupError(f"vllm serve {failure}. Its log:\n{server.log()}")
            yield server
        finally:
            _stop_process(process)


def _check_port(port: int) -> int:
    # vLLM binds with SO_REUSEPORT, so it would silently share a port with another server.
    with socket.create_server((_HOST, port)) as probe:
        return int(probe.getsockname()[1])


def _wait_until_healthy(process: subprocess.Popen[bytes], port: int) -> str | None:
    deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        if process.poll() is not None:
            return f"exited with status {process.returncode}"
        with suppress(OSError), closing(HTTPConnection(_HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return None
        time.sleep(0.5)
    return f"was not ready after {_STARTUP_TIMEOUT_SECONDS} seconds"


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SHUTDOWN_TIMEOUT_SECONDS)
    finally:
        # The engine and further API servers are in the same process group.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
