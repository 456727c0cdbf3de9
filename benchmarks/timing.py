"""Time several jobs so that other load on the machine has little effect on their ratios."""

import signal
import time
import timeit
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

Job = Callable[[], Iterable[Any]]

_SAMPLE_SECONDS = 0.01
MAX_SECONDS_PER_JOB = 2.0


class CpuTimeout(BaseException):
    """Not an Exception, since parsers catch those and continue."""


def _raise_timeout(*_signal: object) -> NoReturn:
    raise CpuTimeout


@contextmanager
def limit_cpu_time(seconds: float) -> Iterator[None]:
    signal.signal(signal.SIGVTALRM, _raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def run_job(job: Job) -> None:
    deque(job(), maxlen=0)


def measure_once(job: Job) -> tuple[list[Any], float]:
    """Return the items that `job` yields, and its CPU time in seconds."""
    results: list[Any] = []
    seconds = timeit.timeit(lambda: results.extend(job()), timer=time.thread_time, number=1)
    return results, seconds


def measure_min_seconds(jobs: Mapping[str, Job], rounds: int) -> dict[str, float]:
    """Return each job's minimum CPU time. Jobs alternate, each up to `MAX_SECONDS_PER_JOB`."""
    minimum = dict.fromkeys(jobs, float("inf"))
    elapsed = dict.fromkeys(jobs, 0.0)
    repeat_counts = dict.fromkeys(jobs, 1)
    for _ in range(rounds):
        for name, job in jobs.items():
            if elapsed[name] < MAX_SECONDS_PER_JOB:
                seconds = timeit.timeit(
                    partial(run_job, job), timer=time.thread_time, number=repeat_counts[name]
                )
                elapsed[name] += seconds
                minimum[name] = min(minimum[name], seconds / repeat_counts[name])
                repeat_counts[name] = max(1, int(_SAMPLE_SECONDS / minimum[name]))
    return minimum
