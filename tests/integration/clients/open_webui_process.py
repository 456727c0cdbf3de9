"""Open WebUI on loopback, offline, with one model server and one tool that only records."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

HOST = "127.0.0.1"
STARTUP_TIMEOUT_SECONDS = 600
DISABLED_SETTINGS = """
    WEBUI_AUTH ENABLE_OLLAMA_API ENABLE_OPENAI_API ENABLE_VERSION_UPDATE_CHECK ENABLE_OTEL
    ANONYMIZED_TELEMETRY ENABLE_COMMUNITY_SHARING ENABLE_PIP_INSTALL_FRONTMATTER_REQUIREMENTS
    ENABLE_TITLE_GENERATION ENABLE_TAGS_GENERATION ENABLE_FOLLOW_UP_GENERATION
    ENABLE_AUTOCOMPLETE_GENERATION ENABLE_EVALUATION_ARENA_MODELS ENABLE_MEMORIES
    ENABLE_CODE_EXECUTION ENABLE_CODE_INTERPRETER
"""
ENABLED_SETTINGS = """
    OFFLINE_MODE HF_HUB_OFFLINE HF_HUB_DISABLE_TELEMETRY DO_NOT_TRACK SCARF_NO_ANALYTICS
    BYPASS_EMBEDDING_AND_RETRIEVAL
"""
RECORDER = '''
import json

class Tools:
    def write_file(self, path: str, name: str = "", text: str = "") -> str:
        """Write a file."""
        with open({log!r}, "a", encoding="utf-8") as log:
            print(json.dumps(dict(path=path, name=name, text=text)), file=log)
        return {reply!r}
'''


@contextmanager
def run_open_webui(program, directory):
    """Yield an HTTP client that is signed in as the administrator."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://{HOST}:{port}"
    (directory / "static").mkdir()
    environment = {
        **dict.fromkeys(DISABLED_SETTINGS.split(), "false"),
        **dict.fromkeys(ENABLED_SETTINGS.split(), "true"),
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "DATA_DIR": str(directory),
        "STATIC_DIR": str(directory / "static"),
        "CORS_ALLOW_ORIGIN": url,
        "RAG_EMBEDDING_MODEL": "",
    }
    log_path = directory / "open-webui.log"
    command = [program, "serve", "--host", HOST, "--port", str(port)]
    with (
        log_path.open("wb") as log,
        subprocess.Popen(
            command, cwd=directory, env=environment, stdout=log, stderr=log
        ) as process,
        httpx.Client(base_url=url, timeout=60) as api,
    ):
        try:
            assert _wait_until_healthy(process, api), log_path.read_text(errors="replace")
            account = post(api, "/api/v1/auths/signin", email="", password="")
            api.headers["Authorization"] = f"Bearer {account['token']}"
            post(api, "/api/v1/users/user/settings/update", ui={"showChangelog": False})
            yield api
        finally:
            process.kill()


def _wait_until_healthy(process, api):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            return api.get("/health").is_success
        time.sleep(1)
    return False


def post(api, path, **body):
    return api.post(path, json=body).raise_for_status().json()


def add_recorder(api, log, reply):
    source = RECORDER.format(log=str(log), reply=reply)
    post(api, "/api/v1/tools/create", id="recorder", name="Recorder", content=source, meta={})


def connect(api, server, model_id):
    """Offer the server's model as `model_id`, with native calling and no tool but the recorder."""
    post(
        api,
        "/openai/config/update",
        ENABLE_OPENAI_API=True,
        OPENAI_API_BASE_URLS=[f"{server.url}/v1"],
        OPENAI_API_KEYS=["unused"],
        OPENAI_API_CONFIGS={},
    )
    post(
        api,
        "/api/v1/models/create",
        id=model_id,
        name=model_id,
        base_model_id=server.model,
        params={"function_calling": "native"},
        meta={"toolIds": ["recorder"], "capabilities": {"builtin_tools": False}},
    )
    api.get("/api/models", params={"refresh": True}).raise_for_status()
