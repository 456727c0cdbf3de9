"""Stand-ins for the added tokens of each family's tokenizer."""

from robust_parsers.cli import tokenization
from robust_parsers.formats.common import THINK

# The stock reasoning parser refuses a tokenizer without these.
_UNDECLARED_TOKENS = {"poolside_v1": ("<assistant>",)}


def list_family_tokens(format):
    if format.name == "auto":
        return ("<tool_call>", "</tool_call>", THINK.start, THINK.end)
    declared_tokens = tokenization.list_family_tokens(format)
    return tuple(sorted({*declared_tokens, *_UNDECLARED_TOKENS.get(format.name, ())}))
