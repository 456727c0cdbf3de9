"""Publish a user's format to the library, the command and, inside a server, to vLLM."""

import sys

from .formats.registry import add_format
from .formats.spec import Format
from .vllm import HOST_NAMES


def register_format(format: Format) -> Format:
    """Make `format.name` select `format`. Raises `FormatError` if the declaration is not valid.

    In a plugin file this also makes `--tool-call-parser robust_NAME` work.
    """
    add_format(format)
    if any(host in sys.modules for host in HOST_NAMES):
        from .vllm.adapter import register

        register(format.name)
    return format
