"""Turn a saved output back into the tokens that vLLM's parsers take. This needs vLLM."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from robust_parsers.cli.terminal import UserError
from robust_parsers.core.buffer import match_any, replace_surrogates
from robust_parsers.core.options import Finish
from robust_parsers.fixtures import Case
from robust_parsers.formats.common import THINK
from robust_parsers.formats.registry import FORMATS
from robust_parsers.formats.rendering import render_calls
from robust_parsers.formats.spec import Format, as_tuple, list_tokens
from robust_parsers.library import convert_finish_reason
from robust_parsers.vllm import host
from robust_parsers.vllm.driver import Generation, build_generation

_END_TOKEN = "<|end_of_output|>"
# A marker has no name or key in it. Qwen's and MiniMax's inner tags are ordinary text.
_MARKER = re.compile(
    r"｜DSML｜|\]<\]minimax\[>\[|<\|\"\|>|\[[A-Z_/]+\]|\[e~\["
    r"|<(?!/?(?:function|parameter|invoke)\b|/?key>|/?｜DSML|/steptml:)[^<>\s=]+>"
)
# Approximates the pre-tokenizer of Qwen and Llama 3, whose pieces are mostly single tokens.
_PIECE = re.compile(
    r"[^\r\n\w]?[^\W\d_]{1,12}|\d| ?(?:[^\s\w]|_){1,4}[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_MISTRAL_JSON_CALL = re.compile(r"\[TOOL_CALLS\]\s*[\[{]")


def load_tokenizer(name: str) -> Any:
    try:
        return host.find_attribute("get_tokenizer", "tokenizers")(name)
    except Exception as error:  # the loaders of each tokenizer type raise their own classes
        raise UserError(f"cannot load the tokenizer of {name}: {error}") from None


def get_built_in_tokenizer(case: Case, format_name: str) -> Any:
    """Return a tokenizer that has the markers of `format_name`, and needs no download.

    A stock parser needs only that its markers are single tokens.
    """
    markers = {*list_family_tokens(FORMATS[format_name])}
    if case.reasoning_parser:
        markers.update([*list_tokens(THINK.start), *list_tokens(THINK.end)])
    # The stock Mistral parser takes this token to mean the newer syntax.
    if _MISTRAL_JSON_CALL.search(case.output):
        markers.discard("[ARGS]")
    return _build_byte_tokenizer(tuple(sorted(markers)))


@cache
def list_family_tokens(format: Format) -> tuple[str, ...]:
    """Return the markers that are added tokens in the tokenizers of the format's models."""
    texts = [render_calls(format, [("name", {"key": "value"})])]
    texts += [list_tokens(call.delimiters.start)[0] for call in format.calls if call.delimiters]
    for block in as_tuple(format.reasoning):
        texts += [*list_tokens(block.start), *list_tokens(block.end)]
    texts += list_tokens(format.end_tokens) + list_tokens(format.text_header)
    return tuple(sorted(set(_MARKER.findall(" ".join(texts)))))


@cache
def _build_byte_tokenizer(markers: tuple[str, ...]) -> Any:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({byte: id for id, byte in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=_END_TOKEN)
    tokenizer.add_tokens(list(markers))
    tokenizer.control_ids = tokenizer.get_added_vocab()  # a field of Ergo's own tokenizer
    return host.find_attribute("get_cached_tokenizer", "tokenizers.hf")(tokenizer)


def tokenize_case(case: Case, tokenizer: Any, chunks: list[str] | None) -> Generation:
    """Without `chunks`, each added token, word or run of punctuation is a chunk."""
    texts = list(chunks or _split_pieces(case.output, tokenizer))
    token_ids = [encode_text(text, tokenizer) for text in texts]
    is_truncated = convert_finish_reason(case.finish_reason) is Finish.TRUNCATED
    if not (is_truncated and texts):
        texts.append("")
        token_ids.append([] if is_truncated else [tokenizer.eos_token_id])
    return build_generation(texts, token_ids)


def encode_text(text: str, tokenizer: Any) -> list[int]:
    pieces = _split_pieces(text, tokenizer)
    return [id for piece in pieces for id in _encode_piece(piece, tokenizer)]


def _split_pieces(text: str, tokenizer: Any) -> Iterator[str]:
    added_ids, pattern = _get_added_tokens(tokenizer)
    for segment in pattern.split(text):
        yield from [segment] if segment in added_ids else _PIECE.findall(segment)


@cache
def _get_added_tokens(tokenizer: Any) -> tuple[dict[str, int], re.Pattern[str]]:
    # Mistral's tokenizer would encode a control token as plain text.
    ids = dict(zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=False))
    ids |= tokenizer.get_added_vocab()
    return ids, re.compile(f"({match_any(ids)})")


@cache
def _encode_piece(text: str, tokenizer: Any) -> list[int]:
    added_ids, _ = _get_added_tokens(tokenizer)
    if text in added_ids:
        return [added_ids[text]]
    # A tokenizer rejects lone surrogates, which a JSON string may contain.
    return list(tokenizer.encode(replace_surrogates(text), add_special_tokens=False))
