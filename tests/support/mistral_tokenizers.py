"""Mistral's own tokenizers, from the files that mistral_common ships."""

import json
from importlib.resources import files

from tests.support.parser_layer import import_host_module

DATA_DIRECTORY = files("mistral_common") / "data"
NEMO_FILE = DATA_DIRECTORY / "tekken_240718.json"


def save_tekken(directory, version, vocabulary_size=4096):
    """Save a `tekken.json` of `version` 11 or 13, which mistral_common does not ship.

    It has the start of Nemo's vocabulary and the control tokens that `version` adds.
    """
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    tekken = json.loads(NEMO_FILE.read_bytes())
    tokens = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    tokens += ["[ARGS]", "[CALL_ID]", *(["[THINK]", "[/THINK]"] if version >= 13 else [])]
    tekken["special_tokens"] = [
        {"rank": rank, "token_str": token, "is_control": True} for rank, token in enumerate(tokens)
    ]
    tekken["vocab"] = tekken["vocab"][:vocabulary_size]
    tekken["config"].update(version=f"v{version}", default_vocab_size=vocabulary_size)
    path = directory / "tekken.json"
    path.write_text(json.dumps(tekken))
    return path


def load_mistral_tokenizer(path):
    """Return the tokenizer in the file `path`, wrapped as the server wraps it."""
    from transformers import MistralCommonBackend

    backend = MistralCommonBackend(str(path), mode="test")
    return import_host_module("tokenizers.mistral").MistralTokenizer(backend)
