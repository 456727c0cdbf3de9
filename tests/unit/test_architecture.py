"""The direction of imports, and that the core holds no model's token."""

import ast
import importlib.util
from pathlib import Path

import pytest

import robust_parsers
from robust_parsers import FORMATS
from robust_parsers.core.grammar import compile_grammar

PACKAGE = Path(robust_parsers.__file__).parent
CORE_FILES = sorted((PACKAGE / "core").rglob("*.py"))

# A module may import only from its own layer and from those before it.
LAYERS = [
    ["formats.spec", "formats.common"],
    ["core.settings", "core.events", "core.errors", "core.options", "core.buffer"],
    ["core.templates", "core.syntax", "core.grammar", "core.schema", "core.tools"],
    ["core.values"],
    ["core.calls.builder"],
    ["core.readers"],
    ["core.calls"],
    ["core.scanning"],
    ["core"],
    ["formats"],
    ["library", "validation", "fixtures", "paths"],
]


def get_module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


def get_layer_index(module):
    matches = [
        (len(name), index)
        for index, layer in enumerate(LAYERS)
        for name in layer
        if f"{module}.".startswith(f"{name}.")
    ]
    return max(matches)[1] if matches else len(LAYERS)


def list_imported_modules(path):
    package = f"robust_parsers.{get_module_name(path)}".rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("path", [*CORE_FILES, *PACKAGE.glob("formats/*.py")], ids=get_module_name)
def test_imports_point_to_lower_layers(path):
    own_index = get_layer_index(get_module_name(path))
    violations = [
        module
        for module in list_imported_modules(path)
        if module.partition(".")[0] in ("vllm", "aphrodite")
        or (
            module.startswith("robust_parsers.")
            and get_layer_index(module.removeprefix("robust_parsers.")) > own_index
        )
    ]
    assert violations == []


def test_the_core_holds_no_token_and_no_format_name():
    tokens = set()
    for format in FORMATS.values():
        grammar = compile_grammar(format)
        tokens.update(grammar.syntaxes_by_start, grammar.closers, grammar.end_tokens)
        tokens.update(grammar.reasoning, grammar.reasoning_ends, grammar.tool_results)
        tokens.update(grammar.text_headers, [f'"{format.name}"'])
    tokens.remove("functools")  # a marker of Phi-4, and also a module
    assert len(tokens) > 200
    sources = {get_module_name(path): path.read_text(encoding="utf-8") for path in CORE_FILES}
    assert [(name, t) for name, text in sources.items() for t in tokens if t in text] == []
