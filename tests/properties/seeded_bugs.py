"""Show that each property can fail: put a bug in a copy of the core, and expect it to be caught.

Arguments select the properties, by their names in `BUGS`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DIRECTORY = Path(__file__).parent
# The property, a file of the core, a fragment of that file, and the bug that replaces it.
BUGS = [
    ("any_chunking", "buffer.py", "not self.finish\n", "False\n"),
    ("fast_path", "fast_path/output.py", "[Text(prose), *calls]", "calls"),
    ("fast_path", "token_search.py", "if index >= 0 and (", "if False and ("),
    ("any_mix_of_syntax_errors", "values/escapes.py", """text.replace("\\\\'", "'")""", "text"),
    ("valid_call", "readers/json_call.py", 'if key != "name":', 'if key == "name":'),
    ("no_prefix", "calls/invalidation.py", "{{}}", "[]"),
    (
        "text_is_unchanged",
        "calls/writer.py",
        "if self.has_calls and not self._last_character:",
        "if not self._last_character:",
    ),
    (
        "no_prose_is_lost",
        "calls/writer.py",
        "text = text.lstrip()\n                elif",
        "text = text[2:]\n                elif",
    ),
    ("any_text", "buffer.py", 'return _SURROGATE.sub("\\ufffd", text)', "return text"),
    ("any_schema", "schema.py", "value if isinstance(value, list) else []", "value or []"),
    ("truncated_value", "calls/invalidation.py", "[*members, _NOTE]", "[_NOTE]"),
]


def is_caught(test, file, original, replacement):
    with tempfile.TemporaryDirectory() as directory:
        copy = shutil.copytree(DIRECTORY.parents[1] / "parsers", Path(directory, "parsers"))
        path = copy / "robust_parsers" / "core" / file
        source = path.read_text()
        if original not in source:
            sys.exit(f"{file} no longer contains {original!r}: update this bug")
        path.write_text(source.replace(original, replacement))
        variables = {"PYTHONPATH": str(copy), "PROPERTY_NO_SHRINKING": "1"}
        [module] = [path for path in DIRECTORY.glob("test_*.py") if test in path.read_text()]
        command = [sys.executable, "-m", "pytest", module, "-x", "-k", test]
        run = subprocess.run(command, env=os.environ | variables, capture_output=True, check=False)
    return run.returncode == 1


if __name__ == "__main__":
    missed_count = 0
    for bug in (bug for bug in BUGS if not sys.argv[1:] or bug[0] in sys.argv[1:]):
        caught = is_caught(*bug)
        missed_count += not caught
        print(f"{'caught' if caught else 'MISSED'}: {bug[0]}, with a bug in {bug[1]}", flush=True)
    sys.exit(missed_count)
