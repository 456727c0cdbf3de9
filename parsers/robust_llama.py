"""vLLM plugin `robust_llama`, for Llama 3's JSON, `<function=...>` and built-in calls."""

import sys
from pathlib import Path

# vLLM runs this file without putting its directory, which contains the package, on `sys.path`.
if (directory := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, directory)

from robust_parsers.vllm.adapter import register

RobustLlamaToolParser = register("llama")
