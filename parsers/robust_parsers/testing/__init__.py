"""A real `vllm serve` with no GPU, which replays given text. Importing this needs no vLLM.

with serve(*parser_flags("robust_hermes")) as server:
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
    messages = [{"role": "user", "content": replay_message("any model output")}]
"""

from robust_parsers.testing.script import FINAL_ANSWER, replay_message
from robust_parsers.testing.server import (
    GENERATE,
    REPLAY,
    SMALL_MODEL,
    Server,
    StartupError,
    parser_flags,
    serve,
)

__all__ = [
    "FINAL_ANSWER",
    "GENERATE",
    "REPLAY",
    "SMALL_MODEL",
    "Server",
    "StartupError",
    "parser_flags",
    "replay_message",
    "serve",
]
