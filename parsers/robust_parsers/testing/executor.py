"""The part of a vLLM executor that needs no workers, kernels or KV cache.

The rest of the server is vLLM's own: HTTP, templates, scheduler, grammars and detokenizer.
"""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from vllm.v1.core.sched.output import GrammarOutput, NewRequestData, SchedulerOutput
from vllm.v1.executor.abstract import Executor
from vllm.v1.outputs import LogprobsLists, ModelRunnerOutput

# The results of the engine's RPC calls to its workers at start-up. Other calls return None.
_RPC_RESULTS: dict[str, list[Any]] = {
    "get_kv_cache_layer_configs": [{}],
    "get_supported_kv_cache_layouts": [["LBNHC"]],
    "get_supported_tasks": [("generate",)],
    "compile_or_warm_up_model": [],
}
TOP_LOGPROBS = 20


class Token(NamedTuple):
    """A sampled token, then the `TOP_LOGPROBS` likeliest."""

    ids: list[int]
    logprobs: list[float]
    rank: int


Bitmask = NDArray[np.int32]
Writer = Callable[[Bitmask | None], Token]
"""Returns one request's next token. The bitmask marks the tokens that its grammar allows."""


class CpuExecutor(Executor):  # type: ignore[misc]
    @abstractmethod
    def create_writer(self, request: NewRequestData) -> Writer: ...

    def _init_executor(self) -> None:
        self._writers: dict[str, Writer] = {}
        self._batch: list[str] = []

    def check_health(self) -> None:
        """There is no worker that could have died."""

    def collective_rpc(self, method: str, *_args: Any, **_kwargs: Any) -> list[Any]:
        return _RPC_RESULTS.get(method, [None])

    def execute_model(self, step: SchedulerOutput, non_block: bool = False) -> Any:
        for request_id in step.finished_req_ids:
            self._writers.pop(request_id, None)
        # With no KV cache, vLLM neither splits a prompt over steps nor preempts a request.
        for request in step.scheduled_new_reqs:
            self._writers[request.req_id] = self.create_writer(request)
        self._batch = list(step.num_scheduled_tokens)
        # No output yet: the engine then computes the grammars' masks and calls `sample_tokens`.
        return _wrap_result(None, non_block)

    def sample_tokens(self, grammar: GrammarOutput | None, non_block: bool = False) -> Any:
        masks = {}
        if grammar:
            masks = dict(
                zip(grammar.structured_output_request_ids, grammar.grammar_bitmask, strict=False)
            )
        rows = [self._writers[request_id](masks.get(request_id)) for request_id in self._batch]
        logprobs = LogprobsLists(
            np.array([row.ids for row in rows], np.int32),
            np.array([row.logprobs for row in rows], np.float32),
            np.array([row.rank for row in rows], np.int64),
        )
        output = ModelRunnerOutput(
            req_ids=self._batch, sampled_token_ids=[row.ids[:1] for row in rows], logprobs=logprobs
        )
        return _wrap_result(output, non_block)


def _wrap_result(value: object, as_future: bool) -> object:
    if not as_future:
        return value
    future: Future[object] = Future()
    future.set_result(value)
    return future
