"""vLLM plugin `robust_auto`, for the marked calls of every format, and unmarked JSON."""

import sys
from pathlib import Path

# vLLM runs this file without putting its directory, which contains the package, on `sys.path`.
if (directory := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, directory)

from robust_parsers.vllm.adapter import register

RobustAutoToolParser = register("auto")
