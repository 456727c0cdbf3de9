"""How time and memory grow on repetitive input, and the cost of input that exceeds the limits."""

import resource
import time
import tracemalloc
from argparse import Namespace
from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from multiprocessing import get_context
from random import Random
from typing import Any, NamedTuple

from tqdm import tqdm

from benchmarks import library
from benchmarks.declarations import (
    FORMAT_NAMES,
    ValueSyntax,
    get_canonical_syntax,
    get_value_syntax,
    list_fragments,
    render_marked_call,
)
from benchmarks.selection import select_matching
from benchmarks.timing import CpuTimeout, limit_cpu_time, measure_min_seconds, run_job
from benchmarks.workloads import TOOLS, build_short_call
from robust_parsers import Call, ElementArguments, Refusal

MAX_TIME_RATIO = 15
"""The maximum ratio of CPU times, for ten times the input."""
MAX_MEMORY_RATIO = 20
"""Peak memory over input size. A streamed token of 4 characters takes about 60 bytes."""
MAX_REJECTION_SECONDS = 2
"""The maximum CPU time to reject input that exceeds the limits."""
MEMORY_LIMIT_BYTES = 512 << 20

_TRIAL_TIMEOUT_SECONDS = 10
_TOKEN_LENGTH = 4
_CALL_COUNT = 500
_CALLS_LABEL = f"{_CALL_COUNT:,} calls"
_OVER_LIMIT_LABEL = "over the limits:"
_PLACEHOLDER = "PLACEHOLDER"
_PATTERNS = [
    *"{}[]()<>\"'\\` \n,:a1",
    *("```", "```json\n", "```\n```\n", "` ", "\\\\", '\\"', '", "', '{"a":', '{"name": ', "{{"),
    *("<tool_call>", "</tool_call>", "<tool_call", "<think>", "<think></think>", "<function="),
    *("<parameter=a>", "</parameter>", "[TOOL_CALLS]", "<|python_tag|>", ">>>", "/*", "//\n"),
    *("get_weather(", "[get_weather", "[1], "),
]


class Trial(NamedTuple):
    format: str
    context: str
    pattern: str
    streamed: bool
    repeat_count: int
    """The number of copies of `pattern` in the larger input."""
    label: str = ""

    @property
    def name(self) -> str:
        mode = "streaming" if self.streamed else "non-streaming"
        return f"{self.format}, {mode}, {self.label or repr(self.pattern)} {self.context}"

    def build_text(self, repeat_count: int) -> str:
        return _build_contexts(self.format)[self.context].replace(
            _PLACEHOLDER, self.pattern * repeat_count
        )


@cache
def _build_contexts(format: str) -> dict[str, str]:
    value = render_marked_call(format, "insert_rows", {"rows": 12345})
    return {
        "outside a call": _PLACEHOLDER,
        "after a call": build_short_call(format).output + _PLACEHOLDER,
        "in a string": render_marked_call(
            format, "write_file", {"path": "a", "text": _PLACEHOLDER}
        ),
        "as a value": value.replace("12345", _PLACEHOLDER),
    }


def _parse_events(text: str, trial: Trial, chunk_length: int = _TOKEN_LENGTH) -> Iterator[Any]:
    if not trial.streamed:
        return library.parse_complete(text, TOOLS, trial.format)
    chunks = (text[i : i + chunk_length] for i in range(0, len(text), chunk_length))
    return library.parse_streaming(chunks, TOOLS, trial.format)


def _build_growth_trials(format: str, patterns: list[str], size: int) -> list[Trial]:
    return [
        Trial(format, context, pattern, streamed, size // len(pattern))
        for context, pattern, streamed in product(_build_contexts(format), patterns, (False, True))
    ]


def _build_trial_groups(format: str, size: int) -> list[tuple[list[Trial], int]]:
    """Return each group of trials, and how many of them one unit of `--samples` selects."""
    call = build_short_call(format).output
    own_patterns = [*list_fragments(format, "get_weather", "city"), call[: call.index("Francisco")]]
    repeated_calls = [
        Trial(format, "outside a call", call + "\n", streamed, _CALL_COUNT, _CALLS_LABEL)
        for streamed in (False, True)
    ]
    return [
        (_build_growth_trials(format, _PATTERNS, size), 6),
        (_build_growth_trials(format, own_patterns, size), 10),
        (repeated_calls, 1),
        (list(_build_over_limit_trials(format)), 1),
    ]


def _sample_trials(options: Namespace) -> Iterator[Trial]:
    """Sample for each format independently, so that the formats together cover every pattern."""
    for format in FORMAT_NAMES:
        random = Random(f"{options.seed}:{format}")
        for trials, unit in _build_trial_groups(format, options.size):
            is_complete = options.only.pattern or unit * options.samples >= len(trials)
            yield from trials if is_complete else random.sample(trials, unit * options.samples)


def _measure_memory(text: str, trial: Trial) -> tuple[float, int]:
    """Return the peak memory per character, and the number of calls."""
    tracemalloc.start()
    call_count = sum(isinstance(event, Call) for event in _parse_events(text, trial))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / len(text), call_count


def _measure_growth(trial: Trial) -> dict[str, Any]:
    small, large = trial.build_text(trial.repeat_count // 10), trial.build_text(trial.repeat_count)
    jobs = {
        "small": partial(_parse_events, small, trial),
        "large": partial(_parse_events, large, trial),
    }
    run_job(jobs["small"])  # Patterns compile on first use, which would lower the ratio.
    seconds = measure_min_seconds(jobs, rounds=1)
    if seconds["large"] > MAX_TIME_RATIO * seconds["small"]:  # One sample can be noise.
        seconds = measure_min_seconds(jobs, rounds=9)
    memory, calls = _measure_memory(large, trial)
    if memory > MAX_MEMORY_RATIO:  # Fixed costs, such as 128 levels of nesting, may dominate.
        memory, _ = _measure_memory(trial.build_text(trial.repeat_count * 10), trial)
    growth = seconds["large"] / seconds["small"]
    lost_calls = trial.label == _CALLS_LABEL and calls != _CALL_COUNT
    return {
        "growth": growth,
        "memory": memory,
        "seconds_per_character": seconds["large"] / len(large),
        "calls": calls,
        "holds": growth <= MAX_TIME_RATIO and memory <= MAX_MEMORY_RATIO and not lost_calls,
    }


def _build_over_limit_trials(format: str) -> Iterator[Trial]:
    body = get_canonical_syntax(format).arguments
    opener = f"{body.prefix}<item>" if isinstance(body, ElementArguments) else "["
    for streamed in (False, True):
        # Between tags, a value that is not JSON is a string, and has no depth.
        if get_value_syntax(format) is not ValueSyntax.TAGS:
            label = f"{_OVER_LIMIT_LABEL} 4 MiB of nesting"
            yield Trial(format, "as a value", opener, streamed, (4 << 20) // len(opener), label)
        yield Trial(format, "in a string", "a", streamed, 32 << 20, f"{_OVER_LIMIT_LABEL} 32 MiB")


def _measure_rejection(trial: Trial) -> dict[str, Any]:
    text = trial.build_text(trial.repeat_count)
    start = time.process_time()
    try:
        verdicts = {
            event.reason.value if isinstance(event, Refusal) else "call"
            for event in _parse_events(text, trial, chunk_length=256)
            if isinstance(event, Call | Refusal)
        }
    except MemoryError:
        verdicts = {"out of memory"}
    seconds = time.process_time() - start
    return {
        "seconds": seconds,
        "verdicts": sorted(verdicts),
        "holds": verdicts in ({"too_deep"}, {"too_long"}) and seconds <= MAX_REJECTION_SECONDS,
    }


def _measure_trial(trial: Trial) -> dict[str, Any]:
    """Runs in a worker process, since a hard memory limit cannot be raised again."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    is_over_limit = trial.label.startswith(_OVER_LIMIT_LABEL)
    try:
        with limit_cpu_time(_TRIAL_TIMEOUT_SECONDS):
            result = _measure_rejection(trial) if is_over_limit else _measure_growth(trial)
    except CpuTimeout:
        result = {"timeout_seconds": _TRIAL_TIMEOUT_SECONDS, "holds": False}
    return {"name": trial.name, "format": trial.format, **result}


def run(options: Namespace) -> list[dict[str, Any]]:
    trials = select_matching(_sample_trials(options), options, "scaling")
    results = []
    with get_context("spawn").Pool(options.workers) as pool:
        for result in tqdm(
            pool.imap(_measure_trial, trials), "scaling", len(trials), mininterval=5
        ):
            results.append(result)
            if not result["holds"]:  # The run is long, so report a failure immediately.
                tqdm.write(f"Limit exceeded: {result}")
    return results
