"""Run an agent as a process that inherits no credentials and no configuration."""

import os
import signal
import subprocess
from contextlib import suppress

from robust_parsers.testing import replay_message
from tests.integration.clients.agents.commands import Context

TIMEOUT_SECONDS = 300


def run_agent(agent, server, model_output, install_directory, working_directory):
    """Replay `model_output` to the agent, and return the finished process with its output.

    The agent's home and temporary directories are created beside `working_directory`.
    """
    home_directory = working_directory.with_name("home")
    temporary_directory = working_directory.with_name("tmp")
    home_directory.mkdir()
    temporary_directory.mkdir()
    context = Context(install_directory, home_directory, f"{server.url}/v1", server.model)
    command, environment = agent.configure(context)
    environment |= {
        "PATH": os.environ["PATH"],
        "HOME": str(home_directory),
        "TMPDIR": str(temporary_directory),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "npm_config_offline": "true",
    }
    with subprocess.Popen(
        [*command, replay_message(model_output, pause=0.001)],
        cwd=working_directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            # The npm launchers start the agent as a child, in the same process group.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output)
