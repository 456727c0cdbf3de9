"""vLLM plugin `robust_pythonic`, for calls written as a Python list."""

import sys
from pathlib import Path

# vLLM runs this file without putting its folder, which holds the package, on the path.
if (folder := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, folder)

from robust_parsers.vllm.adapter import register

RobustPythonicToolParser = register("pythonic")
