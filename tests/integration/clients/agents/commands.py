"""The command that runs each agent once against a server, with no other network use."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PYTHON_AGENT = Path(__file__).with_name("python_agent.py")
PYTHON_FRAMEWORKS = ["pydantic_ai", "openai_agents_chat", "openai_agents_responses"]
CODEX_DISABLED_FEATURES = """
    api_key_model_discovery apps daemon_auto_start daemon_updates in_app_updates
    model_catalog_lookup plugins remote_plugin shell_snapshot skill_mcp_dependency_install
    statsig_gates system_proxy_fallback tool_suggest unbounded_connection_retries
"""
OPENCODE_DISABLED_FEATURES = "AUTOUPDATE DEFAULT_PLUGINS LSP_DOWNLOAD MODELS_FETCH PROJECT_CONFIG"


@dataclass(frozen=True)
class Context:
    install_directory: Path
    home_directory: Path
    base_url: str
    model: str

    def get_npm_program(self, name):
        return self.install_directory / "npm/node_modules/.bin" / name

    def write_config(self, relative_path, content):
        path = self.home_directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


@dataclass(frozen=True)
class Agent:
    configure: Callable[[Context], tuple[list, dict[str, str]]]
    """Write the configuration. Return the command, less the prompt, and its environment."""
    tool_name: str
    path_key: str | None
    """The tool's parameter for the file's path, or None if the tool runs a shell command."""

    def build_arguments(self, path, content):
        if self.path_key:
            return {self.path_key: str(path), "content": content}
        # The shell writes the file even if the here-document is truncated.
        return {"workdir": str(path.parent), "cmd": f"cat > {path.name} <<'END'\n{content}END"}


def configure_qwen_code(context):
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        "security": {"auth": {"selectedType": "openai"}},
    }
    context.write_config(".qwen/settings.json", settings)
    environment = {
        "OPENAI_BASE_URL": context.base_url,
        "OPENAI_MODEL": context.model,
        "OPENAI_API_KEY": "unused",
        "QWEN_CODE_DISABLE_PRECONNECT": "1",
        "QWEN_CODE_MODELS_DEV": "off",
        "QWEN_DISABLE_AUTO_TITLE": "1",
    }
    options = ["--approval-mode", "auto-edit", "--output-format", "stream-json", "--prompt"]
    return [context.get_npm_program("qwen"), *options], environment


def configure_pi(context):
    provider = {"baseUrl": context.base_url, "api": "openai-completions", "apiKey": "unused"}
    provider["models"] = [{"id": context.model}]
    context.write_config(".pi/agent/models.json", {"providers": {"replay": provider}})
    environment = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
    options = ["--provider", "replay", "--model", context.model, "--mode", "json", "--print"]
    return [context.get_npm_program("pi"), *options], environment


def configure_opencode(context):
    provider = {
        "npm": "@ai-sdk/openai-compatible",  # bundled in the executable
        "options": {"baseURL": context.base_url, "apiKey": "unused"},
        "models": {context.model: {}},
    }
    settings = {"provider": {"replay": provider}, "enabled_providers": ["replay"]}
    settings |= {"model": f"replay/{context.model}", "autoupdate": False, "share": "disabled"}
    context.write_config(".config/opencode/opencode.json", settings)
    # At start-up opencode installs its plugin API from npm, unless the lock file lists it.
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    context.write_config(".config/opencode/package-lock.json", lock)
    (context.home_directory / ".config/opencode/node_modules").mkdir()
    environment = {f"OPENCODE_DISABLE_{name}": "1" for name in OPENCODE_DISABLED_FEATURES.split()}
    # A fixed title prevents a second request with the same prompt.
    options = ["run", "--format", "json", "--title", "replay"]
    return [context.get_npm_program("opencode"), *options], environment


def configure_codex(context):
    disabled_features = "\n".join(f"{name} = false" for name in CODEX_DISABLED_FEATURES.split())
    settings = f"""
        model = "{context.model}"
        model_provider = "replay"
        check_for_update_on_startup = false
        web_search = "disabled"
        analytics.enabled = false
        feedback.enabled = false
        otel.metrics_exporter = "none"

        [model_providers.replay]
        name = "replay"
        base_url = "{context.base_url}"
        wire_api = "responses"

        [features]
        {disabled_features}
    """
    context.write_config(".codex/config.toml", settings)
    options = ["exec", "--json", "--skip-git-repo-check", "--sandbox", "workspace-write"]
    return [context.get_npm_program("codex"), *options], {}


def create_python_agent(framework, is_strict):
    def configure(context):
        python = context.install_directory / "python/bin/python"
        environment = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYDANTIC_AI_NO_VERSION_CHECK": "1"}
        environment["STRICT_TOOLS"] = str(int(is_strict))
        return [python, PYTHON_AGENT, framework, context.base_url, context.model], environment

    return Agent(configure, "write_file", "path")


AGENTS = {
    "qwen_code": Agent(configure_qwen_code, "write_file", "file_path"),
    "pi": Agent(configure_pi, "write", "path"),
    "opencode": Agent(configure_opencode, "write", "filePath"),
    "codex": Agent(configure_codex, "exec_command", None),
    **{name: create_python_agent(name, is_strict=False) for name in PYTHON_FRAMEWORKS},
}
STRICT_AGENTS = {name: create_python_agent(name, is_strict=True) for name in PYTHON_FRAMEWORKS}
