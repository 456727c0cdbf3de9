"""Coverage-guided fuzzing of the invariants: `make fuzz`. Arguments go to libFuzzer.

An input is one byte for the format, three for the chunk boundaries, and then the text.
"""

import sys
from pathlib import Path

import atheris

# As `atheris.instrument_imports`, without the tracing of comparisons, which is slow and which the
# dictionary makes unnecessary.
with atheris.import_hook.HookManager({"robust_parsers"}, set(), True, trace_dataflow=False):
    from benchmarks.declarations import list_fragments
    from robust_parsers import FORMATS
    from tests.support import invariants, strategies
    from tests.support.writers import build_tool

FORMAT_NAMES = list(FORMATS)
# A call with one argument takes over 300 bytes in the most verbose formats.
_MAX_INPUT_BYTES = 384
TOOLS = [
    build_tool("f", {"a": 1, "b": "", "c": [], "d": {}}),
    build_tool("get_weather", {"city": "", "days": 1}),
    build_tool("python", {"code": ""}),
]


def check_input(data):
    if len(data) > 4:
        text = data[4:].decode(errors="surrogateescape")
        boundaries = [data[1], data[1] + 1, data[2], data[2] + data[3] % 8]
        format = FORMAT_NAMES[data[0] % len(FORMAT_NAMES)]
        invariants.assert_invariants(text, TOOLS, format, boundaries)


def write_seed_corpus(directory):
    """Write the fixtures with their tools renamed to `f`, and return the dictionary's path."""
    directory.mkdir(parents=True, exist_ok=True)
    for case in strategies.CASES:
        text = case.output
        for tool in case.tools:
            text = text.replace(tool["name"], "f")
        header = bytes([FORMAT_NAMES.index(case.format), 9, 30, 3])
        (directory / case.id).write_bytes(header + text.encode(errors="replace")[:_MAX_INPUT_BYTES])
    tokens = (token for name in FORMAT_NAMES for token in list_fragments(name, "f", "a"))
    fragments = dict.fromkeys([*strategies.FRAGMENTS, *tokens])
    # libFuzzer limits a dictionary word to 64 bytes.
    words = ("".join(f"\\x{byte:02x}" for byte in text.encode()[:64]) for text in fragments)
    dictionary = directory.with_suffix(".dict")
    dictionary.write_text("".join(f'"{word}"\n' for word in words))
    return dictionary


if __name__ == "__main__":
    corpus = Path("build/fuzz/corpus")
    options = [
        f"-dict={write_seed_corpus(corpus)}",
        f"-max_len={_MAX_INPUT_BYTES}",
        "-artifact_prefix=build/fuzz/",
    ]
    invariants.get_lenient_decoders()
    atheris.Setup([sys.argv[0], str(corpus), *options, *sys.argv[1:]], check_input)
    atheris.Fuzz()
