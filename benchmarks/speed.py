"""CPU time of the stock parser and ours through vLLM's parser layer, and of the library."""

import cProfile
from argparse import Namespace
from functools import partial
from itertools import chain
from typing import Any

from benchmarks import library, tokens
from benchmarks.declarations import get_stock_name
from benchmarks.layers import create_layer
from benchmarks.reply import Reply
from benchmarks.selection import select_with_progress
from benchmarks.timing import MAX_SECONDS_PER_JOB, Job, measure_min_seconds, measure_once, run_job
from benchmarks.workloads import Workload, build_workloads


def _create_layer_job(workload: Workload, parser_name: str | None = None) -> Job:
    layer = create_layer(workload, parser_name)
    generation = tokens.get_generation(workload.format, workload.output)
    if workload.streamed:
        return partial(layer.stream, generation)
    return lambda: (layer.parse(generation),)


def _create_library_job(workload: Workload) -> Job:
    arguments = (workload.tools, workload.parser_format)
    if not workload.streamed:
        return partial(library.parse_complete, workload.output, *arguments)
    chunks = tokens.get_generation(workload.format, workload.output).chunks
    return partial(library.parse_streaming, [chunk.text for chunk in chunks], *arguments)


def _measure_workload(workload: Workload, options: Namespace) -> dict[str, Any]:
    token_count = len(tokens.get_generation(workload.format, workload.output).chunks)
    jobs = {"ours": _create_layer_job(workload), "library": _create_library_job(workload)}
    if workload.baseline:
        jobs["baseline"] = _create_layer_job(workload.baseline)
        jobs["library baseline"] = _create_library_job(workload.baseline)
    elif not options.no_stock:
        jobs["stock"] = _create_layer_job(workload, get_stock_name(workload.format))
    incorrect, seconds = [], {}
    for name in jobs.keys() & {"ours", "stock"}:
        results, first_run_seconds = measure_once(jobs[name])
        reply = Reply.from_deltas(results) if workload.streamed else Reply.from_result(results[0])
        if not workload.matches_reply(reply):
            incorrect.append(name)
        if first_run_seconds > MAX_SECONDS_PER_JOB:
            seconds[name] = first_run_seconds
    seconds |= measure_min_seconds(
        {n: job for n, job in jobs.items() if n not in seconds}, options.rounds
    )
    if options.profile:
        with cProfile.Profile() as profile:
            for _ in range(max(1, int(0.3 / seconds["ours"]))):
                run_job(jobs["ours"])
        profile.print_stats("tottime")
    return {
        "name": workload.name,
        "streamed": workload.streamed,
        "tokens": token_count,
        "seconds": seconds,
        "wrong": incorrect,
        "holds": "ours" not in incorrect,
    }


def run(options: Namespace) -> list[dict[str, Any]]:
    groups = build_workloads()
    group_names = {w.name: name for name, workloads in groups.items() for w in workloads}
    return [
        {"group": group_names[workload.name], **_measure_workload(workload, options)}
        for workload in select_with_progress(chain(*groups.values()), options, "speed")
    ]
