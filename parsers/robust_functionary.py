"""vLLM plugin `robust_functionary`, for Functionary v3.1 and v3.2."""

import sys
from pathlib import Path

# vLLM runs this file without putting its directory, which contains the package, on `sys.path`.
if (directory := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, directory)

from robust_parsers.vllm.adapter import register

RobustFunctionaryToolParser = register("functionary")
