"""Tell from the output's last token id how the turn ended. The host passes no finish reason."""

from collections.abc import Sequence
from typing import Any

from ..core.options import Finish
from . import host

# One engine step may produce this many tokens after the one that completes a stop string.
_MAX_STEP_LENGTH = 16
# The values keep each model alive, so that its `id` stays unique. A `ModelConfig` is not hashable.
_end_ids: dict[tuple[Any, int], tuple[Any, frozenset[int]]] = {}


def classify_finish(token_ids: Sequence[int], request: Any, tokenizer: Any, model: Any) -> Finish:
    """`model` is the host's `ModelConfig`, else the model's name, else None."""
    if not token_ids:
        return Finish.UNKNOWN
    last_id = token_ids[-1]
    fields = vars(request)  # `getattr` is slow for a field that this endpoint lacks
    if last_id in (fields.get("stop_token_ids") or ()):
        return Finish.NORMAL
    if not fields.get("ignore_eos") and last_id in _get_end_ids(tokenizer, model):
        return Finish.NORMAL
    if (stop := fields.get("stop")) and _ends_with_stop_string(token_ids, stop, tokenizer):
        return Finish.UNKNOWN
    return Finish.TRUNCATED


def _ends_with_stop_string(token_ids: Sequence[int], stop: str | list[str], tokenizer: Any) -> bool:
    strings = [stop] if isinstance(stop, str) else stop
    # A token has at least one byte, and a character at most four.
    length = 4 * max(map(len, strings)) + _MAX_STEP_LENGTH
    tail = tokenizer.decode(list(token_ids[-length:]), skip_special_tokens=False)
    return any(string in tail for string in strings)


def _get_end_ids(tokenizer: Any, model: Any) -> frozenset[int]:
    key = (tokenizer, id(model))
    if key not in _end_ids:
        _end_ids[key] = (model, _load_end_ids(model) | {tokenizer.eos_token_id})
    return _end_ids[key][1]


def _load_end_ids(model: Any) -> frozenset[int]:
    """Read `eos_token_id` from the generation config, as the engine does."""
    if model is None:
        return frozenset()
    try:
        if isinstance(model, str):
            from transformers import GenerationConfig

            config = GenerationConfig.from_pretrained(model, local_files_only=True).to_dict()
        else:
            config = model.try_get_generation_config()
    except Exception as error:
        host.logger.warning(
            "robust-parsers cannot read the generation config (%s), so only the tokenizer's end "
            "token and `stop_token_ids` end a turn normally",
            type(error).__name__,
        )
        return frozenset()
    end_ids = config.get("eos_token_id")
    return frozenset([end_ids] if isinstance(end_ids, int) else end_ids or ())
