"""vLLM plugin `robust_qwen_xml`, for Qwen's `<function=...><parameter=...>` tags."""

import sys
from pathlib import Path

# vLLM runs this file without putting its folder, which holds the package, on the path.
if (folder := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, folder)

from robust_parsers.vllm.adapter import register

RobustQwenXmlToolParser = register("qwen_xml")
