"""Registers every parser: `vllm serve --tool-parser-plugin robust_parsers.plugins`."""

from robust_parsers.formats.registry import FORMATS
from robust_parsers.vllm.adapter import register

PARSERS = {name: register(name) for name in FORMATS}
