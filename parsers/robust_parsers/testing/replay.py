"""An executor with no model, which outputs the text that each request specifies."""

import re
import time
from typing import Any

from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.core.sched.output import GrammarOutput, NewRequestData

from robust_parsers.testing.executor import TOP_LOGPROBS, CpuExecutor, Token, Writer
from robust_parsers.testing.script import FINAL_ANSWER, Script, find_script


class ReplayExecutor(CpuExecutor):
    """Ignores grammars, so vLLM fails a request whose text violates an active one."""

    def _init_executor(self) -> None:
        super()._init_executor()
        self._tokenizer = tokenizer = cached_tokenizer_from_config(self.model_config)
        self._special_ids = dict(
            zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=False)
        )
        self._special_pattern = re.compile(f"({'|'.join(map(re.escape, self._special_ids))})")
        self._end_of_sequence = self._decode([tokenizer.eos_token_id])
        self._pause = 0.0

    def create_writer(self, request: NewRequestData) -> Writer:
        prompt = self._decode(request.prompt_token_ids)
        script = find_script(prompt, self._end_of_sequence)
        return self._create_replay_writer(script) if script else self.create_default_writer(request)

    def create_default_writer(self, request: NewRequestData) -> Writer:
        """Create the writer for a prompt that has no replay request."""
        return self._create_replay_writer(Script(FINAL_ANSWER, pause=0))

    def _create_replay_writer(self, script: Script) -> Writer:
        token_ids = iter(self._encode(script.text))

        def get_next_token(_allowed: object) -> Token:
            self._pause = max(self._pause, script.pause)
            token_id = next(token_ids, self._tokenizer.eos_token_id)
            return Token([token_id] * (TOP_LOGPROBS + 1), [0.0] * (TOP_LOGPROBS + 1), rank=1)

        return get_next_token

    def sample_tokens(self, grammar: GrammarOutput | None, non_block: bool = False) -> Any:
        self._pause = 0.0
        output = super().sample_tokens(grammar, non_block)
        time.sleep(self._pause)
        return output

    def _decode(self, token_ids: list[int]) -> str:
        return str(self._tokenizer.decode(token_ids, skip_special_tokens=False))

    def _encode(self, text: str) -> list[int]:
        # Mistral's tokenizer encodes a control token as plain text, where a model outputs its id.
        token_ids = []
        for segment in self._special_pattern.split(text):
            if segment in self._special_ids:
                token_ids.append(self._special_ids[segment])
            elif segment:
                token_ids += self._tokenizer.encode(segment, add_special_tokens=False)
        return token_ids
