"""An executor that runs a small model on the CPU through transformers."""

import numpy as np
import torch
from transformers import AutoModelForCausalLM
from vllm.v1.core.sched.output import NewRequestData

from robust_parsers.testing.executor import TOP_LOGPROBS, Bitmask, Token, Writer
from robust_parsers.testing.replay import ReplayExecutor


class GeneratingExecutor(ReplayExecutor):
    """Generates, unless the prompt asks for a replay.

    Honours temperature, seed and grammars. Other sampling options have no effect.
    """

    def _init_executor(self) -> None:
        super()._init_executor()
        self._model = AutoModelForCausalLM.from_pretrained(
            self.model_config.model, revision=self.model_config.revision, dtype=torch.float32
        ).requires_grad_(False)

    def create_default_writer(self, request: NewRequestData) -> Writer:
        options = request.sampling_params
        generator = None if options.seed is None else torch.Generator().manual_seed(options.seed)
        input_ids, cache = request.prompt_token_ids, None

        def get_next_token(allowed: Bitmask | None) -> Token:
            nonlocal input_ids, cache
            output = self._model(torch.tensor([input_ids]), cache=cache, logits_to_keep=1)
            token = _sample_token(output.logits[0, -1], allowed, options.temperature, generator)
            input_ids, cache = token.ids[:1], output.cache
            return token

        return get_next_token


def _sample_token(
    logits: torch.Tensor,
    allowed: Bitmask | None,
    temperature: float,
    generator: torch.Generator | None,
) -> Token:
    logprobs = logits.log_softmax(0)
    if allowed is not None:
        bits = np.unpackbits(allowed.view(np.uint8), count=len(logits), bitorder="little")
        logits = logits.masked_fill(torch.from_numpy(bits == 0), -torch.inf)
    if temperature:
        token_id = int((logits / temperature).softmax(0).multinomial(1, generator=generator))
    else:
        token_id = int(logits.argmax())
    ids = [token_id, *logprobs.topk(TOP_LOGPROBS).indices.tolist()]
    return Token(ids, logprobs[ids].tolist(), rank=int((logprobs >= logprobs[token_id]).sum()))
