"""vLLM plugin that registers every parser: `robust_glm47`, `robust_kimi_k2` and the rest."""

import sys
from pathlib import Path

# vLLM runs this file without putting its directory, which contains the package, on `sys.path`.
if (directory := str(Path(__file__).resolve().parent)) not in sys.path:
    sys.path.insert(0, directory)

import robust_parsers.plugins  # noqa: F401
