"""The adapter between the core and vLLM, or a host with the same interface."""

HOST_NAMES = ("vllm", "aphrodite")
