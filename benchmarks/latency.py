"""The longest step of a long stream, during which the API server's event loop is blocked."""

import gc
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.layers import create_layer
from benchmarks.reply import Reply
from benchmarks.selection import select_with_progress
from benchmarks.timing import run_job
from benchmarks.tokens import get_generation
from benchmarks.workloads import Workload, build_long_workloads
from robust_parsers.vllm.driver import Chunk

_MAX_ROUND_COUNT = 3


def _time_steps(chunks: list[Chunk], durations: list[float]) -> Iterator[Chunk]:
    for chunk in chunks:
        start = time.thread_time()
        yield chunk
        durations.append(time.thread_time() - start)


def _measure_workload(workload: Workload, round_count: int) -> dict[str, Any]:
    layer, generation = create_layer(workload), get_generation(workload.format, workload.output)
    is_correct = workload.matches_reply(Reply.from_deltas(layer.stream(generation)))
    rounds: list[list[float]] = [[] for _ in range(round_count)]
    gc.disable()
    try:
        for durations in rounds:
            chunks = _time_steps(generation.chunks, durations)
            run_job(partial(layer.stream, generation._replace(chunks=chunks)))
    finally:
        gc.enable()
    return {
        "name": f"{workload.format}, {workload.label}",
        "tokens": len(generation.chunks),
        "longest_step": max(map(min, zip(*rounds, strict=True))),
        "holds": is_correct,
    }


def run(options: Namespace) -> list[dict[str, Any]]:
    return [
        _measure_workload(workload, min(options.rounds, _MAX_ROUND_COUNT))
        for workload in select_with_progress(build_long_workloads(), options, "latency")
    ]
