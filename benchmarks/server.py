"""A real server under load: the API server's CPU for each token, and the gaps between chunks."""

import asyncio
import json
import re
import statistics
import time
from argparse import Namespace
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import psutil

from benchmarks.reply import Reply
from benchmarks.selection import select_with_progress
from benchmarks.workloads import (
    REASONING_PARSER,
    Workload,
    build_prose,
    build_reasoning_and_call,
    build_source_file_call,
    to_openai_tools,
)
from robust_parsers.testing import SMALL_MODEL, Server, parser_flags, replay_message, serve
from tests.support.parser_layer import REASONING_MODEL

_STREAM_INTERVALS = (1, 4, 8)
# Minimal, because the Rust frontend's Jinja engine lacks features that our templates use.
_TEMPLATE_FLAGS = ["--chat-template", str(Path(__file__).with_name("chatml.jinja"))]
# Slow enough that no frontend falls behind, which would merge tokens and hide its cost.
_PAUSE_SECONDS = 0.025
_TEXT = re.compile(rb'"(?:content|reasoning)":"[^"]')
_STOCK_FLAGS = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]


class Frontend(NamedTuple):
    name: str
    flags: list[str]
    rust: bool = False
    tool_choice: str = "auto"


class Scenario(NamedTuple):
    name: str
    workloads: list[Workload]
    frontends: list[Frontend]
    intervals: tuple[int, ...] = (1,)
    flags: tuple[str, ...] = ()
    model: str = SMALL_MODEL


class Configuration(NamedTuple):
    scenario: Scenario
    frontend: Frontend

    @property
    def name(self) -> str:
        return f"{self.scenario.name}, {self.frontend.name}"


@dataclass
class Stream:
    workload: Workload
    data: bytearray = field(default_factory=bytearray)
    arrival_times: list[float] = field(default_factory=list)
    read_ends: list[int] = field(default_factory=list)

    @property
    def is_only_call(self) -> bool:
        return bool(self.workload.calls) and not self.workload.reasoning

    def decode_chunks(self) -> list[dict[str, Any]]:
        lines = self.data.splitlines()
        return [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]

    def list_text_arrival_times(self) -> list[float]:
        """Return when each read with text or reasoning arrived, up to the first chunk of a call."""
        text = self.data.partition(b'"tool_calls":[{')[0]
        indexes = (bisect_right(self.read_ends, match.start()) for match in _TEXT.finditer(text))
        return [self.arrival_times[index] for index in dict.fromkeys(indexes)]

    def build_reply(self) -> Reply:
        reply = Reply()
        for chunk in self.decode_chunks():
            for choice in chunk["choices"]:
                reply.add_delta(choice["delta"])
        return reply


async def _read_stream(
    session: aiohttp.ClientSession, workload: Workload, request: dict[str, Any]
) -> Stream:
    stream = Stream(workload)
    message = {"role": "user", "content": replay_message(workload.output, pause=_PAUSE_SECONDS)}
    body = {**request, "messages": [message], "tools": to_openai_tools(workload.tools)}
    async with session.post("/v1/chat/completions", json=body) as response:
        # Decoding waits until the end, so that the client takes little CPU from the server.
        async for data in response.content.iter_any():
            stream.arrival_times.append(time.perf_counter())
            stream.data += data
            stream.read_ends.append(len(stream.data))
    return stream


async def _run_streams(server: Server, workloads: list[Workload], **fields: Any) -> list[Stream]:
    request = {"model": server.model, "stream": True, "stream_options": {"include_usage": True}}
    timeout = aiohttp.ClientTimeout(sock_read=300)
    async with aiohttp.ClientSession(server.url, timeout=timeout, raise_for_status=True) as session:
        return await asyncio.gather(
            *(_read_stream(session, workload, request | fields) for workload in workloads)
        )


def _get_frontend_cpu_seconds(server: Server) -> float:
    root = psutil.Process(server.pid)
    processes = [p for p in (root, *root.children(recursive=True)) if "Engine" not in p.name()]
    return sum(p.cpu_times().user + p.cpu_times().system for p in processes)


def _measure_cpu_seconds(
    server: Server, workloads: list[Workload], **fields: Any
) -> tuple[float, list[Stream]]:
    before = _get_frontend_cpu_seconds(server)
    streams = asyncio.run(_run_streams(server, workloads, **fields))
    return _get_frontend_cpu_seconds(server) - before, streams


def _measure_configuration(configuration: Configuration) -> Iterator[dict[str, Any]]:
    scenario, frontend = configuration
    env = {"VLLM_USE_RUST_FRONTEND": str(int(frontend.rust))}
    flags = [*frontend.flags, *scenario.flags, *_TEMPLATE_FLAGS]
    with serve(*flags, env=env, model=scenario.model) as server:
        measure = partial(
            _measure_cpu_seconds, server, scenario.workloads, tool_choice=frontend.tool_choice
        )
        measure(max_tokens=1)  # Warms the server up.
        prompt_seconds, _ = measure(max_tokens=1)
        for interval in scenario.intervals:
            # The request field has the effect of `--stream-interval`, and needs no restart.
            seconds, streams = measure(stream_interval=interval)
            yield {
                "scenario": scenario.name,
                "frontend": frontend.name,
                "interval": interval,
                "cpu_seconds": seconds - prompt_seconds,
                **_summarize_streams(streams),
            }


def _summarize_streams(streams: list[Stream]) -> dict[str, Any]:
    token_count = sum(
        stream.decode_chunks()[-1]["usage"]["completion_tokens"] for stream in streams
    )
    # A buffered call sends no chunks by design, and prompt processing stalls any frontend.
    first_times = [stream.arrival_times[1] for stream in streams if not stream.is_only_call]
    all_started = max(first_times, default=0)
    gaps = [
        later - earlier
        for stream in streams
        for earlier, later in pairwise(stream.list_text_arrival_times())
        if earlier > all_started
    ]
    correct_count = sum(stream.workload.matches_reply(stream.build_reply()) for stream in streams)
    return {
        "streams": len(streams),
        "right": correct_count,
        "tokens": token_count,
        "chunks": sum(len(stream.decode_chunks()) for stream in streams),
        **_summarize_gaps(gaps),
    }


def _summarize_gaps(gaps: list[float]) -> dict[str, float]:
    if not gaps:
        return {}
    return {
        "median_gap": statistics.median(gaps),
        "p99_gap": statistics.quantiles(gaps, n=100)[-1],
        "slowest_gap": max(gaps),
    }


def run(options: Namespace) -> list[dict[str, Any]]:
    # The prose is about as many tokens as the file, so that all streams are open throughout.
    mixed = [build_source_file_call("hermes", 8)] * 16 + [build_prose("hermes", 9)] * 48
    stock = Frontend("stock, Python frontend", _STOCK_FLAGS)
    ours = Frontend("ours, Python frontend", parser_flags("robust_hermes"))
    frontends = [stock, Frontend("stock, Rust frontend", _STOCK_FLAGS, rust=True), ours]
    # No parser can cost less than this while it sends each token of prose at once.
    no_parser = Frontend("no parser, Python frontend", [], tool_choice="none")
    scenarios = [
        Scenario("files and prose", mixed, frontends, _STREAM_INTERVALS),
        Scenario(
            "reasoning",
            [build_reasoning_and_call(4)] * 64,
            frontends,
            _STREAM_INTERVALS,
            ("--reasoning-parser", REASONING_PARSER),
            REASONING_MODEL,
        ),
        Scenario("files", [build_source_file_call("hermes", 8)] * 64, [stock, ours]),
        Scenario("prose", [build_prose("hermes", 4)] * 64, [stock, ours, no_parser]),
    ]
    configurations = [Configuration(s, frontend) for s in scenarios for frontend in s.frontends]
    return [
        row
        for configuration in select_with_progress(configurations, options, "server")
        for row in _measure_configuration(configuration)
    ]
