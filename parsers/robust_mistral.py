"""vLLM plugin `robust_mistral`, for Mistral's `[TOOL_CALLS]`."""

import sys
from pathlib import Path

# vLLM runs this file without putting its folder, which holds the package, on the path.
if (folder := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, folder)

from robust_parsers.vllm.adapter import register

RobustMistralToolParser = register("mistral")
